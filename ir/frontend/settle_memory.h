#pragma once

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Makes valid IR of what lowering gives, in which memory may hold pointers. Private arrays become
// variables where they can, and a pointer that has passed through an integer regains its base if it
// can have only one. Throws Unsupported.
Kernel settle_memory(Kernel kernel);

// One round of the first of those. Returns whether anything changed. With `at_any_index`, pointers
// leave their arrays even where an index is not a constant.
bool promote_arrays(Kernel& kernel, bool at_any_index);

}  // namespace sarek::ir::frontend
