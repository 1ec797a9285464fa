// Seeded kernels that are all loads and stores: strided, narrow, gathered, partly masked and in
// loops.
#pragma once

#include <string>

namespace sarek::test {

inline constexpr int kRandomAccessThreads = 128;
inline constexpr int kRandomAccessWords = 4096;  // Of each buffer.

// CUDA, with `k(const unsigned* in, unsigned* out, unsigned* twin, int n)`, for 0 < n <= the number
// of threads. A thread has the same words of `out` and `twin` to itself, so those may be one
// buffer.
std::string random_accesses(unsigned seed);

}  // namespace sarek::test
