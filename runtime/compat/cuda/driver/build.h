// Carries out a request. A CUDA source takes two passes: Sarek's front end lowers its kernels, and
// then Clang compiles its host code, with those embedded.
#pragma once

#include "runtime/compat/cuda/driver/command_line.h"

namespace sarek::cuda {

// The CUDA version that the headers and --version claim.
inline constexpr int kCudaMajor = 12;

// Returns false if a tool has failed, and has said why. Throws for any other failure.
bool build(const Request& request);

}  // namespace sarek::cuda
