#include "runtime/memory/allocation.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {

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

void Allocation::record_use(const std::shared_ptr<Timeline>& timeline, uint64_t position,
                            ir::affine::Interval bytes, bool writes, bool waits) {
  const std::scoped_lock lock(mutex_);
  auto use = std::ranges::find_if(uses_, [&](const Use& candidate) {
    return candidate.timeline == timeline && (!is_foreign_ || candidate.bytes == bytes);
  });
  if (use == uses_.end()) {
    std::erase_if(uses_, [](const Use& old) { return old.timeline->is_settled(old.last.use); });
    use = uses_.insert(uses_.end(), {timeline, bytes});
    only_user_.store(uses_.size() == 1 ? timeline.get() : nullptr, std::memory_order_release);
  }
  use->last = {position, writes ? position : use->last.write};
  if (waits) use->last_in_window = {position, writes ? position : use->last_in_window.write};
}

void Allocation::forget_uses() {
  const std::scoped_lock lock(mutex_);
  uses_.clear();
  only_user_ = nullptr;
}

Allocation::Dependencies Allocation::dependencies(const Timeline& asking,
                                                  ir::affine::Interval bytes, bool writes) {
  Dependencies result;
  const std::scoped_lock lock(mutex_);
  for (const Use& use : uses_) {
    if (is_foreign_ && !use.bytes.overlaps(bytes)) continue;
    const uint64_t position = use.last.in_conflict_with(writes);
    if (use.timeline.get() == &asking) {
      result.own = std::max(result.own, use.last_in_window.in_conflict_with(writes));
    } else if (position != 0 && !use.timeline->is_settled(position)) {
      result.others.push_back({use.timeline, position});
    }
  }
  return result;
}

}  // namespace sarek::detail
