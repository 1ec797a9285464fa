// For a kernel that relies on lockstep (see ir/analysis/warp_exchange.h), on a device that has
// none.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

// Makes the lanes of a warp meet between their unordered accesses. Whichever lanes
// get there take part, so the meetings name none. That suits only the CPU, whose vectors then hold
// whole warps, and ir::emulate_warps.
Kernel run_in_lockstep(Kernel kernel);

}  // namespace sarek::ir
