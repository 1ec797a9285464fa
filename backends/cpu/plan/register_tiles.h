// Inner loops that keep a tile of sums in registers, as a matrix product's does.
#pragma once

#include "ir/kernel.h"

namespace sarek::backends::cpu {

// They are chains enough, so a chunk should be one vector.
bool carries_many_sums(const ir::Kernel& kernel);

// Loop fission: a loop with more sums than the registers hold becomes several, each with a part of
// them. Each sum keeps its order. Returns whether it has changed anything.
bool split_register_tiles(ir::Kernel& kernel, size_t registers);

}  // namespace sarek::backends::cpu
