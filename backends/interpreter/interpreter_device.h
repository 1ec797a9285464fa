// The reference device: one thread at a time, with every access and barrier checked.
#pragma once

#include "backends/backend.h"

namespace sarek::backends::interpreter {

absl::StatusOr<std::unique_ptr<Device>> open_device();

}  // namespace sarek::backends::interpreter
