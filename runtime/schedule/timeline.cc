#include "runtime/schedule/timeline.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sarek::detail {
namespace {

constexpr absl::string_view kInherited = "this depends on another queue, where ";

}  // namespace

void Timeline::add_error(const absl::Status& error, uint64_t position) {
  const std::scoped_lock lock(mutex_);
  later_errors_ += first_error_.ok() || error == first_error_ ? 0 : 1;
  first_error_.Update(error);
  spoilt_from_ = std::min(spoilt_from_, position);
  is_clean_ = false;
}

absl::Status Timeline::take_error() {
  const std::scoped_lock lock(mutex_);
  absl::Status error = std::exchange(first_error_, absl::OkStatus());
  spoilt_from_ = kNoStep;
  is_clean_ = foundations_.empty();
  if (later_errors_ == 0) return error;
  return {error.code(), absl::StrCat(error.message(), " (and ", std::exchange(later_errors_, 0),
                                     " more after it)")};
}

void Timeline::add_foundation(Foundation foundation) {
  if (foundation.point.timeline.get() == this) return;
  const std::scoped_lock lock(mutex_);
  is_clean_ = false;
  for (Foundation& known : foundations_) {
    if (known.point.timeline != foundation.point.timeline) continue;
    known.point.position = std::max(known.point.position, foundation.point.position);
    known.from = std::min(known.from, foundation.from);
    return;
  }
  foundations_.push_back(std::move(foundation));
}

void Timeline::build_on(const Point& other, uint64_t from) {
  std::vector<Foundation> inherited;
  {
    const std::scoped_lock lock(other.timeline->mutex_);
    inherited = other.timeline->foundations_;
  }
  for (const Foundation& foundation : inherited) {
    if (foundation.from <= other.position &&
        !foundation.point.timeline->is_settled(foundation.point.position))
      add_foundation({foundation.point, from});
  }
  add_foundation({other, from});
}

std::vector<Timeline::Point> Timeline::foundations() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Point> points;
  points.reserve(foundations_.size());
  for (const Foundation& foundation : foundations_) points.push_back(foundation.point);
  return points;
}

absl::Status Timeline::bequeath(uint64_t position) {
  {
    const std::scoped_lock lock(mutex_);
    if (spoilt_from_ > position) return absl::OkStatus();
    if (!is_closed_) return first_error_;
  }
  return take_error();
}

// A foundation stays on the list until its error is on the books, so others never miss both.
void Timeline::inherit_errors() {
  if (is_clean_) return;
  std::vector<Foundation> all;
  {
    const std::scoped_lock lock(mutex_);
    all = foundations_;
  }
  for (const auto& [point, from] : all) {
    const bool is_done = point.timeline->complete_position >= point.position;
    const absl::Status error = point.timeline->bequeath(point.position);
    if (error.ok() && !is_done) continue;
    if (!error.ok()) {
      const bool is_passed_on = absl::StartsWith(error.message(), kInherited);
      add_error({error.code(), absl::StrCat(is_passed_on ? "" : kInherited, error.message())},
                from);
    }
    const std::scoped_lock lock(mutex_);
    std::erase_if(foundations_, [&, &checked = point](const Foundation& known) {
      return known.point.timeline == checked.timeline && known.point.position == checked.position;
    });
  }
}

void Timeline::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  foundations_.clear();  // Two queues may have built on each other.
  is_clean_ = first_error_.ok();
}

}  // namespace sarek::detail
