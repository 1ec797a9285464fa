#include "backends/vulkan/matrix_extension.h"

#include <algorithm>
#include <optional>
#include <string_view>

namespace sarek::backends::vulkan {
namespace {

// The older extension, which the headers have, numbers types and scopes alike.
struct MatrixProperties {
  VkStructureType type = static_cast<VkStructureType>(1000506001);
  void* next = nullptr;
  uint32_t m = 0, n = 0, k = 0;
  VkComponentTypeNV a = {}, b = {}, c = {}, result = {};
  VkBool32 saturates = VK_FALSE;
  VkScopeNV scope = {};
};

bool has_matrix_extensions(const Api& api, VkPhysicalDevice physical) {
  return std::ranges::all_of(kMatrixExtensions, [&](std::string_view name) {
    return has_extension(name, api.get_extensions, physical);
  });
}

std::optional<ir::Component> component_of(VkComponentTypeNV type,
                                          const VkPhysicalDeviceVulkan12Features& features) {
  if (type == VK_COMPONENT_TYPE_FLOAT32_NV) return ir::Component::kFloat;
  if (type == VK_COMPONENT_TYPE_SINT32_NV || type == VK_COMPONENT_TYPE_UINT32_NV)
    return ir::Component::kInt;
  if (type == VK_COMPONENT_TYPE_FLOAT16_NV && features.shaderFloat16 != VK_FALSE)
    return ir::Component::kHalf;
  if (features.shaderInt8 == VK_FALSE) return std::nullopt;
  if (type == VK_COMPONENT_TYPE_SINT8_NV) return ir::Component::kSignedByte;
  if (type == VK_COMPONENT_TYPE_UINT8_NV) return ir::Component::kByte;
  return std::nullopt;
}

}  // namespace

std::vector<Tile> offered_tiles(const Api& api, VkInstance instance, VkPhysicalDevice physical) {
  if (!has_matrix_extensions(api, physical)) return {};
  MatrixFeatures own;
  auto subgroups = make<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES, &own);
  auto core = make<VkPhysicalDeviceVulkan12Features>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &subgroups);
  auto all = make<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &core);
  api.get_features.raw(physical, &all);
  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, MatrixProperties*)>(
      api.get_entry.raw(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  uint32_t count = 0;
  if ((own.matrices & subgroups.computeFullSubgroups & core.vulkanMemoryModel) == VK_FALSE ||
      list == nullptr || list(physical, &count, nullptr) != VK_SUCCESS)
    return {};
  std::vector<MatrixProperties> offers(count);
  if (list(physical, &count, offers.data()) != VK_SUCCESS) return {};

  std::vector<Tile> tiles;
  for (const MatrixProperties& offer : offers) {
    const std::optional<ir::Component> factors = component_of(offer.a, core);
    const std::optional<ir::Component> addend = component_of(offer.c, core);
    const std::optional<ir::Component> result = component_of(offer.result, core);
    const bool has_unsigned_sums = offer.c == VK_COMPONENT_TYPE_UINT32_NV;
    if (!factors || !addend || !result || offer.a != offer.b ||
        (addend == result && offer.c != offer.result) || offer.scope != VK_SCOPE_SUBGROUP_NV ||
        std::max({offer.m, offer.n, offer.k}) > 32)
      continue;
    const ir::MatrixShape shape = {static_cast<uint8_t>(offer.m), static_cast<uint8_t>(offer.n),
                                   static_cast<uint8_t>(offer.k)};
    tiles.push_back(
        {{shape, *factors, *addend, *result, offer.saturates != VK_FALSE}, has_unsigned_sums});
  }
  return tiles;
}

}  // namespace sarek::backends::vulkan
