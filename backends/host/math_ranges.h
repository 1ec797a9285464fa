#pragma once

#include "ir/kernel.h"

namespace sarek::backends {

// Some of SLEEF's functions are right only on part of their domain, and it has no rsqrt. This
// rewrites the calls to them so that the rest of the domain is mapped into that part. It
// also puts inline_math.h in place of calls.
ir::Kernel extend_math_ranges(ir::Kernel kernel);

}  // namespace sarek::backends
