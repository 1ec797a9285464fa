// Clean-up passes. Each keeps a kernel's results to the bit.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

// Runs the next four passes. Provers and emitters are written for what it gives.
Kernel clean_up(Kernel kernel);

// Turns early exits into branches where that copies no code.
Body structure_exits(Body body);

// Replaces each pointer variable that has one base by an integer offset from that base.
Kernel resolve_pointers(Kernel kernel);

// Folds constants, propagates copies of invariants, and recognises the global id.
Kernel simplify(Kernel kernel);

// Removes statements, variables and arrays that no effect depends on.
Kernel remove_dead_code(Kernel kernel);

// Returns the former ids of the parameters that are left. No other pass changes the parameters.
std::vector<VarId> remove_unused_parameters(Kernel& kernel);

}  // namespace sarek::ir
