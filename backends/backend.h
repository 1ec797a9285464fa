// The half of a back end that runs what its target compiled. Devices, code and fences are
// thread-safe. A stream is used by one thread at a time. Everything that a device makes must be
// destroyed before it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "backends/target.h"
#include "backends/tile_schedule.h"

namespace sarek::backends {

// The error for a part of the interface that a back end leaves out.
inline absl::Status not_offered() {
  return absl::UnimplementedError("this back end does not offer that");
}

class Code {
 public:
  virtual ~Code() = default;

  // The driver's own handle of the function. 0 if it has none.
  virtual uint64_t native_handle() const { return 0; }

  // Finishes what the driver builds for each shape of group, so that no launch has to.
  virtual absl::Status make_ready(const ir::Geometry& /*geometry*/) const {
    return absl::OkStatus();
  }

  // Another kernel of the same native code, which shares its variables with this one.
  virtual absl::StatusOr<std::unique_ptr<Code>> sibling(const ir::Kernel& /*kernel*/) const {
    return not_offered();
  }
};

// Where a byte lies, in the driver's terms: in an object such as a cl_mem, or else at an address.
struct DeviceAddress {
  void* object = nullptr;
  uint64_t offset = 0;

  friend auto operator<=>(const DeviceAddress&, const DeviceAddress&) = default;
};

class Memory {
 public:
  explicit Memory(DeviceAddress first_byte) : start(first_byte) {}
  virtual ~Memory() = default;

  const DeviceAddress start;
  // For a back end that keeps copies of some memory. The number changes with the contents, and is 0
  // while there is no copy. The runtime says whether they may change behind the streams' backs.
  std::atomic<uint64_t> version = 0;
  std::atomic<bool> is_exported = false;
};

// Host memory that the device can copy to and from while the host goes on.
class PinnedMemory {
 public:
  virtual ~PinnedMemory() = default;

  virtual std::byte* data() const = 0;
};

// The host's side of a transfer.
struct HostRange {
  std::span<std::byte> bytes;
  const PinnedMemory* pinned = nullptr;  // That holds them, if any does.
};

// The view that a pointer parameter is given.
struct Binding {
  Memory* memory = nullptr;  // Null for a scalar, and for a pointer that the kernel never uses.
  uint64_t offset = 0;
  uint64_t size = 0;
};

struct Dispatch {
  const Code* code;
  ir::Geometry geometry;  // Within the limits, and with at least one thread.
  // In the kernel's ir::ParameterLayout. A pointer is the offset of its DeviceAddress.
  std::span<const std::byte> parameters;
  std::span<const Binding> bindings;  // By parameter.
  // It is in the region of the one before it, and no dependence joins two of a region.
  bool is_concurrent = false;
};

// A sequence of launches, in a form that the device starts faster than it would one by one. It
// suits any stream of the device, and one thread at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  // Whether a fresh one should take its place.
  virtual bool is_worn_out() const { return false; }
};

// The end of an *epoch*: a stream's work from one fence to the next. It may outlive the stream.
class Fence {
 public:
  virtual ~Fence() = default;

  // A failure counts as done.
  virtual bool is_done() = 0;
  // Returns the epoch's fault, each time.
  virtual absl::Status wait() = 0;
  // Both are timed, and done without a fault.
  virtual absl::StatusOr<double> seconds_since(Fence& earlier) = 0;
};

// Runs its work in order. Each call adds to the open epoch, and the device may see none of that
// until a flush or the end of the epoch. If a call fails the device has accepted nothing of it, so
// the caller may run something else in its place. A later fault is reported by the epoch's fence.
//
// The caller keeps code, recordings, memory and host ranges alive until their epoch is done, and
// ends and awaits the last epoch before it destroys the stream.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual absl::Status submit(const Dispatch& dispatch) = 0;
  // Submits them in order until one is refused, whose status it returns. `accepted` counts the
  // rest.
  virtual absl::Status submit_all(std::span<const Dispatch> dispatches, size_t& accepted) {
    for (accepted = 0; accepted < dispatches.size(); ++accepted) {
      if (absl::Status status = submit(dispatches[accepted]); !status.ok()) return status;
    }
    return absl::OkStatus();
  }
  // For a target that has a Tiling. Returns false if it has run none of them.
  virtual bool submit_tiles(std::span<const Dispatch> /*dispatches*/,
                            const TileSchedule& /*schedule*/,
                            std::span<const UsedLineBuffer> /*temporaries*/) {
    return false;
  }
  // Calls `launches`, which submits several in a row.
  virtual void in_one_burst(absl::FunctionRef<void()> launches) { launches(); }
  // Runs nothing. Null where a recording would not pay, or cannot be made.
  virtual std::unique_ptr<Recording> record(std::span<const Dispatch> /*dispatches*/) {
    return nullptr;
  }
  // Submits as many launches as were recorded, of the same kernels, with today's values. Returns
  // how many of the first ones the device accepted. If that is not all, the recording is of no more
  // use. After an error, any of them may run.
  virtual absl::StatusOr<size_t> replay(Recording& /*recording*/,
                                        std::span<const Dispatch> /*dispatches*/) {
    return 0;
  }

  // Makes fresh memory hold zeros.
  virtual absl::Status clear(Memory& memory, uint64_t bytes) = 0;
  virtual absl::Status write(Memory& to, uint64_t offset, HostRange from) = 0;
  virtual absl::Status read(Memory& from, uint64_t offset, HostRange to) = 0;

  // Later work waits for an epoch of another stream of this device.
  virtual absl::Status wait(Fence& fence) = 0;

  // If the driver gives no fence, this waits for the stream and returns one with the error.
  virtual std::shared_ptr<Fence> end_epoch(bool timed) = 0;
  // For a synchronous device: what the fence of the open epoch would report, which it then does
  // not.
  virtual absl::Status take_fault() { return absl::OkStatus(); }
  // Has the device start on the open epoch. Its fence reports a failure.
  virtual void flush() {}

  // The driver's stream or queue. From now on, others may add work to it.
  virtual absl::StatusOr<void*> share() { return not_offered(); }
  // Fails while those others have put it in a state in which work would not run.
  virtual absl::Status check_open() { return absl::OkStatus(); }
};

// A driver's context and device, as far as it has such things.
struct NativeContext {
  void* context = nullptr;
  void* device = nullptr;
  int ordinal = 0;
};

// Memory that somebody else owns. `whole` starts at offset 0 of the place's object.
struct ForeignMemory {
  std::shared_ptr<Memory> whole;
  uint64_t offset;
};

// Memory that kernels and the host both work on in place.
struct HostVisibleMemory {
  std::shared_ptr<Memory> memory;
  std::byte* data;
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const Target& target() const = 0;
  // Whether a stream's calls finish their work before they return.
  virtual bool is_synchronous() const { return false; }

  // `binary` was compiled from `kernel`.
  virtual absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                                     const ir::Kernel& kernel) = 0;
  // The contents are unspecified until a stream clears or writes them.
  virtual absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) = 0;
  virtual absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) = 0;
  // The host sees a kernel's stores once its epoch is done.
  virtual absl::StatusOr<HostVisibleMemory> allocate_host_visible(uint64_t /*bytes*/) {
    return not_offered();
  }
  // Whether kernels see that memory at the host's address, although no other has one that is known.
  virtual bool has_only_host_addresses() const { return false; }
  virtual absl::StatusOr<std::unique_ptr<Stream>> create_stream() = 0;

  // For living inside another program.
  virtual absl::StatusOr<NativeContext> native_context() const { return not_offered(); }
  virtual absl::StatusOr<std::unique_ptr<Stream>> adopt_stream(void* /*handle*/) {
    return not_offered();
  }
  // `handle` is an object or an address. The range is checked as far as the driver can tell.
  virtual absl::StatusOr<ForeignMemory> adopt_memory(void* /*handle*/, uint64_t /*offset*/,
                                                     uint64_t /*bytes*/) {
    return not_offered();
  }
  // Lets kernels reach the host's memory at its own address, while the result lives.
  virtual absl::StatusOr<std::shared_ptr<void>> map_host_memory(void* /*start*/,
                                                                uint64_t /*bytes*/) {
    return not_offered();
  }
  // Calls `function` in the state that the driver's own users expect, such as a current context.
  virtual absl::Status call_out(absl::FunctionRef<void()> function) {
    function();
    return absl::OkStatus();
  }
};

}  // namespace sarek::backends
