// Packed code moves small elements a word at a time, and takes the words apart in registers.
#pragma once

#include "ir/kernel.h"

namespace sarek::jit {

// Where a word is only made of, or taken apart into, the elements that its parameter points to,
// accesses those instead. It leaves dead code behind, and does nothing to a kernel with a loop.
void narrow_accesses(ir::Kernel& kernel);

}  // namespace sarek::jit
