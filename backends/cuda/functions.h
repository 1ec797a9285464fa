// How CUDA and HIP compute the IR's functions. source/printer.h explains the notation.
#pragma once

#include <span>
#include <vector>

#include "backends/cuda/architecture.h"
#include "backends/source/printer.h"

namespace sarek::backends::cuda {

std::vector<std::span<const source::Function>> functions_of(const Architecture& architecture);

}  // namespace sarek::backends::cuda
