// Vulkan's entries. The loader exports all of the core's.
#pragma once

#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "backends/driver/library.h"

namespace sarek::backends::vulkan {

struct Api {
  static absl::StatusOr<const Api*> load();
  static absl::Status explain(const std::string& call, int result);

  driver::Library library;
  SAREK_ENTRY(get_instance_extensions, vkEnumerateInstanceExtensionProperties);
  SAREK_ENTRY(create_instance, vkCreateInstance);
  SAREK_ENTRY(destroy_instance, vkDestroyInstance);
  SAREK_ENTRY(get_entry, vkGetInstanceProcAddr);
  SAREK_ENTRY(get_extensions, vkEnumerateDeviceExtensionProperties);
  SAREK_ENTRY(enumerate_devices, vkEnumeratePhysicalDevices);
  SAREK_ENTRY(get_basic_properties, vkGetPhysicalDeviceProperties);
  SAREK_ENTRY(get_properties, vkGetPhysicalDeviceProperties2);
  SAREK_ENTRY(get_features, vkGetPhysicalDeviceFeatures2);
  SAREK_ENTRY(get_memory_properties, vkGetPhysicalDeviceMemoryProperties);
  SAREK_ENTRY(get_queue_families, vkGetPhysicalDeviceQueueFamilyProperties);
  SAREK_ENTRY(create_device, vkCreateDevice);
  SAREK_ENTRY(destroy_device, vkDestroyDevice);
  SAREK_ENTRY(get_queue, vkGetDeviceQueue);
  SAREK_ENTRY(queue_submit, vkQueueSubmit);
  SAREK_ENTRY(create_semaphore, vkCreateSemaphore);
  SAREK_ENTRY(destroy_semaphore, vkDestroySemaphore);
  SAREK_ENTRY(wait_semaphores, vkWaitSemaphores);
  SAREK_ENTRY(get_semaphore_value, vkGetSemaphoreCounterValue);
  SAREK_ENTRY(create_buffer, vkCreateBuffer);
  SAREK_ENTRY(destroy_buffer, vkDestroyBuffer);
  SAREK_ENTRY(get_buffer_requirements, vkGetBufferMemoryRequirements);
  SAREK_ENTRY(get_buffer_address, vkGetBufferDeviceAddress);
  SAREK_ENTRY(allocate_memory, vkAllocateMemory);
  SAREK_ENTRY(free_memory, vkFreeMemory);
  SAREK_ENTRY(bind_buffer_memory, vkBindBufferMemory);
  SAREK_ENTRY(map_memory, vkMapMemory);
  SAREK_ENTRY(create_shader_module, vkCreateShaderModule);
  SAREK_ENTRY(destroy_shader_module, vkDestroyShaderModule);
  SAREK_ENTRY(create_pipeline_layout, vkCreatePipelineLayout);
  SAREK_ENTRY(destroy_pipeline_layout, vkDestroyPipelineLayout);
  SAREK_ENTRY(create_pipelines, vkCreateComputePipelines);
  SAREK_ENTRY(destroy_pipeline, vkDestroyPipeline);
  SAREK_ENTRY(create_query_pool, vkCreateQueryPool);
  SAREK_ENTRY(destroy_query_pool, vkDestroyQueryPool);
  SAREK_ENTRY(get_query_results, vkGetQueryPoolResults);
  SAREK_ENTRY(create_command_pool, vkCreateCommandPool);
  SAREK_ENTRY(destroy_command_pool, vkDestroyCommandPool);
  SAREK_ENTRY(allocate_commands, vkAllocateCommandBuffers);
  SAREK_ENTRY(begin_commands, vkBeginCommandBuffer);
  SAREK_ENTRY(end_commands, vkEndCommandBuffer);
  SAREK_ENTRY(cmd_barrier, vkCmdPipelineBarrier);
  SAREK_ENTRY(cmd_bind_pipeline, vkCmdBindPipeline);
  SAREK_ENTRY(cmd_push_constants, vkCmdPushConstants);
  SAREK_ENTRY(cmd_dispatch, vkCmdDispatch);
  SAREK_ENTRY(cmd_execute, vkCmdExecuteCommands);
  SAREK_ENTRY(cmd_copy_buffer, vkCmdCopyBuffer);
  SAREK_ENTRY(cmd_fill_buffer, vkCmdFillBuffer);
  SAREK_ENTRY(cmd_reset_queries, vkCmdResetQueryPool);
  SAREK_ENTRY(cmd_write_timestamp, vkCmdWriteTimestamp);
};

// One of Vulkan's structs: all zeros, but for its type and the next in its chain.
template <typename Struct>
Struct make(VkStructureType type, void* next = nullptr) {
  Struct result = {};
  result.sType = type;
  result.pNext = next;
  return result;
}

// `list` is a vkEnumerate...ExtensionProperties, and `owner` the device if it takes one.
template <typename List, typename... Owner>
bool has_extension(std::string_view name, const List& list, Owner... owner) {
  uint32_t count = 0;
  list.raw(owner..., nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> extensions(count);
  list.raw(owner..., nullptr, &count, extensions.data());
  return std::ranges::count(extensions, name, &VkExtensionProperties::extensionName) != 0;
}

// Owns an object of a device.
template <typename Handle>
class Owned {
 public:
  using Destroy = void(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned(VkDevice device, const driver::Entry<Destroy>& destroy)
      : device_(device), destroy_(destroy.raw) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, nullptr);
  }

  // `function` is a vkCreate... or vkAllocate..., which leaves its output undefined if it fails.
  template <typename Function, typename... Arguments>
  absl::Status create(const Function& function, Arguments... arguments) {
    Handle made = VK_NULL_HANDLE;
    SAREK_TRY(function(device_, arguments..., nullptr, &made));
    handle_ = made;
    return absl::OkStatus();
  }

  Handle get() const { return handle_; }

 private:
  VkDevice device_;
  Destroy* destroy_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace sarek::backends::vulkan
