// What the double of HIP loads: a library that the host's compiler has built, from hiprtc's double.
#pragma once

#include "tests/doubles/gpu_code.h"

namespace sarek::doubles {

// The image is "ARCHITECTURE SIZE BYTES".
ModuleCode load_hip_image(const void* image);

}  // namespace sarek::doubles
