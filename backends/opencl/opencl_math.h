// How OpenCL C computes the IR's math functions, where that is not the built-in of the same name.
#pragma once

#include "backends/source/printer.h"

namespace sarek::backends::opencl {

std::span<const source::Function> math_functions();

}  // namespace sarek::backends::opencl
