// The two ways to sub-groups of 32 in OpenCL C. Khronos's extensions alone are not enough, since
// they leave the size to the compiler.
#pragma once

#include "backends/source/subgroups.h"

namespace sarek::backends::opencl {

enum class SubgroupDialect : uint8_t {
  kIntel,  // cl_intel_subgroups, with cl_intel_required_subgroup_size.
  kPtx,    // NVIDIA's warps, through inline PTX.
};

const source::SubgroupSpelling& spelling_of(SubgroupDialect dialect);

// What goes in front of a kernel that is launched with a row of so many threads.
std::string subgroup_attributes(SubgroupDialect dialect, uint32_t row);

}  // namespace sarek::backends::opencl
