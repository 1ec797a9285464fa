// A thread with a few neighbouring elements often counts from a start of its own:
// `for (i = first; i < min(first + 4, n); ++i)`. Counted from 0, such a loop can be unrolled.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::cpu {

// Returns whether it has found any such loop.
bool count_fixed_trips_from_zero(ir::Kernel& kernel);

}  // namespace sarek::backends::cpu
