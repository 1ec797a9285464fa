#pragma once

#include <string>

namespace sarek::test {

inline constexpr int kRandomKernelInputs = 512;
inline constexpr int kRandomKernelOutputsPerThread = 6;

// CUDA source of `k(const int* in, int* out, int n)`, which is free of races and stays in bounds in
// any launch. It mixes integer widths, divergent loops and exits, private arrays and barriers.
std::string random_kernel(unsigned seed);

}  // namespace sarek::test
