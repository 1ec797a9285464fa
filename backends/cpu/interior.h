// Most groups of a launch lie wholly inside its bounds, and need no guard.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace sarek::backends::cpu {

struct Interior {
  // Over parameters, group ids and extents. For a group that meets them all, `kernel` does what the
  // original does.
  std::vector<ir::Expr> conditions;
  ir::Kernel kernel;
};

// Nothing if the kernel has no guard that a group could be rid of.
std::optional<Interior> find_interior(const ir::Kernel& kernel);

}  // namespace sarek::backends::cpu
