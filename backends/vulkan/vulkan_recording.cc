#include "backends/vulkan/vulkan_recording.h"

#include "backends/vulkan/vulkan_code.h"

namespace sarek::backends::vulkan {

VulkanRecording::VulkanRecording(const Context& context, Heap& host,
                                 std::span<const Dispatch> dispatches)
    : context_(context), host_(host), copies_(dispatches.begin(), dispatches.end()) {
  // The word in which a shader reports a cut loop belongs to one epoch.
  for (const Dispatch& dispatch : dispatches)
    is_steady_.push_back(!VulkanCode::of(dispatch).reports_cut_loops);
}

std::shared_ptr<const Reel> VulkanRecording::reel_for(std::span<const Dispatch> dispatches) {
  for (size_t i = 0; i < dispatches.size(); ++i) {
    if (!is_steady_[i] || copies_[i].equals(dispatches[i])) continue;
    is_steady_[i] = false;
    reel_ = nullptr;
  }
  if (!reel_) {
    auto reel = std::make_shared<Reel>(context_);
    if (fill(*reel, dispatches).ok()) reel_ = std::move(reel);
  }
  return reel_;
}

absl::Status VulkanRecording::fill(Reel& reel, std::span<const Dispatch> dispatches) const {
  SAREK_TRY(reel.pool.create());
  for (size_t first = 0; first < dispatches.size(); first += reel.clips.back().count) {
    size_t end = first;
    while (end < dispatches.size() && is_steady_[end]) ++end;
    if (end > first) {
      SAREK_TRY(add_clip(reel, dispatches.subspan(first, end - first)));
    } else {
      // So that a submission that is prepared has nothing left to compile.
      const Dispatch& dispatch = dispatches[first];
      SAREK_TRY(VulkanCode::of(dispatch).pipeline_for(dispatch.geometry).status());
      reel.clips.push_back({VK_NULL_HANDLE, 1});
    }
  }
  return absl::OkStatus();
}

absl::Status VulkanRecording::add_clip(Reel& reel, std::span<const Dispatch> dispatches) const {
  const absl::StatusOr<VkCommandBuffer> commands =
      reel.pool.allocate(VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  SAREK_TRY(commands.status());
  const auto inherited =
      make<VkCommandBufferInheritanceInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO);
  auto info = make<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  info.flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
  info.pInheritanceInfo = &inherited;
  SAREK_TRY(context_.api.begin_commands(*commands, &info));
  for (const Dispatch& dispatch : dispatches)
    SAREK_TRY(add_launch(context_, *commands, dispatch, host_, reel.scratch));
  reel.clips.push_back({*commands, dispatches.size()});
  return context_.api.end_commands(*commands);
}

}  // namespace sarek::backends::vulkan
