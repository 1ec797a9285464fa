// A slab is the groups of a launch whose ids lie in a range along one axis. This bounds the bytes
// that it touches, by interval arithmetic on the launch's footprints.
#pragma once

#include <vector>

#include "ir/affine/footprints.h"

namespace sarek::ir::affine {

// Refers to the footprints. It specialises all that it reads. Not thread-safe.
class SlabFootprints {
 public:
  SlabFootprints(const Footprints& footprints, int axis);

  // By footprint: bytes that contain all that it may touch in those groups. Valid until the next
  // call.
  const std::vector<Interval>& bytes_of(Interval groups);

 private:
  Range range_of(const Form& form) const;
  void confine(const Form& number, Range values);

  const Footprints& footprints_;
  const Form group_;
  std::vector<Auxiliary> derived_;  // In live digits.
  std::vector<Range> whole_;        // By digit.
  std::vector<Range> digits_;       // The same, within the slab.
  std::vector<Interval> limits_;    // By footprint: in the whole launch.
  std::vector<Interval> bytes_;
};

}  // namespace sarek::ir::affine
