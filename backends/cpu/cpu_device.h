// The CPU device: a group's threads are SIMD lanes, and groups spread over a pool of threads.
#pragma once

#include "backends/backend.h"

namespace sarek::backends::cpu {

// With as many threads as SAREK_CPU_THREADS says, or else as the process can keep busy.
absl::StatusOr<std::unique_ptr<Device>> open_device();
absl::StatusOr<std::unique_ptr<Device>> open_with_threads(uint32_t threads);

}  // namespace sarek::backends::cpu
