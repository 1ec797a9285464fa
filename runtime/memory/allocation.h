// The memory behind a buffer and its views.
#pragma once

#include <atomic>
#include <memory>

#include "jit/kernel/launch.h"
#include "runtime/memory/uses.h"

namespace sarek::detail {

class ImageState;

// Thread-safe.
class Allocation final : public jit::Storage {
 public:
  struct Backing {
    std::shared_ptr<backends::Memory> memory;
    // Other streams than the one that clears fresh memory must wait for that.
    const backends::Stream* cleared_on = nullptr;
    std::shared_ptr<backends::Fence> cleared = nullptr;
  };

  // Its storage will be `fixed`, if that is given. Kernels may then know its address.
  Allocation(std::shared_ptr<jit::Engine> engine, uint64_t bytes,
             std::shared_ptr<backends::Memory> fixed = nullptr)
      : uses(bytes), engine_(std::move(engine)), bytes_(bytes), fixed_(std::move(fixed)) {}
  // Somebody else's memory. Its views are unrelated buffers.
  Allocation(std::shared_ptr<jit::Engine> engine, std::shared_ptr<backends::Memory> foreign)
      : uses(std::nullopt),
        engine_(std::move(engine)),
        is_foreign_(true),
        exported_(true),
        backing_(new Backing{std::move(foreign)}) {}
  ~Allocation() override { delete backing_.load(); }

  static Allocation& of(const jit::View& view) { return static_cast<Allocation&>(*view.storage); }

  const jit::Engine& engine() const { return *engine_; }
  uint64_t bytes() const { return bytes_; }
  bool is_foreign() const { return is_foreign_; }
  const std::shared_ptr<backends::Memory>& fixed_memory() const { return fixed_; }

  bool has_storage() const { return backing_.load(std::memory_order_acquire) != nullptr; }
  // It never changes once there is storage.
  const Backing& backing() const { return *backing_.load(std::memory_order_acquire); }
  // Does nothing if another thread has been quicker.
  void offer_storage(Backing made);

  // Once no handle is left, only commands that are queued already can see the contents. Releases
  // are numbered, so that one can tell whether a list of those commands was made afterwards.
  void mark_released() { released_as_.store(++releases_, std::memory_order_release); }
  static uint64_t release_count() { return releases_; }
  bool is_released(uint64_t as_of = UINT64_MAX) const {
    return released_as_.load(std::memory_order_acquire) - 1 < as_of;
  }
  // The host or another library may see any store.
  void mark_exported();
  bool is_exported() const { return exported_; }

  const uint64_t id = jit::next_id();  // Unlike its address, this is never reused.
  Uses uses;

 private:
  static inline std::atomic<uint64_t> releases_ = 0;

  const std::shared_ptr<jit::Engine> engine_;
  const uint64_t bytes_ = 0;
  const std::shared_ptr<backends::Memory> fixed_;
  const bool is_foreign_ = false;
  std::atomic<bool> exported_ = false;
  std::atomic<uint64_t> released_as_ = 0;
  std::atomic<const Backing*> backing_ = nullptr;
};

// What a buffer's copies and views share. Commands hold the allocation, and not this.
struct BufferOwner {
  explicit BufferOwner(const jit::View& view)
      : allocation(std::static_pointer_cast<Allocation>(view.storage)), bytes(view.bytes) {}
  ~BufferOwner() { allocation->mark_released(); }
  BufferOwner(const BufferOwner&) = delete;
  BufferOwner& operator=(const BufferOwner&) = delete;

  const std::shared_ptr<Allocation> allocation;
  const ir::affine::Interval bytes;
  // These are set before the first handle is made.
  uint64_t address = 0;  // Of its first byte, if it has a fixed one.
  bool is_host_visible = false;
  std::weak_ptr<const ImageState> image;  // If it holds the description of one.
  std::shared_ptr<void> reservation;      // Of addresses that only stand for it.
};

}  // namespace sarek::detail
