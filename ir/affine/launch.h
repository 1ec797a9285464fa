#pragma once

#include <span>

#include "ir/affine/number.h"
#include "ir/expr.h"
#include "ir/geometry.h"
#include "ir/value.h"

namespace sarek::ir::affine {

// One launch, as the provers see it. What is tracked about it is its scalars, and its group counts
// where they are above 1. The rest of its geometry is part of every answer's premise.
class Launch {
 public:
  // `scalars` are by parameter, and outlive this. With no tracker, nothing moves.
  Launch(const Geometry& geometry, std::span<const Bits> scalars, Tracker* tracker = nullptr,
         uint16_t member = 0)
      : geometry_(geometry), scalars_(scalars), tracker_(tracker), member_(member) {}

  const Extents& threads() const { return geometry_.threads; }
  Number groups(int axis) const {
    const uint32_t count = geometry_.groups[axis];
    return count > 1 ? read(Input::Kind::kGroups, axis, count) : Number(count);
  }
  Number global_size(int axis) const { return groups(axis) * threads()[axis]; }
  const Geometry& pin_geometry() const {
    for (const int axis : {0, 1, 2}) groups(axis).pin();
    return geometry_;
  }

  // Congruent to the argument, modulo the width of its type.
  Number scalar(VarId parameter) const {
    return read(Input::Kind::kScalar, parameter, static_cast<int64_t>(scalars_[parameter]));
  }

 private:
  Number read(Input::Kind kind, uint32_t index, int64_t value) const {
    return tracker_ != nullptr ? tracker_->read({kind, member_, index}, value) : Number(value);
  }

  Geometry geometry_;
  std::span<const Bits> scalars_;
  Tracker* tracker_;
  uint16_t member_;
};

}  // namespace sarek::ir::affine
