// Launches of kernels, and what a program may ask about one.
#pragma once

#include "runtime/compat/cuda/runtime/registry.h"

namespace sarek::cuda {

inline constexpr uint64_t kUsualSharedBytes = 48 << 10;
inline constexpr int kMaxResidentGroups = 32;

Operation make_launch(Context& context, const cudaKernelNodeParams& launch);

}  // namespace sarek::cuda
