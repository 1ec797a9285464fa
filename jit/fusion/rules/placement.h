// Where two stages' threads sit in a launch that they share. The base keeps its groups. The mapped
// stage either does too, or has no barrier and no shared memory, and gets its ids from an affine
// map.
#pragma once

#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"

namespace sarek::jit {

struct Placement {
  bool second_is_base = false;
  bool mapped_keeps_groups = false;
  // By the mapped stage's axis: its global id is `shifts[axis] + weights[axis] . base's global id`.
  std::array<ir::affine::GlobalId, 3> weights = {};
  ir::affine::GlobalId shifts = {};
};

// Nothing if neither can be the mapped stage, or if the partition does not map threads one to one.
std::optional<Placement> choose_placement(const Operand& first, const Operand& second,
                                          const Sharing& sharing);

struct ThreadMapping {
  ir::Expr guard = ir::boolean(true);  // Holds in exactly one fused thread for each of its own.
  Positions positions;
};

// Sets the composition's geometry, and returns the mappings of its first and second operand.
// Nothing if the map is not one to one.
std::optional<std::array<ThreadMapping, 2>> map_threads(Composition& composition,
                                                        const Operand& first, const Operand& second,
                                                        const Placement& placement);

}  // namespace sarek::jit
