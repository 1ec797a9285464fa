#pragma once

#include <functional>
#include <list>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "backends/backend.h"
#include "ir/support/mutex.h"

namespace sarek::backends::driver {

// Keeps released blocks for reuse, because a driver's allocation is slow and its release may wait
// for the whole device. Thread-safe. It must outlive the memory that it hands out.
class MemoryPool {
 public:
  using Allocate = std::function<absl::StatusOr<std::unique_ptr<Memory>>(uint64_t bytes)>;

  static constexpr uint64_t kUnit = 256;

  // It keeps up to an eighth of the device's memory, and never asks for a block beyond the limit.
  MemoryPool(uint64_t device_bytes, Allocate allocate, uint64_t max_block_bytes = UINT64_MAX)
      : max_idle_bytes_(device_bytes / 8),
        max_block_bytes_(max_block_bytes / kUnit * kUnit),
        allocate_(std::move(allocate)) {}

  // The block's size is a multiple of the unit, and at least `bytes`.
  absl::StatusOr<std::shared_ptr<Memory>> acquire(uint64_t bytes);

  // Gives all idle blocks back to the driver.
  void trim() { trim_to(0); }

 private:
  struct Idle {
    uint64_t size;
    std::unique_ptr<Memory> memory;
  };
  using Position = std::list<Idle>::iterator;

  std::unique_ptr<Memory> take(uint64_t size);
  void give_back(uint64_t size, std::unique_ptr<Memory> memory);
  void trim_to(uint64_t bytes);

  const uint64_t max_idle_bytes_;
  const uint64_t max_block_bytes_;
  const Allocate allocate_;
  Mutex mutex_;
  std::list<Idle> idle_ ABSL_GUARDED_BY(mutex_);  // Oldest first, as are the lists in the index.
  absl::flat_hash_map<uint64_t, std::list<Position>> by_size_ ABSL_GUARDED_BY(mutex_);
  uint64_t idle_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sarek::backends::driver
