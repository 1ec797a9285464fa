#pragma once

#include "backends/backend.h"

namespace sarek::jit {

// Compiles and runs one small kernel that tempts the driver to each defect.
absl::StatusOr<backends::DriverDefects> probe_driver(backends::Device& device);

}  // namespace sarek::jit
