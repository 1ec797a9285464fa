#pragma once

#include "absl/status/statusor.h"
#include "ir/kernel.h"

namespace sarek::backends::vulkan {

// GLSL's arrays have a type, and no pointers. This makes every access to an array one of a whole
// element: an array that is accessed at several sizes, or is shared and narrow, gets 32-bit
// elements. All dynamic arrays become one. Pointers must be flat, and accesses aligned.
absl::StatusOr<ir::Kernel> make_array_cells(ir::Kernel kernel);

}  // namespace sarek::backends::vulkan
