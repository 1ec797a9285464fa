#include "backends/vulkan/vulkan_device.h"

#include <utility>

#include "backends/vulkan/vulkan_code.h"
#include "backends/vulkan/vulkan_stream.h"
#include "backends/vulkan/vulkan_target.h"

namespace sarek::backends::vulkan {
namespace {

class VulkanDevice final : public Device {
 public:
  explicit VulkanDevice(std::unique_ptr<Context> context) : context_(std::move(context)) {}

  const Target& target() const override { return target_; }

  absl::StatusOr<std::unique_ptr<Code>> load(const Binary& binary,
                                             const ir::Kernel& kernel) override {
    return VulkanCode::load(*context_, binary, kernel);
  }

  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) override {
    return device_heap_.allocate(bytes);
  }

  absl::StatusOr<std::unique_ptr<PinnedMemory>> allocate_pinned(uint64_t bytes) override {
    absl::StatusOr<std::shared_ptr<Memory>> block = host_heap_.allocate(bytes);
    SAREK_TRY(block.status());
    return std::make_unique<PinnedBlock>(*std::move(block));
  }

  absl::StatusOr<HostVisibleMemory> allocate_host_visible(uint64_t bytes) override {
    absl::StatusOr<std::shared_ptr<Memory>> block = host_heap_.allocate(bytes);
    SAREK_TRY(block.status());
    return HostVisibleMemory{*block, Block::of(**block).mapped()};
  }

  absl::StatusOr<std::unique_ptr<Stream>> create_stream() override {
    return make_stream(*context_, host_heap_);
  }

 private:
  const std::unique_ptr<Context> context_;
  const VulkanTarget target_{context_->hardware};
  Heap device_heap_{*context_, Heap::Kind::kDevice};
  Heap host_heap_{*context_, Heap::Kind::kHost};
};

}  // namespace

Opened open_device(int index) {
  absl::StatusOr<std::unique_ptr<Context>> context = Context::open(index);
  SAREK_TRY(context.status());
  return std::make_unique<VulkanDevice>(*std::move(context));
}

}  // namespace sarek::backends::vulkan
