// Where two stages' threads sit in a launch that they share. The base keeps its groups. The mapped
// stage either does too, or has no barrier and no shared memory, and gets its ids from an affine
// map.
#pragma once

#include "jit/fusion/stage/composition.h"
#include "jit/fusion/stage/proof_context.h"

namespace sarek::jit {

struct Placement {
  bool second_is_base = false;
  bool mapped_keeps_groups = false;
  // By the mapped stage's axis: its global id is `shifts[axis] + weights[axis] . base's global id`.
  std::array<ir::affine::GlobalId, 3> weights = {};
  ir::affine::GlobalId shifts = {};
  // By the same axis: the ids outside which its threads do nothing, if that is known.
  std::array<std::optional<ir::affine::Interval>, 3> working = {};
  // By the base's axis, where no weight uses it: the one id at which the mapped stage runs.
  std::optional<ir::affine::GlobalId> pins = std::nullopt;
};

bool can_be_mapped(const Operand& operand);

// Nothing if neither can be the mapped stage, or if the partition does not map threads one to one.
std::optional<Placement> choose_placement(const Operand& first, const Operand& second,
                                          const std::optional<ir::affine::Partition>& partition,
                                          bool second_is_base);

// Each of the smaller groups takes the first threads of the other's. Nothing unless they are as
// many.
std::optional<Placement> place_in_larger_groups(const Operand& first, const Operand& second);

struct ThreadMapping {
  ir::Expr guard = ir::boolean(true);  // Holds in exactly one fused thread for each that works.
  Positions positions;
};

// Sets the composition's geometry, and returns the mappings of its first and second operand.
// Nothing if the map is not one to one.
std::optional<std::array<ThreadMapping, 2>> map_threads(Composition& composition,
                                                        const Operand& first, const Operand& second,
                                                        const Placement& placement);

}  // namespace sarek::jit
