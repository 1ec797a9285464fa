// What the double of the CUDA driver loads: PTX, from any compiler, or the "CUBIN" of NVRTC's
// double, which is its PTX under a mark.
#pragma once

#include <string_view>

#include "tests/doubles/gpu_code.h"

namespace sarek::doubles {

inline constexpr std::string_view kCubinMark = "// This stands for a CUBIN.\n";
// With this, a kernel without launch bounds takes so many registers that only 256 threads fit.
inline constexpr std::string_view kGreedyMark = "// Each thread takes all the registers it may.\n";

// The architecture is sm_N for a CUBIN, and compute_N for PTX. Gives nothing for real machine code.
std::optional<ModuleCode> load_cuda_image(const void* image);

}  // namespace sarek::doubles
