// Networks of two-way shuffles, in which n vectors cost n log n steps. All vectors of one call have
// one type.
#pragma once

#include <vector>

#include "backends/cpu/codegen/arithmetic.h"

namespace sarek::backends::cpu {

// The first element of each, then the second of each, and so on, in as many vectors. For a square,
// that is its transpose.
std::vector<llvm::Value*> interleave(Builder& builder, std::vector<llvm::Value*> vectors);

// Of all their elements in a row, each `stride`th from `first` on. `stride` is a power of two that
// divides their number.
llvm::Value* deinterleave(Builder& builder, std::vector<llvm::Value*> vectors, int first,
                          int stride);

llvm::Value* concatenate(Builder& builder, llvm::ArrayRef<llvm::Value*> vectors);

}  // namespace sarek::backends::cpu
