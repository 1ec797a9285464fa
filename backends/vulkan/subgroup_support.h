// Whether a device promises all that warps on its subgroups need:
//   - a size that is a multiple of 32, and full subgroups (VK_EXT_subgroup_size_control);
//   - ballots and shuffles in compute shaders;
//   - that a subgroup comes together again after a branch, also while the rest of its group is
//     elsewhere (VK_KHR_shader_subgroup_uniform_control_flow or
//     VK_KHR_shader_maximal_reconvergence).
#pragma once

#include "backends/vulkan/api.h"
#include "backends/vulkan/glsl_subgroups.h"

namespace sarek::backends::vulkan {

struct SubgroupSupport {
  source::Subgroups subgroups = {};  // Of size 0 if a promise is missing.
  bool requires_size = false;        // A pipeline asks for that size. Otherwise it is the default.
  Reconvergence reconvergence = Reconvergence::kOfSubgroups;
};

// Both extensions have one feature, in structs of one layout. Debian's headers lack the second.
struct ReconvergenceExtension {
  explicit ReconvergenceExtension(Reconvergence which);

  const char* name;
  VkPhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR features;  // Switched on.
};

SubgroupSupport offered_subgroups(const Api& api, VkPhysicalDevice physical);

}  // namespace sarek::backends::vulkan
