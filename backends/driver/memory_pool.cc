#include "backends/driver/memory_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::backends::driver {
namespace {

// Wastes at most an eighth, and at most 2 MiB.
uint64_t size_class(uint64_t bytes) {
  const uint64_t step = std::clamp<uint64_t>(std::bit_floor(bytes) / 8, MemoryPool::kUnit, 2 << 20);
  return std::max(step, (bytes + step - 1) / step * step);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Memory>> MemoryPool::acquire(uint64_t bytes) {
  if (bytes > max_block_bytes_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot allocate ", bytes, " bytes: the device allows ", max_block_bytes_, " at a time"));
  }
  const uint64_t size = std::min(size_class(bytes), max_block_bytes_);
  absl::StatusOr<std::unique_ptr<Memory>> block = take(size);
  if (*block == nullptr) block = allocate_(size);
  if (absl::IsResourceExhausted(block.status())) {
    trim();
    block = allocate_(size);
  }
  if (!block.ok()) return block.status();
  return std::shared_ptr<Memory>(block->release(), [this, size](Memory* released) {
    give_back(size, std::unique_ptr<Memory>(released));
  });
}

std::unique_ptr<Memory> MemoryPool::take(uint64_t size) {
  const MutexLock lock(mutex_);
  const auto found = by_size_.find(size);
  if (found == by_size_.end()) return nullptr;
  const Position newest = found->second.back();
  found->second.pop_back();
  if (found->second.empty()) by_size_.erase(found);
  std::unique_ptr<Memory> memory = std::move(newest->memory);
  idle_.erase(newest);
  idle_bytes_ -= size;
  return memory;
}

void MemoryPool::give_back(uint64_t size, std::unique_ptr<Memory> memory) {
  if (size > max_idle_bytes_) return;
  {
    const MutexLock lock(mutex_);
    by_size_[size].push_back(idle_.insert(idle_.end(), {size, std::move(memory)}));
    idle_bytes_ += size;
  }
  trim_to(max_idle_bytes_);
}

void MemoryPool::trim_to(uint64_t bytes) {
  std::list<Idle> freed;  // Outlives the lock, since freeing may take long.
  const MutexLock lock(mutex_);
  while (idle_bytes_ > bytes) {
    const auto same_size = by_size_.find(idle_.front().size);
    same_size->second.pop_front();
    if (same_size->second.empty()) by_size_.erase(same_size);
    idle_bytes_ -= idle_.front().size;
    freed.splice(freed.end(), idle_, idle_.begin());
  }
}

}  // namespace sarek::backends::driver
