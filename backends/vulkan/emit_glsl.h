#pragma once

#include <string>

#include "backends/target.h"
#include "backends/vulkan/tiles.h"

namespace sarek::backends::vulkan {

// What the emitter must know of a device. By default it lacks nothing but matrices.
struct Traits {
  bool has_float64 = true;
  bool keeps_denormals = true;
  bool loads_without_lanes = false;  // From a uniform address, in a branch that no lane takes.
  std::span<const Tile> tiles = {};  // Without any, shuffles multiply matrices.
};

// A compute shader with the interface of shader_interface.h.
absl::StatusOr<std::string> emit(const ir::Kernel& kernel, const CompileOptions& options,
                                 const Traits& traits = {});

}  // namespace sarek::backends::vulkan
