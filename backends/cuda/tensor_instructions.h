// The instructions that feed and drive NVIDIA's tensor cores, where the source had them as PTX.
#pragma once

#include <span>
#include <vector>

#include "backends/cuda/architecture.h"
#include "ir/stmt.h"

namespace sarek::backends::cuda {

bool has_instruction(const ir::WarpInstruction& instruction, const Architecture& architecture);
// It takes pointers to char: the registers, and the address if there is one.
Helper instruction_helper(const ir::WarpInstruction& instruction);

// How many words the first statements copy as one cp.async could, or 0. `reads` counts each
// variable's.
size_t async_copy_length(std::span<const ir::Stmt> statements, const std::vector<int>& reads);
// It takes the target and the source.
Helper async_copy_helper(size_t bytes);

}  // namespace sarek::backends::cuda
