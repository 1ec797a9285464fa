#pragma once

#include "tests/doubles/shim_abi.h"

namespace sarek::doubles {

// Runs groups one after another, and a group's threads in turns from barrier to barrier. One call
// at a time.
void run_grid(const shim::Kernel& kernel, shim::Index groups, shim::Index threads,
              const char* arguments);

}  // namespace sarek::doubles
