#include "backends/vulkan/subgroup_support.h"

#include <algorithm>

namespace sarek::backends::vulkan {

ReconvergenceExtension::ReconvergenceExtension(Reconvergence which)
    : name(VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME),
      features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR,
               nullptr, VK_TRUE} {
  if (which == Reconvergence::kOfSubgroups) return;
  name = "VK_KHR_shader_maximal_reconvergence";
  features.sType = static_cast<VkStructureType>(1000434000);
}

SubgroupSupport offered_subgroups(const Api& api, VkPhysicalDevice physical) {
  const auto has = [&](const char* name) {
    return has_extension(name, api.get_extensions, physical);
  };
  const Reconvergence reconvergence =
      has(VK_KHR_SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_EXTENSION_NAME) ? Reconvergence::kOfSubgroups
                                                                      : Reconvergence::kMaximal;
  auto [extension, flow] = ReconvergenceExtension(reconvergence);
  if (!has(extension) || !has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) return {};
  auto control = make<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, &flow);
  auto features =
      make<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &control);
  api.get_features.raw(physical, &features);
  auto sizes = make<VkPhysicalDeviceSubgroupSizeControlProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  auto core = make<VkPhysicalDeviceVulkan11Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &sizes);
  auto all =
      make<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &core);
  api.get_properties.raw(physical, &all);

  constexpr VkSubgroupFeatureFlags kOperations = VK_SUBGROUP_FEATURE_BASIC_BIT |
                                                 VK_SUBGROUP_FEATURE_BALLOT_BIT |
                                                 VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if ((flow.shaderSubgroupUniformControlFlow & control.computeFullSubgroups) == VK_FALSE ||
      (core.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0 ||
      (core.subgroupSupportedOperations & kOperations) != kOperations)
    return {};
  const VkPhysicalDeviceLimits& limits = all.properties.limits;
  const uint32_t longest =
      std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  // Sizes are powers of two.
  const uint32_t least = std::max<uint32_t>(sizes.minSubgroupSize, ir::kWarpSize);
  if (control.subgroupSizeControl != VK_FALSE && least <= sizes.maxSubgroupSize &&
      (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
    const uint32_t most = std::min(longest / least, sizes.maxComputeWorkgroupSubgroups);
    return {{least, most * least}, true, reconvergence};
  }
  if (core.subgroupSize < ir::kWarpSize) return {};
  return {{core.subgroupSize, longest}, false, reconvergence};
}

}  // namespace sarek::backends::vulkan
