// The IR's operations as LLVM instructions, on scalars and vectors alike. None yields poison.
#pragma once

#include "backends/host/math_library.h"
#include "ir/operations.h"
#include "llvm/IR/IRBuilder.h"

namespace sarek::backends::cpu {

using Builder = llvm::IRBuilder<>;

llvm::Type* scalar_type(Builder& builder, ir::Type type);

llvm::Value* emit_operation(Builder& builder, ir::Op op, ir::Type operand_type,
                            llvm::ArrayRef<llvm::Value*> operands);
llvm::Value* emit_conversion(Builder& builder, ir::Type from, ir::Type to, llvm::Value* value);
llvm::Value* emit_bitcast(Builder& builder, ir::Type to, llvm::Value* value);
llvm::Value* emit_math(Builder& builder, VectorIsa isa, ir::Math function, ir::Type type,
                       llvm::ArrayRef<llvm::Value*> operands);

}  // namespace sarek::backends::cpu
