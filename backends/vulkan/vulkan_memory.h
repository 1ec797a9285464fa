#pragma once

#include <memory>

#include "backends/driver/memory_pool.h"
#include "backends/vulkan/context.h"
#include "ir/support/mutex.h"

namespace sarek::backends::vulkan {

struct Slab;

// A range of a buffer. Its place is its device address.
class Block final : public Memory {
 public:
  Block(std::shared_ptr<const Slab> slab, uint64_t offset_in_buffer);

  static const Block& of(const Memory& memory) { return static_cast<const Block&>(memory); }

  VkBuffer buffer() const;
  std::byte* mapped() const;  // Only for the host's memory.

  const uint64_t offset;

 private:
  const std::shared_ptr<const Slab> slab_;
};

// Pooled blocks of one kind of memory. Small ones share an allocation, since a device may allow as
// few as 4,096 of those. Thread-safe.
class Heap {
 public:
  // The device's own memory is never mapped, so a discrete GPU takes the same path as any other.
  enum class Kind : uint8_t { kDevice, kHost };

  Heap(const Context& context, Kind kind);

  absl::StatusOr<std::shared_ptr<Memory>> allocate(uint64_t bytes) { return pool_.acquire(bytes); }

 private:
  absl::StatusOr<std::unique_ptr<Memory>> carve(uint64_t bytes);
  absl::StatusOr<std::shared_ptr<const Slab>> make_slab(uint64_t bytes) const;

  const Context& context_;
  const Kind kind_;
  const uint64_t slab_bytes_;  // Of one that is shared.
  Mutex mutex_;
  std::weak_ptr<const Slab> open_slab_ ABSL_GUARDED_BY(mutex_);
  uint64_t used_ ABSL_GUARDED_BY(mutex_) = 0;
  driver::MemoryPool pool_;
};

class PinnedBlock final : public PinnedMemory {
 public:
  explicit PinnedBlock(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  const Block& block() const { return Block::of(*memory_); }
  std::byte* data() const override { return block().mapped(); }

 private:
  const std::shared_ptr<Memory> memory_;
};

}  // namespace sarek::backends::vulkan
