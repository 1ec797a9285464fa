// An access to a grid, read as a stride for each global id. Rules guess placements from it.
#pragma once

#include <optional>

#include "ir/affine/dependence.h"

namespace sarek::jit {

// It specialises all that it reads.
struct IdStrides {
  // Nothing unless the offset is a sum of multiples of the global ids.
  static std::optional<IdStrides> of(const ir::affine::Footprint& footprint);

  // In bytes. 0 for an axis on which only one id makes the access.
  ir::affine::GlobalId strides;
  // The ids outside which no thread makes it.
  std::array<ir::affine::Interval, 3> ids;
  // From the start of the allocation, where the first of those threads does.
  int64_t first;
  bool is_certain;  // Each of those threads makes it, once.

  int64_t count(int axis) const { return ids[axis].end - ids[axis].begin; }
  // Those with a stride, the longest first.
  absl::InlinedVector<int, 3> axes() const;
  // Whether its threads certainly touch all that `other` may, in whole elements of its size.
  bool covers(const ir::affine::Footprint& other) const;
};

}  // namespace sarek::jit
