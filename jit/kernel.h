#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/backend.h"
#include "ir/accesses.h"
#include "ir/features.h"

namespace sarek::jit {

// A device, and what has been done for it.
struct Engine {
  explicit Engine(std::unique_ptr<backends::Device> opened) : device(std::move(opened)) {}

  const backends::TargetInfo& info() const { return device->target().info(); }

  const std::unique_ptr<backends::Device> device;
  std::atomic<uint64_t> compilations = 0;
  std::atomic<uint64_t> proofs = 0;
  std::atomic<uint64_t> allocated_bytes = 0;
};

// A kernel on one device: its IR, what is known of it whatever the launch, and its code.
// Thread-safe.
class Kernel {
 public:
  struct Use {
    bool mentioned = false;
    bool reads = false;
    bool writes = false;
  };

  Kernel(std::shared_ptr<Engine> owner, ir::Kernel source);

  // Compiles on first use. A failure is remembered, too. The code lives as long as this does.
  absl::StatusOr<const backends::Code*> code_for(const ir::Geometry& geometry) const;

  const std::shared_ptr<Engine> engine;
  const uint64_t id;  // Never reused in the process.
  const ir::Kernel ir;
  const ir::ParameterLayout layout;
  const ir::Features features;
  const std::vector<ir::Access> accesses;
  const std::vector<Use> uses;  // By parameter.
  const size_t statement_count;
  const absl::Status admission;  // Whether the device can run it. Reads the members above.

 private:
  struct Compiled {
    backends::Variant variant;
    absl::StatusOr<std::unique_ptr<backends::Code>> code;
  };

  mutable std::mutex mutex_;  // Guards what follows.
  mutable std::vector<Compiled> compiled_;
};

}  // namespace sarek::jit
