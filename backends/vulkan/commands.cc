#include "backends/vulkan/commands.h"

#include <cstring>

#include "backends/vulkan/vulkan_code.h"

namespace sarek::backends::vulkan {
namespace {

constexpr uint64_t kScratchBytes = 16 << 10;

constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

void barrier(const Context& context, VkCommandBuffer commands, VkPipelineStageFlags stages,
             VkAccessFlags accesses) {
  const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWrites, accesses};
  context.api.cmd_barrier.raw(commands, kStages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace

absl::Status CommandPool::create() {
  auto info = make<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  info.flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
  info.queueFamilyIndex = context_.hardware.queue_family;
  return pool_.create(context_.api.create_command_pool, &info);
}

absl::StatusOr<VkCommandBuffer> CommandPool::allocate(VkCommandBufferLevel level) {
  const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                            pool_.get(), level, 1};
  VkCommandBuffer fresh = VK_NULL_HANDLE;
  SAREK_TRY(context_.api.allocate_commands(context_.device, &info, &fresh));
  return fresh;
}

absl::StatusOr<ScratchSpace::Piece> ScratchSpace::take(Heap& host, uint64_t bytes) {
  bytes = (bytes + 7) / 8 * 8;
  if (left_ < bytes) {
    absl::StatusOr<std::shared_ptr<Memory>> fresh = host.allocate(kScratchBytes);
    SAREK_TRY(fresh.status());
    blocks_.push_back(*std::move(fresh));
    left_ = kScratchBytes;
  }
  left_ -= bytes;
  const Block& block = Block::of(*blocks_.back());
  std::memset(block.mapped() + left_, 0, bytes);
  return Piece{block.mapped() + left_, block.start.offset + left_};
}

void add_barrier(const Context& context, VkCommandBuffer commands) {
  barrier(context, commands, kStages, kReads | kWrites);
}

void add_host_barrier(const Context& context, VkCommandBuffer commands) {
  barrier(context, commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

absl::Status add_launch(const Context& context, VkCommandBuffer commands, const Dispatch& dispatch,
                        Heap& host, ScratchSpace& scratch, uint64_t fault_address) {
  const VulkanCode& code = VulkanCode::of(dispatch);
  const absl::StatusOr<VkPipeline> pipeline = code.pipeline_for(dispatch.geometry);
  SAREK_TRY(pipeline.status());
  struct {
    LaunchHeader header;
    std::array<std::byte, kPushConstantBytes - sizeof(LaunchHeader)> rest;
  } pushed = {{{}, 0, dispatch.geometry.groups, fault_address}, {}};
  if (code.layout.is_pushed()) {
    code.pack_arguments(dispatch.parameters, pushed.rest.data());
  } else {
    const absl::StatusOr<ScratchSpace::Piece> block = scratch.take(host, code.layout.size);
    SAREK_TRY(block.status());
    code.pack_arguments(dispatch.parameters, block->mapped);
    std::memcpy(pushed.rest.data(), &block->address, sizeof(block->address));
  }

  add_barrier(context, commands);
  context.api.cmd_bind_pipeline.raw(commands, VK_PIPELINE_BIND_POINT_COMPUTE, *pipeline);
  const uint32_t* most = context.hardware.properties.limits.maxComputeWorkGroupCount;
  const ir::Extents& groups = dispatch.geometry.groups;
  ir::Extents pieces = {};
  for (const int axis : {0, 1, 2}) pieces[axis] = (groups[axis] - 1) / most[axis] + 1;
  for (uint64_t piece = 0; piece < ir::product(pieces); ++piece) {
    ir::Extents& first = pushed.header.first_group = ir::coordinates(piece, pieces);
    ir::Extents counts = {};
    for (const int axis : {0, 1, 2}) {
      first[axis] *= most[axis];
      counts[axis] = std::min(most[axis], groups[axis] - first[axis]);
    }
    context.api.cmd_push_constants.raw(commands, context.pipeline_layout->get(),
                                       VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(pushed), &pushed);
    context.api.cmd_dispatch.raw(commands, counts[0], counts[1], counts[2]);
  }
  return absl::OkStatus();
}

}  // namespace sarek::backends::vulkan
