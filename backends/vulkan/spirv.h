#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace sarek::backends::vulkan {

// What a device can be told about floats of one width.
struct FloatControls {
  bool keeps_denormals = true;
  bool keeps_signed_zero_infinity_and_nan = true;
  bool rounds_to_even = true;
};

// Halves are used only where they can have all of that.
struct FloatRules {
  FloatControls of_f32;
  FloatControls of_f64;
  bool body_may_contract = false;
};

// Compiles with glslang, for Vulkan 1.2.
absl::StatusOr<std::vector<uint32_t>> compile_to_spirv(const std::string& glsl,
                                                       const FloatRules& rules);

std::string compiler_version();

}  // namespace sarek::backends::vulkan
