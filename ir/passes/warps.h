// Passes for the devices that have no warps or matrices of NVIDIA's kind.
#pragma once

#include "ir/kernel.h"

namespace sarek::ir {

enum class Products : uint8_t { kExpand, kKeep };

// Turns matrix accesses into loads and stores, and multiply-adds into shuffles. Element e of lane l
// is then number 32 e + l of its matrix, which counts by columns in a and by rows in the others.
Kernel expand_matrices(Kernel kernel, Products products = Products::kExpand);

// Leaves only the shuffle that names its source lane, and unrolls the short loops around shuffles,
// so that most such lanes are constants.
Kernel normalise_shuffles(Kernel kernel);

// Does both of those, and then replaces warp operations by barriers and shared memory. The whole
// group walks through every statement that holds one, and threads that should not be there idle.
//
// A multiply-add that is kept is run by the whole group, for one warp after another. Its fragments
// then all name one shared array, which holds d, a, b and c whole, in the order above.
Kernel emulate_warps(Kernel kernel, Products products = Products::kExpand);
inline constexpr uint32_t kStagedMatrixBytes = 1024;

// What that may add, and the largest group for which it is enough.
inline constexpr uint32_t kMaxEmulatedThreads = 1024;
inline constexpr uint32_t kEmulationBytes = 4 * kMaxEmulatedThreads + 16;

// The same for a device with sub-groups of `subgroup_size` threads, a multiple of 32, and for
// groups of one shape. Only a sub-group then walks together, and no shared memory is needed for
// that.
//
// The result is for groups of one row, padded to whole sub-groups, in which the local id numbers
// the threads sub-group by sub-group. All threads of a sub-group reach each warp operation that is
// left, and it is for all lanes: a sync, a shuffle that names its source lane, or a ballot. A
// ballot with an empty mask stands for one over the whole sub-group, of which only counts whether
// it is zero. Sub-groups of 32 need none of those.
Kernel emulate_warps_on_subgroups(Kernel kernel, const Extents& threads, uint32_t subgroup_size);

// A thread's number in its group, where x varies fastest.
Expr linear_thread_id();

}  // namespace sarek::ir
