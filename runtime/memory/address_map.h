// Knows memory by its addresses and native handles, so that whatever overlaps is one allocation to
// the prover.
#pragma once

#include <map>
#include <memory>

#include "ir/support/mutex.h"
#include "runtime/memory/allocation.h"

namespace sarek::detail {

// One per device. Thread-safe. It keeps nothing alive.
class AddressMap {
 public:
  // Where a view that has storage starts. Adopting from there leads back to its allocation.
  backends::DeviceAddress publish(const jit::View& view);

  // All foreign addresses are views of one allocation, which is the whole address space. So are all
  // the parts of one foreign object.
  absl::StatusOr<jit::View> adopt(const std::shared_ptr<jit::Engine>& engine,
                                  backends::ForeignMemory foreign, uint64_t bytes);

  // The buffer has an address, by which find() gives it until it is released.
  void add(const std::shared_ptr<BufferOwner>& buffer);
  // The buffer that holds that byte, or else one that ends there. Null if there is none.
  std::shared_ptr<BufferOwner> find(uint64_t address);

  // Addresses for a buffer of a driver that tells none. They stay reserved while the result lives.
  // Null if the process has none left.
  std::shared_ptr<void> reserve_stand_in(uint64_t bytes);
  bool has_stand_ins() const { return stand_ins_.use_count() > 1; }

  // A kernel may store the view's address.
  void note_escape(const jit::View& view);
  // All of each allocation whose address anybody may know.
  std::vector<jit::View> escaped();

 private:
  struct Published {
    uint64_t bytes;
    std::weak_ptr<Allocation> allocation;
  };

  void prune_if_due() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<void> stand_ins_ = std::make_shared<char>();  // Each has a copy.
  Mutex mutex_;
  std::map<backends::DeviceAddress, Published> own_ ABSL_GUARDED_BY(mutex_);
  std::map<void*, std::weak_ptr<Allocation>> foreign_ ABSL_GUARDED_BY(mutex_);
  // By id: those that a pointer in memory may lead to.
  std::map<uint64_t, std::weak_ptr<Allocation>> stored_ ABSL_GUARDED_BY(mutex_);
  // By address. Adopted ones may overlap.
  std::multimap<uint64_t, std::weak_ptr<BufferOwner>> buffers_ ABSL_GUARDED_BY(mutex_);
  uint64_t longest_adopted_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t prune_at_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The pinned memory of one device, by address. Thread-safe. It keeps nothing alive.
class PinnedRegistry {
 public:
  void add(const std::shared_ptr<const backends::PinnedMemory>& memory, uint64_t bytes);
  // Null unless one block holds all of the range.
  std::shared_ptr<const backends::PinnedMemory> find(std::span<const std::byte> range);

 private:
  struct Block {
    uintptr_t end;
    std::weak_ptr<const backends::PinnedMemory> memory;
  };

  Mutex mutex_;
  std::map<uintptr_t, Block> blocks_ ABSL_GUARDED_BY(mutex_);
  size_t prune_at_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sarek::detail
