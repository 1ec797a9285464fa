// How much memory a launch moves, as far as its footprints tell.
#pragma once

#include <vector>

#include "jit/kernel/launch.h"

namespace sarek::detail {

// By parameter: the bytes that it may touch. Those that it touches often count once.
std::vector<int64_t> bytes_through(const jit::Launch& launch);
// Of all that it reads, and of all that it writes.
int64_t bytes_moved(const jit::Launch& launch);

// Equal for launches of one kernel and geometry on views of the same sizes.
uint64_t likeness_hash(const jit::Launch& launch);

}  // namespace sarek::detail
