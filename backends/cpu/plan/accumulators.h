// Register promotion, for a loop that sums into memory: `for (k...) c[i] += a[k] * b[k]`.
#pragma once

#include "backends/target.h"

namespace sarek::backends::cpu {

// Keeps in a variable what a loop stores to one address in each iteration, if no other access in
// it can touch that. Returns whether it has changed anything.
bool promote_accumulators(ir::Kernel& kernel, LaunchFacts facts);

}  // namespace sarek::backends::cpu
