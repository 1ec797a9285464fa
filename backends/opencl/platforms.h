// The vendors' platforms. Sarek's own is never among them, since it would run on itself.
#pragma once

#include <vector>

#include "backends/opencl/api.h"

namespace sarek::backends::opencl {

// `sarek exec` hides the vendors' drivers from the loader, and names them in SAREK_OPENCL_VENDORS
// instead. Fails if there is none.
absl::StatusOr<std::vector<cl_platform_id>> find_platforms(const Api& api);

}  // namespace sarek::backends::opencl
