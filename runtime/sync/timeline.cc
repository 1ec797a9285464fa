#include "runtime/sync/timeline.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace sarek::detail {

void Timeline::add_error(const absl::Status& error, uint64_t position) {
  later_errors_ += first_error_.ok() || error == first_error_ ? 0 : 1;
  first_error_.Update(error);
  invalid_from_ = std::min(invalid_from_, position);
}

absl::Status Timeline::take_error() {
  absl::Status error = std::exchange(first_error_, absl::OkStatus());
  invalid_from_ = kNever;
  if (later_errors_ == 0) return error;
  return {error.code(), absl::StrCat(error.message(), " (and ", std::exchange(later_errors_, 0),
                                     " more after it)")};
}

void Timeline::add(const Point& point, uint64_t from) {
  if (point.timeline.get() == this || point.timeline->is_settled(point.position)) return;
  first_dependent_ = dependences_.empty() ? from : std::min(first_dependent_, from);
  for (Dependence& known : dependences_) {
    if (known.point.timeline != point.timeline) continue;
    known.point.position = std::max(known.point.position, point.position);
    known.from = std::min(known.from, from);
    return;
  }
  dependences_.push_back({point, from});
}

void Timeline::depend_on(const Point& other, uint64_t from) {
  if (other.timeline.get() == this) return;
  for (const Dependence& indirect : other.timeline->dependences_) {
    if (indirect.from <= other.position) add(indirect.point, from);
  }
  add(other, from);
}

std::vector<Timeline::Point> Timeline::dependences() const {
  std::vector<Point> points;
  points.reserve(dependences_.size());
  for (const Dependence& dependence : dependences_) points.push_back(dependence.point);
  return points;
}

void Timeline::propagate_errors() {
  constexpr absl::string_view kPropagated = "this depends on another queue, where ";
  for (Dependence& dependence : std::exchange(dependences_, {})) {
    Timeline& other = *dependence.point.timeline;
    if (other.invalid_from_ <= dependence.point.position) {
      const absl::Status error = other.is_closed_ ? other.take_error() : other.first_error_;
      const bool is_passed_on = absl::StartsWith(error.message(), kPropagated);
      add_error({error.code(), absl::StrCat(is_passed_on ? "" : kPropagated, error.message())},
                dependence.from);
    } else if (other.complete < dependence.point.position) {
      dependences_.push_back(std::move(dependence));
    }
  }
}

void Timeline::close() {
  is_closed_ = true;
  dependences_.clear();  // Two queues may have built on each other.
}

}  // namespace sarek::detail
