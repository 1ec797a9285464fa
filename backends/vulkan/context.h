#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "backends/vulkan/api.h"
#include "backends/vulkan/subgroup_support.h"
#include "backends/vulkan/tiles.h"
#include "ir/support/mutex.h"

namespace sarek::backends::vulkan {

// What a physical device is and has.
struct Hardware {
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceVulkan11Properties properties_11;
  VkPhysicalDeviceVulkan12Properties properties_12;
  VkPhysicalDeviceMemoryProperties memory;
  uint64_t max_buffer_bytes;  // Of one that has an allocation to itself.
  // Only those that Sarek can use, all of which are enabled.
  VkPhysicalDeviceFeatures features;
  VkPhysicalDeviceVulkan11Features features_11;
  VkPhysicalDeviceVulkan12Features features_12;
  bool has_dot_product;
  std::vector<Tile> tiles;
  SubgroupSupport warps;
  uint32_t queue_family;
  uint32_t timestamp_bits;
};

// An instance and a device with one queue, which all streams share. One timeline semaphore counts
// the submissions. Thread-safe.
class Context {
 public:
  static absl::StatusOr<std::unique_ptr<Context>> open(int index);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // Returns the submission's number.
  absl::StatusOr<uint64_t> submit(VkCommandBuffer commands) const;
  // A lost device has nothing left to do.
  bool is_done(uint64_t submission) const;
  absl::Status wait(uint64_t submission) const;

  const Api& api;
  Hardware hardware = {};
  VkDevice device = VK_NULL_HANDLE;
  std::optional<Owned<VkPipelineLayout>> pipeline_layout;  // For every shader.
  mutable std::atomic<uint32_t> allocations = 0;           // Of memory, that are alive.

 private:
  explicit Context(const Api& loaded) : api(loaded) {}

  absl::StatusOr<VkPhysicalDevice> find_device(int index);
  absl::Status examine(VkPhysicalDevice physical);
  absl::Status create_device(VkPhysicalDevice physical);

  VkInstance instance_ = VK_NULL_HANDLE;
  std::optional<Owned<VkSemaphore>> timeline_;
  mutable Mutex mutex_;
  VkQueue queue_ ABSL_GUARDED_BY(mutex_) = VK_NULL_HANDLE;
  mutable uint64_t submissions_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace sarek::backends::vulkan
