// __fdividef is a reciprocal and a product, after a denormal divisor has been scaled. NVIDIA's
// assembler leaves the scaling out for a divisor such as 1 + x, but only if that sum may contract.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Spells those out. This happens before fusion, which would bring other divisors to light.
Kernel unscale_divisions(Kernel kernel);

}  // namespace sarek::ir::frontend
