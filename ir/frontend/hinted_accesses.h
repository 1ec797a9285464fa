// CUDA's loads and stores with cache hints, such as __ldcg. nvcc never leaves one out, so programs
// poll with them, and pass data between groups. Far more often they only stream through memory, and
// should fuse and vectorise like any other access.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// The built-in headers write each as a volatile access or a plain one, in the arms of a branch on a
// variable of this name. No source can spell it.
inline constexpr const char* kRereadsName = "hinted accesses are volatile";

// Takes a kernel as it was lowered, and settles its memory. The volatile accesses stay if one of
// them decides when a loop ends, or if the kernel's groups talk in another way.
Kernel settle_hinted_accesses(Kernel kernel);

}  // namespace sarek::ir::frontend
