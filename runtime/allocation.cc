#include "runtime/allocation.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {

absl::StatusOr<backends::Memory*> Allocation::memory() {
  const std::scoped_lock lock(mutex_);
  if (!memory_) {
    absl::StatusOr<std::unique_ptr<backends::Memory>> memory = engine_->device->allocate(bytes_);
    if (!memory.ok()) return memory.status();
    memory_ = *std::move(memory);
    engine_->allocated_bytes += bytes_;
  }
  return memory_.get();
}

bool Allocation::has_storage() const {
  const std::scoped_lock lock(mutex_);
  return memory_ != nullptr;
}

void Allocation::record_use(const std::shared_ptr<QueueState>& queue, uint64_t position,
                            bool writes) {
  const std::scoped_lock lock(mutex_);
  auto use = std::ranges::find_if(uses_, [&](const Use& candidate) {
    return !candidate.queue.owner_before(queue) && !queue.owner_before(candidate.queue);
  });
  if (use == uses_.end()) {
    std::erase_if(uses_, [](const Use& old) { return old.queue.expired(); });
    use = uses_.insert(uses_.end(), {queue});
  }
  use->last = position;
  if (writes) use->last_write = position;
}

absl::InlinedVector<Allocation::Dependency, 2> Allocation::dependencies(bool writes) {
  absl::InlinedVector<Dependency, 2> result;
  const std::scoped_lock lock(mutex_);
  for (const Use& use : uses_) {
    const uint64_t position = writes ? use.last : use.last_write;
    if (position == 0) continue;
    if (std::shared_ptr<QueueState> queue = use.queue.lock())
      result.push_back({std::move(queue), position});
  }
  return result;
}

}  // namespace sarek::detail
