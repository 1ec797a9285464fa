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
};

// Nothing if the kernel has no guard that a group could be rid of.
std::optional<Interior> find_interior(const Kernel& kernel);

}  // namespace sarek::ir
