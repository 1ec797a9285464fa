// The instructions that only some GPUs have. ir::legalise expands what the one at hand lacks.
#pragma once

#include <optional>

#include "backends/cuda/architecture.h"
#include "ir/passes/legalise.h"

namespace sarek::backends::cuda {

// It refers to `architecture`.
ir::Legality legality_of(const Architecture& architecture);

// It takes the operands.
std::optional<Helper> packed_helper(const ir::ExprNode& node, const Architecture& architecture);
// It takes a pointer to char, and the value.
Helper packed_atomic_helper(const ir::Atomic& atomic);

// The suffix of a PTX instruction for what an address is known to point into, if anything.
const char* state_space_of(const ir::Expr& address);
// The constraint and operand of an asm statement that gives it the pointer `address`.
std::string address_operand(const ir::Expr& address);

}  // namespace sarek::backends::cuda
