// OpenCL 1.2 and later, through the ICD loader.
#pragma once

#include "backends/registry.h"

namespace sarek::backends::opencl {

// Indices run over all platforms, GPUs first.
Opened open_device(int index);
Opened adopt_device(const NativeContext& native);

}  // namespace sarek::backends::opencl
