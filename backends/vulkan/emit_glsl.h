#pragma once

#include <string>

#include "backends/target.h"
#include "backends/vulkan/glsl_subgroups.h"
#include "backends/vulkan/tiles.h"

namespace sarek::backends::vulkan {

// What the emitter must know of a device. By default it lacks nothing but matrices and sub-groups.
struct Traits {
  bool has_float64 = true;
  bool keeps_denormals = true;
  bool is_llvmpipe = false;          // See source::Style.
  bool loads_without_lanes = false;  // From a uniform address, in a branch that no lane takes.
  std::span<const Tile> tiles = {};  // Without any, shuffles multiply matrices.
  source::Subgroups subgroups = {};
  Reconvergence reconvergence = Reconvergence::kOfSubgroups;
  bool has_exact_halves = true;  // Their arithmetic, with all the float controls.
  bool has_dot_product = true;
};

// A compute shader with the interface of shader_interface.h.
struct Shader {
  std::string text;
  uint64_t static_shared_bytes;  // With all that lowering has added, and with padding.
};

absl::StatusOr<Shader> emit_shader(const ir::Kernel& kernel, const CompileOptions& options,
                                   const Traits& traits);
// Its text, for the default traits.
absl::StatusOr<std::string> emit(const ir::Kernel& kernel, const CompileOptions& options);

}  // namespace sarek::backends::vulkan
