// Most groups of a launch lie wholly inside its bounds, and need no guard.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

struct Interior {
  // Over parameters, group ids and extents. For a group that meets them all, `kernel` does what the
  // original does.
  std::vector<Expr> conditions;
  Kernel kernel;
  // Then the conditions read a u32 variable with this id, and speak for all groups from the current
  // one up to that x.
  bool is_for_runs;
  static constexpr VarId kLastGroup = ~VarId{0};
};

// Nothing if the kernel has no guard that a group could be rid of.
std::optional<Interior> find_interior(const Kernel& kernel, bool for_runs = false);

}  // namespace sarek::ir
