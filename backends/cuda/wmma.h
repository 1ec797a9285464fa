// Helpers that hold PTX's wmma instructions, so that emitted code needs no header.
#pragma once

#include "backends/cuda/architecture.h"
#include "ir/stmt.h"

namespace sarek::backends::cuda {

// It takes the fragment, the address and the stride. Pointers are to char.
Helper wmma_helper(const ir::MatrixAccess& access);
// It takes d, a, b and c.
Helper wmma_helper(const ir::MatrixMultiply& product);

// The first architecture that has it, such as 80.
int first_architecture_with(const ir::MatrixConfiguration& configuration);

}  // namespace sarek::backends::cuda
