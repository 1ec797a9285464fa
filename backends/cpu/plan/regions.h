// Removes barriers, by cutting a kernel into regions that every thread of a group finishes before
// any starts the next.
#pragma once

#include <array>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/variable_set.h"
#include "ir/kernel.h"

namespace sarek::backends::cpu {

// The body of a kernel in this form runs once per group. It holds assignments, ifs and loops over
// the group's variables, and blocks. Each of those blocks is a region, which runs once per thread.
// There is no barrier or return, and no variable is read before it is assigned.
struct GroupProgram {
  ir::Kernel kernel;
  ir::VariableSet group_variables;  // One copy serves the whole group.
  // By region: the axes along which it runs only once.
  absl::flat_hash_map<ir::Label, std::array<bool, 3>> pinned_axes = {};
};

GroupProgram split_into_regions(ir::Kernel kernel);

}  // namespace sarek::backends::cpu
