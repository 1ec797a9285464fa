#pragma once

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

  std::byte* data() const { return data_; }
  uint64_t address() const override { return reinterpret_cast<uintptr_t>(data_); }

 private:
  HostMemory() = default;

  void* block_ = nullptr;
  size_t mapped_bytes_ = 0;  // 0 when the block is from the C heap.
  std::byte* data_ = nullptr;
};

}  // namespace sarek::backends
