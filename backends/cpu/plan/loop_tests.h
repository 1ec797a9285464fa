// A loop whose test needs a statement, as `i < min(a, b)` does, arrives as an endless loop with an
// exit. Much of the plan knows only loops that have a test.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::cpu {

// Moves the test back into each loop that computes only integers before it.
void restore_loop_tests(ir::Kernel& kernel);

}  // namespace sarek::backends::cpu
