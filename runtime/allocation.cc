#include "runtime/allocation.h"

#include <algorithm>
#include <utility>

#include "runtime/queue_state.h"

namespace sarek::detail {
namespace {

constexpr size_t kUsesBeforePruning = 64;

}  // namespace

absl::Status Allocation::provide_storage(absl::FunctionRef<absl::StatusOr<Backing>()> make) {
  const std::scoped_lock lock(backing_mutex_);
  if (has_storage_) return absl::OkStatus();
  absl::StatusOr<Backing> made = make();
  if (!made.ok()) return made.status();
  backing_ = *std::move(made);
  engine_->allocated_bytes += bytes_;
  has_storage_ = true;
  return absl::OkStatus();
}

void Allocation::record_use(const std::shared_ptr<QueueState>& queue, uint64_t position,
                            ir::affine::Interval bytes, bool writes) {
  const auto is_own = [&](const Use& use) {
    return !use.queue.owner_before(queue) && !queue.owner_before(use.queue);
  };
  const std::scoped_lock lock(mutex_);
  auto use = std::ranges::find_if(uses_, [&](const Use& candidate) {
    return is_own(candidate) && (!is_foreign_ || candidate.bytes == bytes);
  });
  if (use == uses_.end()) {
    const uint64_t over = uses_.size() > kUsesBeforePruning ? queue->complete_position() : 0;
    std::erase_if(uses_, [&](const Use& old) {
      return old.queue.expired() || (is_own(old) && old.last <= over);
    });
    use = uses_.insert(uses_.end(), {queue, bytes});
  }
  use->last = position;
  if (writes) use->last_write = position;
}

absl::InlinedVector<Allocation::Dependency, 2> Allocation::dependencies(ir::affine::Interval bytes,
                                                                        bool writes) {
  absl::InlinedVector<Dependency, 2> result;
  const std::scoped_lock lock(mutex_);
  for (const Use& use : uses_) {
    const uint64_t position = writes ? use.last : use.last_write;
    if (position == 0 || (is_foreign_ && !use.bytes.overlaps(bytes))) continue;
    if (std::shared_ptr<QueueState> queue = use.queue.lock())
      result.push_back({std::move(queue), position});
  }
  return result;
}

}  // namespace sarek::detail
