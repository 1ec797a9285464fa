#pragma once

#include <span>
#include <string>

#include "backends/cuda/architecture.h"
#include "backends/target.h"

namespace sarek::backends::cuda {

// A kernel's arguments are its parameters, and then source::kOpaqueZero. The source includes no
// header, so that users need only the run-time compiler and not its toolkit. It suits
// wavefronts of 32 and of 64.
std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 const Architecture& architecture);

}  // namespace sarek::backends::cuda
