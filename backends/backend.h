// What a back end provides. Its target needs no hardware; its device runs what the target compiled.
// Targets and devices are thread-safe. A stream is used by one thread at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "ir/features.h"
#include "ir/geometry.h"
#include "ir/kernel.h"

namespace sarek::backends {

struct Limits {
  uint32_t group_threads;
  ir::Extents groups;
  uint64_t shared_bytes;   // Of a group: static and dynamic.
  uint64_t private_bytes;  // Of a thread's arrays.
  uint32_t parameter_bytes;
};

struct TargetInfo {
  std::string backend;  // As in device names: "cpu".
  std::string description;
  Limits limits;
  bool contracts_in_driver_mode = false;
};

// What compiled code may assume about its launches. The default assumes nothing.
struct Variant {
  std::optional<ir::Extents> group_size;
  bool small_ids = false;  // Each global size is at most kSmallGlobalSize.

  static constexpr uint64_t kSmallGlobalSize = (uint64_t{1} << 31) - 1024;

  friend bool operator==(const Variant&, const Variant&) = default;
};

// Position-independent bytes, which any device of the same target can load.
using Binary = std::string;

class Target {
 public:
  virtual ~Target() = default;

  virtual const TargetInfo& info() const = 0;

  // Refuses a kernel that needs something that the device lacks. The caller checks the limits.
  virtual absl::Status admit(const ir::Kernel& kernel, const ir::Features& features) const = 0;

  // The variant that is worth compiling for this launch. The caller bounds how many are.
  virtual Variant variant_for(const ir::Geometry& geometry) const = 0;

  virtual absl::StatusOr<Binary> compile(const ir::Kernel& kernel,
                                         const Variant& variant) const = 0;
};

// Code, memory and streams must be destroyed before their device.
class Code {
 public:
  virtual ~Code() = default;
};

class Memory {
 public:
  virtual ~Memory() = default;

  // What a parameter block holds for the first byte. 0 on a device that takes only bindings.
  virtual uint64_t address() const = 0;
};

// The view that a pointer parameter is given.
struct Binding {
  Memory* memory = nullptr;  // Null for a scalar, and for a pointer that the kernel never uses.
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Dispatch {
  const Code* code;
  ir::Geometry geometry;                  // Within the limits, and with at least one thread.
  std::span<const std::byte> parameters;  // In the kernel's ir::ParameterLayout.
  std::span<const Binding> bindings;      // By parameter.
};

// Counts a stream's submissions. 0 is complete from the start.
using Token = uint64_t;

// Runs its work in order. The caller keeps code and memory alive until their token is complete;
// everything else that it passes is consumed within the call.
class Stream {
 public:
  virtual ~Stream() = default;

  // On an error the device accepted none of the batch, so the caller may run something else in its
  // place. A fault after acceptance is reported by wait().
  virtual absl::StatusOr<Token> submit(std::span<const Dispatch> batch) = 0;

  virtual absl::StatusOr<Token> write(Memory& to, uint64_t offset,
                                      std::span<const std::byte> bytes) = 0;
  // Returns once the bytes have arrived.
  virtual absl::Status read(Memory& from, uint64_t offset, std::span<std::byte> bytes) = 0;

  virtual bool is_complete(Token token) = 0;
  // Reports each fault once.
  virtual absl::Status wait(Token token) = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const Target& target() const = 0;
  virtual absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary) = 0;
  // The memory holds zeros.
  virtual absl::StatusOr<std::unique_ptr<Memory>> allocate(uint64_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> create_stream() = 0;
};

}  // namespace sarek::backends
