#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "jit/kernel/launch.h"
#include "runtime/schedule/timeline.h"

namespace sarek::detail {

// The memory behind a buffer and its views, and the queues that use it. Thread-safe.
class Allocation final : public jit::Storage {
 public:
  // What a new use must follow.
  struct Dependencies {
    uint64_t own = 0;  // The position of a step that may still be in the queue's own window.
    absl::InlinedVector<Timeline::Point, 2> others;
  };

  struct Backing {
    std::shared_ptr<backends::Memory> memory;
    // Other streams than the one that clears fresh memory must wait for that.
    const backends::Stream* cleared_on = nullptr;
    std::shared_ptr<backends::Fence> cleared = nullptr;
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

  // `waits` tells a step that enters the window from one that went straight to the stream.
  void record_use(const std::shared_ptr<Timeline>& timeline, uint64_t position,
                  ir::affine::Interval bytes, bool writes, bool waits);
  // They are all over, and the next does not build on them.
  void forget_uses();
  bool is_used_only_by(const Timeline& timeline) const {
    return only_user_.load(std::memory_order_acquire) == &timeline;
  }
  Dependencies dependencies(const Timeline& asking, ir::affine::Interval bytes, bool writes);

  const uint64_t id = jit::next_id();  // Unlike its address, this is never reused.

 private:
  struct Last {
    uint64_t use = 0;
    uint64_t write = 0;

    uint64_t in_conflict_with(bool writes) const { return writes ? use : write; }
  };
  struct Use {
    std::shared_ptr<Timeline> timeline;
    ir::affine::Interval bytes;
    Last last = {};
    Last last_in_window = {};
  };

  const std::shared_ptr<jit::Engine> engine_;
  const uint64_t bytes_ = 0;
  const bool is_foreign_ = false;
  std::atomic<bool> released_ = false;
  std::atomic<bool> exported_ = false;
  std::atomic<bool> has_storage_ = false;
  std::atomic<const Timeline*> only_user_ = nullptr;  // Of `uses_`.
  std::mutex backing_mutex_;                          // Guards the making of the backing.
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
