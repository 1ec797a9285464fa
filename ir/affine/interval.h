#pragma once

#include <algorithm>
#include <cstdint>

namespace sarek::ir::affine {

// The integers from `begin` up to, and without, `end`.
template <typename Integer>
struct IntervalOf {
  Integer begin = 0;
  Integer end = 0;

  bool empty() const { return begin >= end; }
  bool contains(IntervalOf other) const {
    return other.empty() || (begin <= other.begin && other.end <= end);
  }
  bool overlaps(IntervalOf other) const { return !intersect(other).empty(); }
  IntervalOf intersect(IntervalOf other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  IntervalOf hull(IntervalOf other) const {
    if (empty() || other.empty()) return empty() ? other : *this;
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  IntervalOf shifted(Integer by) const { return {begin + by, end + by}; }

  friend bool operator==(IntervalOf a, IntervalOf b) { return a.contains(b) && b.contains(a); }
};

using Interval = IntervalOf<int64_t>;

// Provers give up on offsets beyond this, so that sums of their answers cannot overflow.
inline constexpr int64_t kMaxOffset = int64_t{1} << 56;

}  // namespace sarek::ir::affine
