// The build option -cl-fp32-correctly-rounded-divide-sqrt, on a device that does neither exactly.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Takes the detour through doubles, which rounds to the same float. Throws Unsupported if the
// kernel needs that and the device has none.
Kernel obey_exact_division(Kernel kernel, const Source& source);

}  // namespace sarek::ir::frontend
