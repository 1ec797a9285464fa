// What a WarpInstruction computes, in shuffles, for the devices that lack it.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

// A product sums in the order of k, in f32 unless its type is an integer or f64.
Body expand_instruction(Kernel& kernel, const Stmt& stmt);

}  // namespace sarek::ir
