// The CPU device: a group's threads are SIMD lanes, and groups spread over a pool of threads.
#pragma once

#include "backends/backend.h"

namespace sarek::backends::cpu {

absl::StatusOr<std::unique_ptr<Device>> open_device();

}  // namespace sarek::backends::cpu
