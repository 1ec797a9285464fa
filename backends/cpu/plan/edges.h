// A kernel may end with work for the threads that have one global id along an axis, as it does when
// a boundary has been folded into it. That work gets regions of its own, which only the groups at
// that edge run, and only for those threads. The rest of the kernel is then as fast as without it.
#pragma once

#include <optional>

#include "backends/cpu/plan/regions.h"

namespace sarek::backends::cpu {

// Takes that work out of `kernel`, which is specialised for groups of `size`, and uses no warps.
// The result is to run after it.
std::optional<GroupProgram> split_off_edges(ir::Kernel& kernel, const ir::Extents& size,
                                            bool small_ids);

}  // namespace sarek::backends::cpu
