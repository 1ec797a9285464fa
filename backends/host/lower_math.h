// The math functions of the CPU device and the interpreter, in terms of what SLEEF does well.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends {

// Leaves only calls that SLEEF gets right. It has no rsqrt, some of its functions are right on only
// part of their domain, and those of inline_math.h are faster without it.
ir::Kernel lower_math(ir::Kernel kernel);

}  // namespace sarek::backends
