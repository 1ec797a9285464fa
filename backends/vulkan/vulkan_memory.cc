#include "backends/vulkan/vulkan_memory.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace sarek::backends::vulkan {

struct Slab {
  explicit Slab(const Context& context)
      : count(&context.allocations, [](std::atomic<uint32_t>* alive) { --*alive; }),
        number(++*count),
        memory(context.device, context.api.free_memory),
        buffer(context.device, context.api.destroy_buffer) {}

  // It counts as an allocation until after its memory is freed.
  const std::unique_ptr<std::atomic<uint32_t>, void (*)(std::atomic<uint32_t>*)> count;
  const uint32_t number;  // Of allocations, with this one.
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  VkDeviceAddress address = 0;
  void* mapped = nullptr;
};

namespace {

constexpr uint64_t kLeastBlocksPerSlab = 8;

uint64_t largest_heap(const VkPhysicalDeviceMemoryProperties& memory, Heap::Kind kind) {
  uint64_t largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if (kind == Heap::Kind::kHost || (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      largest = std::max(largest, heap.size);
  }
  return largest;
}

uint64_t largest_block(const Hardware& hardware, Heap::Kind kind) {
  return std::min(hardware.max_buffer_bytes, largest_heap(hardware.memory, kind));
}

// The blocks that are too large to share one fill the heap with half of the allocations allowed.
uint64_t shared_slab_bytes(const Hardware& hardware, Heap::Kind kind) {
  const uint64_t largest_carved = 2 * largest_heap(hardware.memory, kind) /
                                  std::max(hardware.properties.limits.maxMemoryAllocationCount, 1U);
  return std::min(std::max<uint64_t>(32 << 20, kLeastBlocksPerSlab * largest_carved),
                  largest_block(hardware, kind));
}

// Types are listed best first. Reading uncached memory is very slow.
std::optional<uint32_t> find_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                                  Heap::Kind kind) {
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  using Wishes = std::array<VkMemoryPropertyFlags, 2>;
  for (const VkMemoryPropertyFlags wanted :
       kind == Heap::Kind::kHost ? Wishes{kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, kMappable}
                                 : Wishes{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted)
        return type;
    }
  }
  return std::nullopt;
}

}  // namespace

Block::Block(std::shared_ptr<const Slab> slab, uint64_t offset_in_buffer)
    : Memory({nullptr, slab->address + offset_in_buffer}),
      offset(offset_in_buffer),
      slab_(std::move(slab)) {}

VkBuffer Block::buffer() const { return slab_->buffer.get(); }
std::byte* Block::mapped() const { return static_cast<std::byte*>(slab_->mapped) + offset; }

Heap::Heap(const Context& context, Kind kind)
    : context_(context),
      kind_(kind),
      slab_bytes_(shared_slab_bytes(context.hardware, kind)),
      pool_(
          largest_heap(context.hardware.memory, kind),
          [this](uint64_t bytes) { return carve(bytes); }, largest_block(context.hardware, kind)) {}

// The pool reuses blocks, so a slab never does. It goes when its last block does.
absl::StatusOr<std::unique_ptr<Memory>> Heap::carve(uint64_t bytes) {
  const MutexLock lock(mutex_);
  bool is_small = bytes <= slab_bytes_ / kLeastBlocksPerSlab;
  if (auto slab = open_slab_.lock(); is_small && slab && used_ + bytes <= slab_bytes_)
    return std::make_unique<Block>(std::move(slab), std::exchange(used_, used_ + bytes));
  absl::StatusOr<std::shared_ptr<const Slab>> slab = make_slab(is_small ? slab_bytes_ : bytes);
  // The heap may still have room for the block alone.
  if (is_small && absl::IsResourceExhausted(slab.status())) {
    is_small = false;
    slab = make_slab(bytes);
  }
  if (!slab.ok())
    return absl::Status(slab.status().code(), absl::StrCat("cannot allocate ", bytes,
                                                           " bytes: ", slab.status().message()));
  if (is_small) {
    open_slab_ = *slab;
    used_ = bytes;
  }
  return std::make_unique<Block>(*std::move(slab), 0);
}

absl::StatusOr<std::shared_ptr<const Slab>> Heap::make_slab(uint64_t bytes) const {
  const Api& api = context_.api;
  const Hardware& hardware = context_.hardware;
  auto slab = std::make_shared<Slab>(context_);
  if (const uint32_t limit = hardware.properties.limits.maxMemoryAllocationCount;
      slab->number > limit)
    return absl::ResourceExhaustedError(absl::StrCat("the device allows ", limit, " allocations"));

  auto buffer = make<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  buffer.size = bytes;
  buffer.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  SAREK_TRY(slab->buffer.create(api.create_buffer, &buffer));
  VkMemoryRequirements needs = {};
  api.get_buffer_requirements.raw(context_.device, slab->buffer.get(), &needs);
  const std::optional<uint32_t> type = find_type(hardware.memory, needs.memoryTypeBits, kind_);
  if (!type) return absl::InternalError("the device has no suitable type of memory");

  auto flags = make<VkMemoryAllocateFlagsInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO);
  flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
  auto memory = make<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags);
  memory.allocationSize = needs.size;
  memory.memoryTypeIndex = *type;
  SAREK_TRY(slab->memory.create(api.allocate_memory, &memory));
  SAREK_TRY(api.bind_buffer_memory(context_.device, slab->buffer.get(), slab->memory.get(), 0U));
  if (kind_ == Kind::kHost)
    SAREK_TRY(
        api.map_memory(context_.device, slab->memory.get(), 0U, VK_WHOLE_SIZE, 0U, &slab->mapped));

  auto address = make<VkBufferDeviceAddressInfo>(VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO);
  address.buffer = slab->buffer.get();
  slab->address = api.get_buffer_address.raw(context_.device, &address);
  return slab;
}

}  // namespace sarek::backends::vulkan
