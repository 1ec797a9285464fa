// Where two stages' threads sit in a launch that they share. The host keeps its groups. The guest
// either does too, or has no barrier and no shared memory, and gets its ids from an affine map.
#pragma once

#include "jit/rules/composition.h"
#include "jit/rules/rules.h"

namespace sarek::jit {

struct Placement {
  bool second_hosts = false;
  bool guest_keeps_groups = false;
  // By the guest's axis: its global id is `shifts[axis] + weights[axis] . host's global id`.
  std::array<ir::affine::GlobalId, 3> weights = {};
  ir::affine::GlobalId shifts = {};
};

// Nothing if neither can be the guest, or if the partition does not map threads one to one.
std::optional<Placement> choose_placement(const Operand& first, const Operand& second,
                                          const Sharing& sharing);

struct Seat {
  ir::Expr guard = ir::boolean(true);  // Holds in exactly one fused thread for each of its own.
  Positions positions;
};

// Sets the composition's geometry, and returns the seats of its first and second operand. Nothing
// if the map is not one to one.
std::optional<std::array<Seat, 2>> take_seats(Composition& composition, const Operand& first,
                                              const Operand& second, const Placement& placement);

}  // namespace sarek::jit
