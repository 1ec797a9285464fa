// What the devices that run in this process share. Their streams finish work within the call,
// on whichever thread has the queue's turn.
#pragma once

#include "backends/backend.h"

namespace sarek::backends {

inline constexpr Limits kHostLimits = {.group_threads = 1024,
                                       .threads = {1024, 1024, 1024},
                                       .groups = {0xffffffff, 0xffffffff, 0xffffffff},
                                       .shared_bytes = 1 << 20,
                                       .private_bytes = 1 << 16,
                                       .parameter_bytes = 32 << 10};

class HostCode : public Code {
 public:
  // This thread is in the default float mode. After kResourceExhausted nothing has run. Any
  // other error is a fault: the launch may have had some of its effects.
  virtual absl::Status run(const Dispatch& dispatch) const = 0;
};

// Its load() must give HostCode.
class HostDevice : public Device {
 public:
  bool is_synchronous() const final { return true; }
  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) final;
  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) final;
  absl::StatusOr<HostVisibleMemory> allocate_host_visible(uint64_t bytes) final;
  absl::StatusOr<std::unique_ptr<Stream>> create_stream() final;
  absl::StatusOr<NativeContext> native_context() const final { return NativeContext{}; }
  absl::StatusOr<ForeignMemory> adopt_memory(void* handle, uint64_t offset, uint64_t bytes) final;
  absl::StatusOr<std::shared_ptr<void>> map_host_memory(void* /*start*/, uint64_t /*bytes*/) final {
    return nullptr;
  }

  // Runs the launches of one region side by side. Returns false if it has run none of them, which
  // is for the caller to do one by one. This thread is in the default float mode.
  virtual bool run_region(std::span<const Dispatch> /*region*/) { return false; }

  // The same for launches that run tile by tile.
  virtual bool run_tiles(std::span<const Dispatch> /*launches*/, const TileSchedule& /*schedule*/,
                         std::span<const UsedLineBuffer> /*temporaries*/) {
    return false;
  }

  // Calls `launches`, which runs many. Threads that one of them wakes stay awake for the rest.
  virtual void in_one_burst(absl::FunctionRef<void()> launches) { launches(); }
};

// While it lives, this thread rounds to nearest, keeps denormals and traps nothing. A program that
// is linked with -ffast-math starts otherwise, and would get other bits than the pool's threads.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  ~DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace sarek::backends
