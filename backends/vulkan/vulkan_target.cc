#include "backends/vulkan/vulkan_target.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "backends/vulkan/emit_glsl.h"
#include "backends/vulkan/shader_interface.h"

namespace sarek::backends::vulkan {
namespace {

// Where the two widths cannot be set apart, both get what both can have.
FloatRules float_rules(const VkPhysicalDeviceVulkan12Properties& has) {
  const auto both = [](VkShaderFloatControlsIndependence independence, VkBool32 narrow,
                       VkBool32 wide) {
    if (independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE)
      return std::pair(narrow != VK_FALSE, wide != VK_FALSE);
    return std::pair((narrow & wide) != VK_FALSE, (narrow & wide) != VK_FALSE);
  };
  const auto denormals = both(has.denormBehaviorIndependence, has.shaderDenormPreserveFloat32,
                              has.shaderDenormPreserveFloat64);
  const auto rounding = both(has.roundingModeIndependence, has.shaderRoundingModeRTEFloat32,
                             has.shaderRoundingModeRTEFloat64);
  return {
      {denormals.first, has.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE, rounding.first},
      {denormals.second, has.shaderSignedZeroInfNanPreserveFloat64 != VK_FALSE, rounding.second}};
}

// Their controls may have to be those of the other widths.
bool has_exact_halves(const Hardware& hardware, const FloatRules& rules) {
  const VkPhysicalDeviceVulkan12Properties& has = hardware.properties_12;
  const auto allows = [&](VkShaderFloatControlsIndependence independence,
                          bool FloatControls::* control) {
    if (independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) return true;
    return rules.of_f64.*control &&
           (independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE || rules.of_f32.*control);
  };
  return (hardware.features_12.shaderFloat16 & has.shaderDenormPreserveFloat16 &
          has.shaderRoundingModeRTEFloat16 & has.shaderSignedZeroInfNanPreserveFloat16) !=
             VK_FALSE &&
         allows(has.denormBehaviorIndependence, &FloatControls::keeps_denormals) &&
         allows(has.roundingModeIndependence, &FloatControls::rounds_to_even);
}

}  // namespace

VulkanTarget::VulkanTarget(const Hardware& hardware)
    : rules_(float_rules(hardware.properties_12)),
      has_float64_(hardware.features.shaderFloat64 != VK_FALSE),
      has_exact_halves_(has_exact_halves(hardware, rules_)),
      has_dot_product_(hardware.has_dot_product),
      is_llvmpipe_(hardware.properties_12.driverID == VK_DRIVER_ID_MESA_LLVMPIPE),
      // A probe would crash. Debian's lavapipe, which is sound, gives its version as 1.
      loads_without_lanes_(is_llvmpipe_ && hardware.properties.driverVersion > 1),
      tiles_(hardware.tiles),
      warps_(hardware.warps) {
  const VkPhysicalDeviceProperties& device = hardware.properties;
  const uint32_t* threads = device.limits.maxComputeWorkGroupSize;
  info_ = {.backend = "vulkan",
           .description = absl::StrCat(device.deviceName, ", ", hardware.properties_12.driverName,
                                       " ", hardware.properties_12.driverInfo),
           .limits = {.group_threads = device.limits.maxComputeWorkGroupInvocations,
                      .threads = {threads[0], threads[1], threads[2]},
                      .groups = {0xffffffff, 0xffffffff, 0xffffffff},  // In several dispatches.
                      .shared_bytes = device.limits.maxComputeSharedMemorySize,
                      .private_bytes = 64 << 10,
                      .parameter_bytes = 4096},
           .is_gpu = device.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU,
           .has_driver = true,
           .contracts_in_driver_mode = true,
           .emulates_warps = true,
           .has_subgroups = warps_.subgroups.size != 0,
           .lacks_lockstep = true,
           .divides_exactly = is_llvmpipe_};
  for (const VkMemoryHeap& heap :
       std::span(hardware.memory.memoryHeaps, hardware.memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      info_.memory_bytes = std::max(info_.memory_bytes, heap.size);
  }
  if (info_.has_subgroups)
    absl::StrAppend(&info_.description, ", sub-groups of ", warps_.subgroups.size);
  for (const ir::MatrixConfiguration& wanted : ir::all_matrix_configurations()) {
    if (tile_for(wanted, tiles_) != nullptr) info_.matrices.push_back(wanted);
  }
  const absl::string_view build(reinterpret_cast<const char*>(device.pipelineCacheUUID),
                                VK_UUID_SIZE);
  info_.fingerprint = absl::StrCat(info_.description, " ", device.vendorID, " ", device.deviceID,
                                   " ", device.driverVersion, " ", absl::BytesToHexString(build),
                                   " ", compiler_version());

  const auto need = [&](Capability capability, VkBool32 has, const char* feature) {
    if (has == VK_FALSE) info_.missing_features.push_back({capability, feature});
  };
  need(Capability::kFloat64, hardware.features.shaderFloat64, "shaderFloat64");
  need(Capability::kFloat16, hardware.features_11.storageBuffer16BitAccess,
       "storageBuffer16BitAccess");
  need(Capability::kShortAccess, hardware.features_11.storageBuffer16BitAccess,
       "storageBuffer16BitAccess");
  need(Capability::kByteAccess, hardware.features_12.storageBuffer8BitAccess,
       "storageBuffer8BitAccess");
  need(Capability::kInt64Atomics, hardware.features_12.shaderBufferInt64Atomics,
       "shaderBufferInt64Atomics");
  need(Capability::kInt64Atomics, hardware.features_12.shaderSharedInt64Atomics,
       "shaderSharedInt64Atomics");
}

absl::Status VulkanTarget::admit(const ir::Kernel& kernel, const ir::Features& features) const {
  return info_.is_gpu ? absl::OkStatus() : refuse_waiting_loop(kernel, features, info_);
}

// Where views do not overlap, fewer accesses need to be coherent.
Variant VulkanTarget::variant_for(const ir::Geometry& /*geometry*/, LaunchFacts facts) const {
  return {.facts = {.apart_views = facts.apart_views, .aligned_views = facts.aligned_views}};
}

absl::StatusOr<Binary> VulkanTarget::compile(const ir::Kernel& kernel,
                                             const CompileOptions& options) const {
  const bool keeps_denormals =
      rules_.of_f32.keeps_denormals && (!has_float64_ || rules_.of_f64.keeps_denormals);
  const absl::StatusOr<Shader> glsl =
      emit_shader(kernel, options,
                  {has_float64_, keeps_denormals, is_llvmpipe_, loads_without_lanes_, tiles_,
                   warps_.subgroups, warps_.reconvergence, has_exact_halves_, has_dot_product_});
  SAREK_TRY(glsl.status());
  const auto words =
      compile_to_spirv(glsl->text, {rules_.of_f32, rules_.of_f64, options.may_contract});
  SAREK_TRY(words.status());
  const BinaryTrailer trailer = {
      static_cast<uint32_t>(glsl->static_shared_bytes), options.defects.cuts_loops,
      source::row_of_subgroups(kernel, options.variant, warps_.subgroups)};
  return Binary(reinterpret_cast<const char*>(words->data()), words->size() * sizeof(uint32_t)) +
         Binary(reinterpret_cast<const char*>(&trailer), sizeof(trailer));
}

}  // namespace sarek::backends::vulkan
