#pragma once

#include <array>
#include <cstdint>

#include "ir/operations.h"

namespace sarek::ir {

using Extents = std::array<uint32_t, 3>;

constexpr Wide product(const Extents& extents) {
  return Wide{extents[0]} * extents[1] * extents[2];
}

// The coordinates of item `index`, where x varies fastest.
constexpr Extents coordinates(uint64_t index, const Extents& extents) {
  return {static_cast<uint32_t>(index % extents[0]),
          static_cast<uint32_t>(index / extents[0] % extents[1]),
          static_cast<uint32_t>(index / extents[0] / extents[1])};
}

// The shape of one launch.
struct Geometry {
  Extents groups = {1, 1, 1};
  Extents threads = {1, 1, 1};  // In each group.
  uint32_t shared_bytes = 0;    // Dynamic shared memory.
  // What get_work_dim() gives in native code. 0 for other kernels, which take it as a parameter.
  uint32_t dimensions = 0;

  friend bool operator==(const Geometry&, const Geometry&) = default;

  constexpr Wide thread_count() const { return product(groups) * product(threads); }
  constexpr uint64_t global_size(int axis) const { return uint64_t{groups[axis]} * threads[axis]; }

  // What thread `local` of group `group` sees.
  constexpr uint64_t position(Position which, int axis, const Extents& group,
                              const Extents& local) const {
    switch (which) {
      case Position::kLocalId: return local[axis];
      case Position::kGroupId: return group[axis];
      case Position::kGroupSize: return threads[axis];
      case Position::kGroupCount: return groups[axis];
      case Position::kGlobalId: return uint64_t{group[axis]} * threads[axis] + local[axis];
    }
    return 0;
  }
};

}  // namespace sarek::ir
