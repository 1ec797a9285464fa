// Overlapped tiling: the box of a producer's threads that each group of a stencil needs, which is
// the group's own part of the grid and a halo around it.
#pragma once

#include <optional>
#include <span>

#include "ir/affine/footprints.h"

namespace sarek::jit {

// A group's cell (c0, c1, c2) is the thread `origin + sum((group[axis] * step + c) * pitch)`.
//
// A group *owns* the cells that are below `step` in each dimension in which it is not the last, and
// at which `group[axis] * step + c` stays within the next pitch. Each working thread is owned once.
struct Halo {
  struct Dimension {
    int64_t pitch;  // 1 for the first, and a multiple of the one before.
    int64_t extent = 0;
    int axis = 0;
    int64_t step = 0;  // 0 where all groups have the same cells, and `axis` means nothing.
  };

  absl::InlinedVector<Dimension, 3> dimensions;
  ir::affine::Number origin;

  int64_t cells() const;
  int64_t owned_cells() const;  // Of most groups.
  // For dimension d above the first: the high word of its product with the distance between two of
  // a group's cells, less the higher dimensions, is their distance in d.
  uint32_t reciprocal(size_t d) const;
};

// A load, whose view has the element of the producer's thread 0 at index `shift`.
struct ShiftedLoad {
  const ir::affine::Footprint* footprint;
  ir::affine::Number shift;
};

// The loads are of one launch, and `working` are the producer's threads that have an effect. All
// threads of a halo fit an i32. Nothing if the loads do not keep to one of at most `max_cells`.
std::optional<Halo> find_halo(std::span<const ShiftedLoad> loads, ir::affine::Stretch working,
                              int64_t max_cells);

}  // namespace sarek::jit
