// What goes into a command buffer, whether that is used once or many times.
#pragma once

#include <memory>
#include <vector>

#include "backends/vulkan/vulkan_memory.h"

namespace sarek::backends::vulkan {

// Its command buffers go with it.
class CommandPool {
 public:
  explicit CommandPool(const Context& context)
      : context_(context), pool_(context.device, context.api.destroy_command_pool) {}

  absl::Status create();
  absl::StatusOr<VkCommandBuffer> allocate(VkCommandBufferLevel level);

 private:
  const Context& context_;
  Owned<VkCommandPool> pool_;
};

// Hands out zeroed host memory that a shader can reach, and that lasts as long as this does.
class ScratchSpace {
 public:
  struct Piece {
    std::byte* mapped;
    uint64_t address;
  };

  absl::StatusOr<Piece> take(Heap& host, uint64_t bytes);

 private:
  std::vector<std::shared_ptr<Memory>> blocks_;
  uint64_t left_ = 0;
};

// Orders the next command after all that was submitted to the queue before.
void add_barrier(const Context& context, VkCommandBuffer commands);
// Lets the host see what the commands so far have written.
void add_host_barrier(const Context& context, VkCommandBuffer commands);

// Adds a barrier and the launch, or nothing. Arguments beyond the push constants go to `scratch`.
absl::Status add_launch(const Context& context, VkCommandBuffer commands, const Dispatch& dispatch,
                        Heap& host, ScratchSpace& scratch, uint64_t fault_address = 0);

}  // namespace sarek::backends::vulkan
