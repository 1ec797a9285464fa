// Many tiled kernels take a flat group, and split threadIdx.x into a column and a row. A vector of
// lanes would then straddle rows, and every access would be a gather. So the group gets the two
// dimensions that the kernel means.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::cpu {

// `kernel` is specialised for groups of `size`. Changes both, or neither. Threads keep their order.
void unflatten_tiles(ir::Kernel& kernel, ir::Extents& size);

}  // namespace sarek::backends::cpu
