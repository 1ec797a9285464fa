#pragma once

#include <memory>

#include "backends/target.h"

namespace sarek::backends::hip {

// `info` has the device's limits, and a fingerprint without the compiler. `architecture` is such as
// "gfx90a:xnack-", and `runtime_version` such as 60342134.
absl::StatusOr<std::unique_ptr<Target>> make_target(TargetInfo info,
                                                    const std::string& architecture,
                                                    int runtime_version);

// Where a ROCm library of this name and major version may be.
std::vector<std::string> library_names(const char* stem, int major);

}  // namespace sarek::backends::hip
