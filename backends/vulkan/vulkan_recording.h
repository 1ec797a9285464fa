// A command buffer holds its push constants, so only launches whose values stay can be reused. Each
// run of those gets a secondary command buffer, and the others are recorded at every replay.
#pragma once

#include <memory>
#include <vector>

#include "backends/dispatch_copy.h"
#include "backends/vulkan/commands.h"

namespace sarek::backends::vulkan {

// Never changes once it is made, since the device may be reading it.
struct Reel {
  struct Clip {
    VkCommandBuffer commands;  // Null for one launch that is not reused.
    size_t count;
  };

  explicit Reel(const Context& context) : pool(context) {}

  CommandPool pool;
  ScratchSpace scratch;
  std::vector<Clip> clips;
};

class VulkanRecording final : public Recording {
 public:
  VulkanRecording(const Context& context, Heap& host, std::span<const Dispatch> dispatches);

  // Made anew when a launch changes for the first time. Null if that fails.
  std::shared_ptr<const Reel> reel_for(std::span<const Dispatch> dispatches);

 private:
  absl::Status fill(Reel& reel, std::span<const Dispatch> dispatches) const;
  absl::Status add_clip(Reel& reel, std::span<const Dispatch> dispatches) const;

  const Context& context_;
  Heap& host_;
  std::vector<DispatchCopy> copies_;
  std::vector<bool> is_steady_;
  std::shared_ptr<const Reel> reel_;
};

}  // namespace sarek::backends::vulkan
