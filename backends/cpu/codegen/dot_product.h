// The sum of the products of two words' bytes, by the processor's own instructions.
#pragma once

#include "backends/cpu/codegen/arithmetic.h"
#include "backends/cpu/codegen/machine.h"

namespace sarek::backends::cpu {

llvm::Value* emit_dot4(Builder& builder, const Machine& machine, bool is_signed, llvm::Value* x,
                       llvm::Value* y);

}  // namespace sarek::backends::cpu
