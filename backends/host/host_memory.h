#pragma once

#include <bit>
#include <cstddef>
#include <memory>

#include "backends/backend.h"

namespace sarek::backends {

// Zeroed memory of the process, aligned to a cache line.
class HostMemory final : public Memory {
 public:
  static absl::StatusOr<std::unique_ptr<HostMemory>> allocate(uint64_t bytes);

  ~HostMemory() override;
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;

  std::byte* data() const { return std::bit_cast<std::byte*>(start.offset); }

 private:
  HostMemory(void* block, size_t mapped_bytes, std::byte* data)
      : Memory({nullptr, reinterpret_cast<uintptr_t>(data)}),
        block_(block),
        mapped_bytes_(mapped_bytes) {}

  void* const block_;
  const size_t mapped_bytes_;  // 0 when the block is from the C heap.
};

}  // namespace sarek::backends
