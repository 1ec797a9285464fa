#include "runtime/execute/time_marks.h"

#include <algorithm>
#include <utility>

#include "runtime/execute/executor.h"

namespace sarek::detail {
namespace {

// How long before its fence its moment lies.
absl::StatusOr<double> lead_of(const Completion& timed) {
  if (!timed.fusion_start) return timed.held_seconds;
  const absl::StatusOr<double> whole = timed.fence->seconds_since(*timed.fusion_start);
  return whole.ok() ? timed.held_seconds + *whole * timed.share_after : whole;
}

}  // namespace

void TimeMarks::add(uint64_t position, std::shared_ptr<Completion> completion) {
  // Nobody can ask for the time of one that only this holds.
  if (pending_.size() >= 2 * size_after_pruning_) {
    std::erase_if(pending_, [](const Mark& mark) { return mark.completion.use_count() == 1; });
    size_after_pruning_ = std::max(pending_.size(), kFewMarks);
  }
  pending_.push_back({position, Clock::now(), std::move(completion)});
}

// The time that a device stood idle while the window held its work. Only a stream that finishes
// within the call tells that.
TimeMarks::Clock::duration TimeMarks::held_back(const Mark& mark) const {
  return stream_.is_synchronous() ? turn_start_ - std::max(mark.made_at, undelayed_end_)
                                  : Clock::duration();
}

void TimeMarks::begin_turn() {
  turn_start_ = Clock::now();
  turn_delay_ = held_back(pending_.front());
}

void TimeMarks::end_turn() {
  undelayed_end_ = Clock::now() - turn_delay_;
  end_fusion();
  member_ends_.clear();
}

void TimeMarks::begin_fusion(std::vector<uint64_t> positions) {
  const bool is_straddled = pending_.front().position < std::ranges::max(positions);
  members_ = std::move(positions);
  member_ends_.clear();
  fusion_start_ = is_straddled && members_.size() > 1 ? stream_.end_epoch(true) : nullptr;
}

void TimeMarks::stamp() {
  EpochStream::Fence fence;
  for (; !pending_.empty() && pending_.front().position <= stream_.position();
       pending_.pop_front()) {
    const Mark& mark = pending_.front();
    if (!fence) fence = stream_.end_epoch(true);
    turn_delay_ = held_back(mark);
    Completion& stamped = *mark.completion;
    stamped.fence = fence;
    stamped.held_seconds = std::chrono::duration<double>(turn_delay_).count();
    if (!fusion_start_) continue;
    const auto after =
        std::ranges::count_if(members_, [&](uint64_t own) { return own > mark.position; });
    if (member_ends_.size() == members_.size() && std::cmp_less(after, members_.size())) {
      stamped.fence = member_ends_[members_.size() - after - 1];
      continue;
    }
    stamped.fusion_start = fusion_start_;
    stamped.share_after = static_cast<double>(after) / static_cast<double>(members_.size());
  }
}

absl::StatusOr<double> seconds_between(const Completion& earlier, const Completion& later) {
  double seconds = 0;
  for (const auto& [part, sign] : {std::pair{later.fence->seconds_since(*earlier.fence), 1},
                                   std::pair{lead_of(earlier), 1}, std::pair{lead_of(later), -1}}) {
    if (!part.ok()) return part;
    seconds += sign * *part;
  }
  return seconds;
}

}  // namespace sarek::detail
