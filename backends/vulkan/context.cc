#include "backends/vulkan/context.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/registry.h"
#include "backends/vulkan/matrix_extension.h"
#include "backends/vulkan/shader_interface.h"

namespace sarek::backends::vulkan {

absl::StatusOr<std::unique_ptr<Context>> Context::open(int index) {
  const absl::StatusOr<const Api*> api = Api::load();
  SAREK_TRY(api.status());
  std::unique_ptr<Context> context(new Context(**api));
  const absl::StatusOr<VkPhysicalDevice> physical = context->find_device(index);
  SAREK_TRY(physical.status());
  SAREK_TRY(context->examine(*physical));
  SAREK_TRY(context->create_device(*physical));
  return context;
}

Context::~Context() {
  pipeline_layout.reset();
  timeline_.reset();
  if (device != VK_NULL_HANDLE) api.destroy_device.raw(device, nullptr);
  if (instance_ != VK_NULL_HANDLE) api.destroy_instance.raw(instance_, nullptr);
}

absl::StatusOr<VkPhysicalDevice> Context::find_device(int index) {
  auto application = make<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Sarek";
  application.apiVersion = VK_API_VERSION_1_2;
  auto info = make<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  // The loader hides drivers that are layered on another API, such as MoltenVK, unless it is asked.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (has_extension(portability, api.get_instance_extensions)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance instance = VK_NULL_HANDLE;
  uint32_t count = 0;
  absl::Status status = api.create_instance(&info, nullptr, &instance);
  if (status.ok()) status = api.enumerate_devices(instance_ = instance, &count, nullptr);
  std::vector<VkPhysicalDevice> devices(count);
  if (status.ok() && count != 0) status = api.enumerate_devices(instance_, &count, devices.data());
  if (!status.ok())
    return absl::UnavailableError(absl::StrCat("no driver has a device (", status.message(), ")"));
  SAREK_TRY(check_index(index, devices.size()));

  std::multimap<int, VkPhysicalDevice> ranked;
  for (VkPhysicalDevice physical : devices) {
    VkPhysicalDeviceProperties properties = {};
    api.get_basic_properties.raw(physical, &properties);
    const VkPhysicalDeviceType type = properties.deviceType;
    ranked.emplace(type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
                   : type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                                : 1,
                   physical);
  }
  return std::next(ranked.begin(), index)->second;
}

absl::Status Context::examine(VkPhysicalDevice physical) {
  api.get_basic_properties.raw(physical, &hardware.properties);
  const auto lacks = [&](const char* what) {
    return absl::UnimplementedError(absl::StrCat(hardware.properties.deviceName, " lacks ", what));
  };
  if (hardware.properties.apiVersion < VK_API_VERSION_1_2) return lacks("Vulkan 1.2");

  hardware.properties_12 = make<VkPhysicalDeviceVulkan12Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
  hardware.properties_11 = make<VkPhysicalDeviceVulkan11Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, &hardware.properties_12);
  auto properties = make<VkPhysicalDeviceProperties2>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &hardware.properties_11);
  auto buffers = make<VkPhysicalDeviceMaintenance4Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES, &hardware.properties_11);
  if (hardware.properties.apiVersion >= VK_API_VERSION_1_3 ||
      has_extension(VK_KHR_MAINTENANCE_4_EXTENSION_NAME, api.get_extensions, physical))
    properties.pNext = &buffers;
  api.get_properties.raw(physical, &properties);
  hardware.max_buffer_bytes = hardware.properties_11.maxMemoryAllocationSize;
  if (buffers.maxBufferSize != 0)
    hardware.max_buffer_bytes = std::min(hardware.max_buffer_bytes, buffers.maxBufferSize);
  api.get_memory_properties.raw(physical, &hardware.memory);

  hardware.features_12 =
      make<VkPhysicalDeviceVulkan12Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  hardware.features_11 = make<VkPhysicalDeviceVulkan11Features>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &hardware.features_12);
  auto all_12 = hardware.features_12;
  auto all_11 = hardware.features_11;
  all_11.pNext = &all_12;
  auto all = make<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &all_11);
  auto products = make<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES);
  if (has_extension(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, api.get_extensions, physical))
    all_12.pNext = &products;
  api.get_features.raw(physical, &all);
  hardware.has_dot_product = products.shaderIntegerDotProduct != VK_FALSE;
  if (all_12.bufferDeviceAddress == VK_FALSE) return lacks("bufferDeviceAddress");
  if (all.features.shaderInt64 == VK_FALSE) return lacks("shaderInt64, which addresses need");
  hardware.features.shaderInt64 = VK_TRUE;
  hardware.features.shaderFloat64 = all.features.shaderFloat64;
  hardware.features_11.storageBuffer16BitAccess = all_11.storageBuffer16BitAccess;
  hardware.features_12.storageBuffer8BitAccess = all_12.storageBuffer8BitAccess;
  hardware.features_12.shaderBufferInt64Atomics = all_12.shaderBufferInt64Atomics;
  hardware.features_12.shaderSharedInt64Atomics = all_12.shaderSharedInt64Atomics;
  hardware.features_12.shaderFloat16 = all_12.shaderFloat16;
  hardware.features_12.bufferDeviceAddress = VK_TRUE;
  hardware.features_12.timelineSemaphore = VK_TRUE;  // Vulkan 1.2 requires it.
  hardware.warps = offered_subgroups(api, physical);
  hardware.tiles = offered_tiles(api, instance_, physical);
  if (!hardware.tiles.empty()) {
    hardware.features_12.vulkanMemoryModel = VK_TRUE;
    hardware.features_12.vulkanMemoryModelDeviceScope = all_12.vulkanMemoryModelDeviceScope;
    hardware.features_12.shaderInt8 = all_12.shaderInt8;
  }

  uint32_t count = 0;
  api.get_queue_families.raw(physical, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api.get_queue_families.raw(physical, &count, families.data());
  const auto family = std::ranges::find_if(families, [](const VkQueueFamilyProperties& candidate) {
    return (candidate.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end()) return lacks("a compute queue");
  hardware.queue_family = family - families.begin();
  hardware.timestamp_bits = family->timestampValidBits;
  return absl::OkStatus();
}

absl::Status Context::create_device(VkPhysicalDevice physical) {
  const float priority = 1;
  auto queue = make<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = hardware.queue_family;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto info = make<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  info.pEnabledFeatures = &hardware.features;
  MatrixFeatures matrices = {.matrices = VK_TRUE};
  ReconvergenceExtension flow(hardware.warps.reconvergence);
  auto subgroups = make<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  subgroups.computeFullSubgroups = VK_TRUE;
  subgroups.subgroupSizeControl = hardware.warps.requires_size ? VK_TRUE : VK_FALSE;
  std::vector<const char*> extensions;
  void* chain = &hardware.features_11;
  const auto enable = [&](const char* extension, void* features, void*& next) {
    extensions.push_back(extension);
    next = std::exchange(chain, features);
  };
  const bool has_warps = hardware.warps.subgroups.size != 0;
  if (!hardware.tiles.empty()) enable(kMatrixExtensions.front(), &matrices, matrices.next);
  if (has_warps) enable(flow.name, &flow.features, flow.features.pNext);
  if (has_warps || !hardware.tiles.empty())
    enable(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, &subgroups, subgroups.pNext);
  auto products = make<VkPhysicalDeviceShaderIntegerDotProductFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES);
  products.shaderIntegerDotProduct = VK_TRUE;
  if (hardware.has_dot_product)
    enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, &products, products.pNext);
  info.pNext = chain;
  // A device that offers it must be given it. Nothing that it leaves out concerns compute shaders.
  if (const char* subset = "VK_KHR_portability_subset";
      has_extension(subset, api.get_extensions, physical))
    extensions.push_back(subset);
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();
  VkDevice made = VK_NULL_HANDLE;
  SAREK_TRY(api.create_device(physical, &info, nullptr, &made));
  device = made;
  {
    const MutexLock lock(mutex_);
    api.get_queue.raw(device, hardware.queue_family, 0, &queue_);
  }

  auto kind = make<VkSemaphoreTypeCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  kind.semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE;
  const auto semaphore =
      make<VkSemaphoreCreateInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind);
  SAREK_TRY(
      timeline_.emplace(device, api.destroy_semaphore).create(api.create_semaphore, &semaphore));

  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushConstantBytes};
  auto layout = make<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  layout.pushConstantRangeCount = 1;
  layout.pPushConstantRanges = &range;
  return pipeline_layout.emplace(device, api.destroy_pipeline_layout)
      .create(api.create_pipeline_layout, &layout);
}

absl::StatusOr<uint64_t> Context::submit(VkCommandBuffer commands) const {
  const MutexLock lock(mutex_);
  const uint64_t number = submissions_ + 1;
  VkSemaphore timeline = timeline_->get();
  auto values =
      make<VkTimelineSemaphoreSubmitInfo>(VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
  values.signalSemaphoreValueCount = 1;
  values.pSignalSemaphoreValues = &number;
  auto info = make<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO, &values);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &commands;
  info.signalSemaphoreCount = 1;
  info.pSignalSemaphores = &timeline;
  SAREK_TRY(api.queue_submit(queue_, 1U, &info, VK_NULL_HANDLE));
  return submissions_ = number;
}

bool Context::is_done(uint64_t submission) const {
  uint64_t reached = 0;
  return !api.get_semaphore_value(device, timeline_->get(), &reached).ok() || reached >= submission;
}

absl::Status Context::wait(uint64_t submission) const {
  VkSemaphore timeline = timeline_->get();
  auto info = make<VkSemaphoreWaitInfo>(VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO);
  info.semaphoreCount = 1;
  info.pSemaphores = &timeline;
  info.pValues = &submission;
  return api.wait_semaphores(device, &info, UINT64_MAX);
}

}  // namespace sarek::backends::vulkan
