// The kernels and variables that a program's objects register, and their launches. A unit's module
// is loaded on a device when that first needs it. Thread-safe.
#pragma once

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

inline constexpr uint64_t kUsualSharedBytes = 48 << 10;
inline constexpr int kMaxResidentGroups = 32;

Operation make_launch(Context& context, const cudaKernelNodeParams& launch);

// By its stand-in in the host's code.
Buffer<std::byte> find_variable(Context& context, const void* symbol);

// Their variables start anew. No other thread may be using the device.
void unload_modules(Context& context);

}  // namespace sarek::cuda
