#include "backends/vulkan/vulkan_code.h"

#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "ir/fold.h"

namespace sarek::backends::vulkan {

VulkanCode::VulkanCode(const Context& context, const ir::Kernel& kernel, BinaryTrailer trailer)
    : name(kernel.name),
      layout(kernel),
      reports_cut_loops(trailer.reports_cut_loops != 0),
      context_(context),
      given_(kernel),
      has_dynamic_memory_(std::ranges::any_of(kernel.arrays, &ir::Array::is_dynamic)),
      multiplies_(ir::contains<ir::MatrixMultiply>(kernel.body)),
      row_of_subgroups_(trailer.row_of_subgroups),
      static_shared_bytes_(trailer.static_shared_bytes),
      module_(context.device, context.api.destroy_shader_module) {
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id)
    types_.push_back(kernel.variables[id].type);
}

absl::StatusOr<std::unique_ptr<Code>> VulkanCode::load(const Context& context, const Binary& binary,
                                                       const ir::Kernel& kernel) {
  BinaryTrailer trailer = {};
  if (binary.size() <= sizeof(trailer)) return absl::DataLossError("the binary is too short");
  std::vector<uint32_t> words((binary.size() - sizeof(trailer)) / sizeof(uint32_t));
  std::memcpy(&trailer, &binary[binary.size() - sizeof(trailer)], sizeof(trailer));
  auto info = make<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  info.codeSize = words.size() * sizeof(uint32_t);
  info.pCode = words.data();
  std::memcpy(words.data(), binary.data(), info.codeSize);
  std::unique_ptr<VulkanCode> code(new VulkanCode(context, kernel, trailer));
  SAREK_TRY(code->module_.create(context.api.create_shader_module, &info));
  return code;
}

absl::StatusOr<VkPipeline> VulkanCode::pipeline_for(const ir::Geometry& geometry) const {
  const uint64_t limit = context_.hardware.properties.limits.maxComputeSharedMemorySize;
  const uint64_t wanted = has_dynamic_memory_ ? (uint64_t{geometry.shared_bytes} + 7) / 8 * 8 : 0;
  if (static_shared_bytes_ + wanted > limit) {
    return absl::UnimplementedError(absl::StrCat("it needs ", static_shared_bytes_ + wanted,
                                                 " bytes of shared memory, and 'vulkan' allows ",
                                                 limit));
  }
  if (const uint32_t width = context_.hardware.properties_11.subgroupSize;
      multiplies_ && geometry.threads[0] % width != 0) {
    return absl::UnimplementedError(
        absl::StrCat("it multiplies matrices, so its group's width must be a multiple of ", width));
  }
  // Rounding up keeps a size that grows from launch to launch from making a pipeline each time.
  const uint64_t granted =
      wanted == 0 ? 0 : std::min(std::bit_ceil(wanted), (limit - static_shared_bytes_) / 8 * 8);
  const auto [x, y, z] =
      row_of_subgroups_ != 0 ? ir::Extents{row_of_subgroups_, 1, 1} : geometry.threads;
  const Constants constants = {x, y, z, static_cast<uint32_t>(granted)};

  const MutexLock lock(mutex_);
  Owned<VkPipeline>& pipeline =
      pipelines_.try_emplace(constants, context_.device, context_.api.destroy_pipeline)
          .first->second;
  if (pipeline.get() != VK_NULL_HANDLE) return pipeline.get();

  std::array<VkSpecializationMapEntry, constants.size()> entries = {};
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, 4 * id, 4};
  const VkSpecializationInfo values = {entries.size(), entries.data(), sizeof(constants),
                                       constants.data()};
  auto info = make<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                nullptr,
                0,
                VK_SHADER_STAGE_COMPUTE_BIT,
                module_.get(),
                "main",
                &values};
  if (multiplies_ || row_of_subgroups_ != 0)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  auto size = make<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO);
  size.requiredSubgroupSize = context_.hardware.warps.subgroups.size;
  if (row_of_subgroups_ != 0 && context_.hardware.warps.requires_size) info.stage.pNext = &size;
  info.layout = context_.pipeline_layout->get();
  SAREK_TRY(pipeline.create(context_.api.create_pipelines, VK_NULL_HANDLE, 1U, &info));
  return pipeline.get();
}

void VulkanCode::pack_arguments(std::span<const std::byte> parameters, std::byte* out) const {
  for (size_t id = 0; id < types_.size(); ++id) {
    ir::Bits value = 0;
    std::memcpy(&value, &parameters[given_.offsets[id]], types_[id].size());
    value = ir::wrap(types_[id], value);
    std::memcpy(out + layout.offsets[id], &value, ArgumentLayout::width_of(types_[id]));
  }
}

}  // namespace sarek::backends::vulkan
