#pragma once

#include <memory>

#include "backends/target.h"

namespace sarek::backends::cuda {

// `info` has the device's limits, and a fingerprint without the compiler. `capability` is such as
// 90, and `driver_version` such as 13000.
absl::StatusOr<std::unique_ptr<Target>> make_target(TargetInfo info, int capability,
                                                    int driver_version);

}  // namespace sarek::backends::cuda
