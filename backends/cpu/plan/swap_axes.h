// Some kernels index rows by x and columns by y. Their lanes had better run along y.
#pragma once

#include "ir/geometry.h"
#include "ir/kernel.h"

namespace sarek::backends::cpu {

// Exchanges x and y within each group, and returns true, if that makes far more accesses to buffers
// contiguous. `kernel` is specialised for groups of `size`, and uses no warps.
bool swap_axes(ir::Kernel& kernel, ir::Extents& size);

}  // namespace sarek::backends::cpu
