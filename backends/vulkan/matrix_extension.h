// VK_KHR_cooperative_matrix, which is newer than Debian's headers.
#pragma once

#include <array>
#include <vector>

#include "backends/vulkan/api.h"
#include "backends/vulkan/tiles.h"

namespace sarek::backends::vulkan {

// The second makes subgroups full.
inline constexpr std::array kMatrixExtensions = {"VK_KHR_cooperative_matrix",
                                                 VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};

struct MatrixFeatures {
  VkStructureType type = static_cast<VkStructureType>(1000506000);
  void* next = nullptr;
  VkBool32 matrices = VK_FALSE;
  VkBool32 robust_access = VK_FALSE;
};

// Empty if the device lacks the extensions, or a feature that their use needs.
std::vector<Tile> offered_tiles(const Api& api, VkInstance instance, VkPhysicalDevice physical);

}  // namespace sarek::backends::vulkan
