// NVIDIA GPUs, through the Driver API and NVRTC.
#pragma once

#include "backends/registry.h"

namespace sarek::backends::cuda {

// In the device's primary context, which CUDA's run-time library and cuBLAS use too.
Opened open_device(int index);
Opened adopt_device(const NativeContext& native);

// Needs NVRTC, but no driver. `architecture` is such as "sm_80", or empty for the oldest.
absl::StatusOr<std::string> compile_to_ptx(std::span<const ir::Kernel* const> kernels,
                                           const CompileOptions& options,
                                           const std::string& architecture);

}  // namespace sarek::backends::cuda
