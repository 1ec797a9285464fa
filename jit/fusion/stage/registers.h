#pragma once

#include "ir/kernel.h"

namespace sarek::jit {

// About how many 32-bit registers a thread needs at once on a GPU.
size_t estimate_registers(const ir::Kernel& kernel);

}  // namespace sarek::jit
