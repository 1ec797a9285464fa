// Warps on Vulkan's subgroups, in GLSL. A subgroup is one warp, or several.
#pragma once

#include "backends/source/subgroups.h"

namespace sarek::backends::vulkan {

// Core Vulkan brings a subgroup together after a branch only if its whole group went in together.
// Either of two extensions promises more.
enum class Reconvergence : uint8_t { kOfSubgroups, kMaximal };

// They must follow all other directives. The execution modes go by their numbers, since glslang 12
// knows only the first by name.
inline std::string subgroup_directives(Reconvergence reconvergence) {
  return absl::StrCat(
      "#extension GL_KHR_shader_subgroup_ballot : require\n"
      "#extension GL_KHR_shader_subgroup_shuffle : require\n"
      "#extension GL_EXT_spirv_intrinsics : require\n"
      "spirv_execution_mode(extensions = [",
      reconvergence == Reconvergence::kMaximal
          ? R"("SPV_KHR_maximal_reconvergence"], 6023)"
          : R"("SPV_KHR_subgroup_uniform_control_flow"], 4421)",
      ");\n");
}

inline constexpr source::SubgroupSpelling kGlslSubgroups = {
    .helpers = nullptr,
    .thread = "(gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID)",
    .sync = "subgroupMemoryBarrier(); subgroupBarrier()",
    .shuffle = "subgroupShuffle($0, (gl_SubgroupInvocationID & (gl_SubgroupSize - 32u)) | $1)",
    .ballot = "subgroupBallot($0)[(gl_SubgroupInvocationID & (gl_SubgroupSize - 32u)) >> 5]",
    .any = "subgroupBallotBitCount(subgroupBallot($0))"};

}  // namespace sarek::backends::vulkan
