// Warps on the sub-groups of OpenCL and Vulkan: when a kernel gets them, and how the operations
// that ir::emulate_warps_on_subgroups leaves are spelt.
//
// Neither API says which threads share a sub-group. So such a kernel is launched in groups of one
// row of whole sub-groups, and takes its threads' ids from their places in those.
#pragma once

#include "absl/functional/function_ref.h"
#include "backends/source/text.h"
#include "backends/target.h"
#include "ir/passes/warps.h"

namespace sarek::backends::source {

// What a device promises of its sub-groups.
struct Subgroups {
  uint32_t size = 0;         // A multiple of 32, or 0 if it promises none.
  uint32_t max_threads = 0;  // In a group of one row.
};

// In each, $0 and $1 are the operands.
struct SubgroupSpelling {
  const char* helpers;
  const char* thread;   // Its number in the group, counted sub-group by sub-group.
  const char* sync;     // It orders the sub-group's accesses to all memory, too.
  const char* shuffle;  // Of a value, from a lane of the thread's own warp.
  const char* ballot;   // Of the thread's own warp.
  const char* any;      // Of the sub-group, as a u32. Only for those of more than 32.
};

// The threads of the row that this variant is launched with. 0 if it does not run on sub-groups.
uint32_t row_of_subgroups(const ir::Kernel& kernel, const Variant& variant, Subgroups subgroups);

// Emulates the warps on sub-groups if `row_of_subgroups` says so, and otherwise in shared memory.
ir::Kernel lower_warps(ir::Kernel kernel, const Variant& variant, Subgroups subgroups,
                       ir::Products products = ir::Products::kExpand);

Text spell(const SubgroupSpelling& spelling, const ir::Warp& node,
           absl::FunctionRef<Text(const ir::Expr&)> print);

}  // namespace sarek::backends::source
