#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "jit/launch.h"

namespace sarek::detail {

class QueueState;

// The memory behind a buffer and its views, and the queues that use it. Thread-safe.
class Allocation final : public jit::Storage {
 public:
  // The position in a queue's work that something has to wait for.
  struct Dependency {
    std::shared_ptr<QueueState> queue;
    uint64_t position;
  };

  Allocation(std::shared_ptr<jit::Engine> engine, uint64_t bytes)
      : engine_(std::move(engine)), bytes_(bytes) {}

  static Allocation& of(const jit::View& view) { return static_cast<Allocation&>(*view.storage); }

  const jit::Engine& engine() const { return *engine_; }
  absl::StatusOr<backends::Memory*> memory() override;
  bool has_storage() const;

  // Once no handle is left, only launches that are queued already can see the contents.
  void mark_released() { released_ = true; }
  bool is_released() const { return released_; }

  void record_use(const std::shared_ptr<QueueState>& queue, uint64_t position, bool writes);
  // For each queue, its last use that a new read or write must follow.
  absl::InlinedVector<Dependency, 2> dependencies(bool writes);

 private:
  struct Use {
    std::weak_ptr<QueueState> queue;
    uint64_t last = 0;
    uint64_t last_write = 0;
  };

  const std::shared_ptr<jit::Engine> engine_;
  const uint64_t bytes_;
  std::atomic<bool> released_ = false;
  mutable std::mutex mutex_;  // Guards what follows.
  std::unique_ptr<backends::Memory> memory_;
  std::vector<Use> uses_;
};

// What a buffer's copies and views share. Launches hold the allocation, and not this.
struct BufferOwner {
  explicit BufferOwner(std::shared_ptr<Allocation> owned) : allocation(std::move(owned)) {}
  ~BufferOwner() { allocation->mark_released(); }
  BufferOwner(const BufferOwner&) = delete;
  BufferOwner& operator=(const BufferOwner&) = delete;

  const std::shared_ptr<Allocation> allocation;
};

}  // namespace sarek::detail
