#pragma once

#include <string>

#include "backends/target.h"

namespace sarek::backends::vulkan {

// What the emitter must know of a device. The defaults are those of one that lacks nothing.
struct Traits {
  bool has_float64 = true;
  bool keeps_denormals = true;
};

// A compute shader with the interface of shader_interface.h.
absl::StatusOr<std::string> emit(const ir::Kernel& kernel, const CompileOptions& options,
                                 const Traits& traits = {});

}  // namespace sarek::backends::vulkan
