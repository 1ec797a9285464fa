#include "runtime/memory/address_map.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace sarek::detail {

void AddressMap::prune_if_due() {
  if (own_.size() + foreign_.size() + stored_.size() + buffers_.size() < prune_at_) return;
  std::erase_if(buffers_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(own_, [](const auto& entry) { return entry.second.allocation.expired(); });
  std::erase_if(foreign_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(stored_, [](const auto& entry) { return entry.second.expired(); });
  prune_at_ = 2 * (own_.size() + foreign_.size() + stored_.size() + buffers_.size()) + 16;
}

void AddressMap::add(const std::shared_ptr<BufferOwner>& buffer) {
  const MutexLock lock(mutex_);
  prune_if_due();
  buffers_.emplace(buffer->address, buffer);
  if (buffer->allocation->fixed_memory() && buffer->bytes.end - buffer->bytes.begin ==
                                                static_cast<int64_t>(buffer->allocation->bytes())) {
    stored_.try_emplace(buffer->allocation->id, buffer->allocation);
  } else {
    longest_adopted_ =
        std::max<uint64_t>(longest_adopted_, buffer->bytes.end - buffer->bytes.begin);
  }
}

std::shared_ptr<void> AddressMap::reserve_stand_in(uint64_t bytes) {
  void* const range =
      mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return nullptr;
  return {range, [bytes, counted = stand_ins_](void* own) { munmap(own, bytes); }};
}

std::shared_ptr<BufferOwner> AddressMap::find(uint64_t address) {
  // A buffer that is released meanwhile must go after the lock.
  absl::InlinedVector<std::shared_ptr<BufferOwner>, 2> seen;
  std::shared_ptr<BufferOwner> ending_there;
  const MutexLock lock(mutex_);
  for (auto entry = buffers_.upper_bound(address); entry != buffers_.begin();) {
    auto& buffer = seen.emplace_back((--entry)->second.lock());
    if (!buffer) {
      entry = buffers_.erase(entry);
      continue;
    }
    const uint64_t end = buffer->address + (buffer->bytes.end - buffer->bytes.begin);
    if (address < end) return std::move(buffer);
    if (address == end) ending_there = buffer;
    if (address - buffer->address > longest_adopted_) break;
  }
  return ending_there;
}

void AddressMap::note_escape(const jit::View& view) {
  const auto allocation = std::static_pointer_cast<Allocation>(view.storage);
  allocation->mark_exported();
  const MutexLock lock(mutex_);
  prune_if_due();
  stored_.try_emplace(allocation->id, allocation);
}

std::vector<jit::View> AddressMap::escaped() {
  std::vector<jit::View> views;
  const auto add = [&](const std::weak_ptr<Allocation>& known) {
    if (const std::shared_ptr<Allocation> allocation = known.lock())
      views.push_back({allocation,
                       {0, allocation->is_foreign() ? ir::affine::kMaxOffset
                                                    : static_cast<int64_t>(allocation->bytes())}});
  };
  const MutexLock lock(mutex_);
  for (const auto& [place, published] : own_) add(published.allocation);
  for (const auto& [object, allocation] : foreign_) add(allocation);
  for (const auto& [id, allocation] : stored_) add(allocation);
  return views;
}

backends::DeviceAddress AddressMap::publish(const jit::View& view) {
  const auto allocation = std::static_pointer_cast<Allocation>(view.storage);
  const backends::DeviceAddress start = allocation->backing().memory->start;
  if (!allocation->is_foreign()) {
    const MutexLock lock(mutex_);
    prune_if_due();
    own_[start] = {allocation->bytes(), allocation};
  }
  return {start.object, start.offset + view.bytes.begin};
}

absl::StatusOr<jit::View> AddressMap::adopt(const std::shared_ptr<jit::Engine>& engine,
                                            backends::ForeignMemory foreign, uint64_t bytes) {
  constexpr auto kLimit = static_cast<uint64_t>(ir::affine::kMaxOffset);
  if (foreign.offset > kLimit - bytes)
    return absl::InvalidArgumentError("the address is beyond 2^56");
  void* const object = foreign.whole->start.object;
  const ir::affine::Interval range{static_cast<int64_t>(foreign.offset),
                                   static_cast<int64_t>(foreign.offset + bytes)};

  const MutexLock lock(mutex_);
  prune_if_due();
  // Live allocations are disjoint, so only the last that starts before the range's end can hold it.
  for (auto entry = own_.lower_bound({object, foreign.offset + bytes}); entry != own_.begin();) {
    const auto& [start, published] = *--entry;
    if (start.object != object) break;
    std::shared_ptr<Allocation> allocation = published.allocation.lock();
    if (!allocation) continue;
    const ir::affine::Interval within = range.shifted(-static_cast<int64_t>(start.offset));
    const ir::affine::Interval whole{0, static_cast<int64_t>(published.bytes)};
    if (!whole.overlaps(within)) break;
    if (!whole.contains(within))
      return absl::InvalidArgumentError("the range overlaps one of Sarek's buffers, and leaves it");
    allocation->mark_exported();
    return jit::View{std::move(allocation), within};
  }

  std::shared_ptr<Allocation> allocation = foreign_[object].lock();
  if (!allocation)
    foreign_[object] = allocation = std::make_shared<Allocation>(engine, std::move(foreign.whole));
  return jit::View{std::move(allocation), range};
}

void PinnedRegistry::add(const std::shared_ptr<const backends::PinnedMemory>& memory,
                         uint64_t bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(memory->data());
  const MutexLock lock(mutex_);
  if (blocks_.size() >= prune_at_) {
    std::erase_if(blocks_, [](const auto& entry) { return entry.second.memory.expired(); });
    prune_at_ = 2 * blocks_.size() + 16;
  }
  // Whatever else lay there is gone.
  blocks_.erase(blocks_.lower_bound(begin), blocks_.lower_bound(begin + bytes));
  blocks_[begin] = {begin + bytes, memory};
}

std::shared_ptr<const backends::PinnedMemory> PinnedRegistry::find(
    std::span<const std::byte> range) {
  const auto begin = reinterpret_cast<uintptr_t>(range.data());
  const MutexLock lock(mutex_);
  auto block = blocks_.upper_bound(begin);
  if (block == blocks_.begin()) return nullptr;
  --block;
  return begin + range.size() <= block->second.end ? block->second.memory.lock() : nullptr;
}

}  // namespace sarek::detail
