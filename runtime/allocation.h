#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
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

  struct Backing {
    std::shared_ptr<backends::Memory> memory;
    // Other streams than the one that clears fresh memory must wait for that.
    const backends::Stream* cleared_on = nullptr;
    std::shared_ptr<backends::Token> cleared = nullptr;
  };

  Allocation(std::shared_ptr<jit::Engine> engine, uint64_t bytes)
      : engine_(std::move(engine)), bytes_(bytes) {}
  // Somebody else's memory. Its views are unrelated buffers, so uses are told apart by range.
  Allocation(std::shared_ptr<jit::Engine> engine, std::shared_ptr<backends::Memory> foreign)
      : engine_(std::move(engine)),
        is_foreign_(true),
        exported_(true),
        has_storage_(true),
        backing_{std::move(foreign)} {}

  static Allocation& of(const jit::View& view) { return static_cast<Allocation&>(*view.storage); }

  const jit::Engine& engine() const { return *engine_; }
  uint64_t bytes() const { return bytes_; }
  bool is_foreign() const { return is_foreign_; }

  bool has_storage() const { return has_storage_; }
  // It never changes once there is storage.
  const Backing& backing() const { return backing_; }
  // Calls `make` unless there is storage.
  absl::Status provide_storage(absl::FunctionRef<absl::StatusOr<Backing>()> make);

  // Once no handle is left, only launches that are queued already can see the contents.
  void mark_released() { released_ = true; }
  bool is_released() const { return released_; }
  // A native handle is out, through which anybody may see any store.
  void mark_exported() { exported_ = true; }
  bool is_exported() const { return exported_; }

  void record_use(const std::shared_ptr<QueueState>& queue, uint64_t position,
                  ir::affine::Interval bytes, bool writes);
  // For each queue, its last use that a new read or write must follow.
  absl::InlinedVector<Dependency, 2> dependencies(ir::affine::Interval bytes, bool writes);

 private:
  struct Use {
    std::weak_ptr<QueueState> queue;
    ir::affine::Interval bytes;
    uint64_t last = 0;
    uint64_t last_write = 0;
  };

  const std::shared_ptr<jit::Engine> engine_;
  const uint64_t bytes_ = 0;
  const bool is_foreign_ = false;
  std::atomic<bool> released_ = false;
  std::atomic<bool> exported_ = false;
  std::atomic<bool> has_storage_ = false;
  std::mutex backing_mutex_;  // Guards the making of the backing.
  Backing backing_;
  std::mutex mutex_;  // Guards what follows.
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
