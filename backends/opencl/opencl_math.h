// How OpenCL C computes the IR's math functions, where that is not the built-in of the same name.
#pragma once

#include "backends/opencl/emit_opencl.h"
#include "backends/source/printer.h"

namespace sarek::backends::opencl {

// An earlier table has precedence.
std::vector<std::span<const source::Function>> math_functions(const Traits& traits);
// The packed operations that it has built-ins for.
std::vector<std::span<const source::Function>> packed_functions(const Traits& traits);

}  // namespace sarek::backends::opencl
