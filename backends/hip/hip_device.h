// AMD GPUs, through hiprtc and HIP's module API.
#pragma once

#include "backends/registry.h"

namespace sarek::backends::hip {

Opened open_device(int index);
// HIP has no contexts, so only the device's number counts.
Opened adopt_device(const NativeContext& context);

}  // namespace sarek::backends::hip
