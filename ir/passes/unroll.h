#pragma once

#include "absl/functional/function_ref.h"
#include "ir/kernel.h"

namespace sarek::ir {

// Unrolls the loops that `wanted` picks, if constants decide their tests and the copies are few.
// Each copy's temporaries get variables of their own, so that they can be invariants.
Kernel unroll_loops(Kernel kernel, absl::FunctionRef<bool(const Stmt&)> wanted,
                    size_t max_statements_for_one = 400);

// All such loops.
Kernel unroll_short_loops(Kernel kernel);

}  // namespace sarek::ir
