#include "backends/host/host_memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace sarek::backends {
namespace {

constexpr size_t kAlignment = 256;  // CUDA promises as much, and OpenCL half of it.
constexpr size_t kPage = 4096;
constexpr size_t kWorthStaggering = 16 * kPage;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr uint64_t kMaxBytes = uint64_t{1} << 46;

std::byte* align_up(void* pointer, size_t alignment) {
  return static_cast<std::byte*>(pointer) +
         (-reinterpret_cast<uintptr_t>(pointer) & (alignment - 1));
}

// Equally aligned arrays that are walked together fight over cache sets and memory banks.
size_t next_stagger() {
  static std::atomic<size_t> count = 0;
  return count.fetch_add(1, std::memory_order_relaxed) % 16 * (65536 + 5 * kAlignment);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HostMemory>> HostMemory::allocate(uint64_t bytes) {
  using Owned = std::unique_ptr<HostMemory>;
  if (bytes < kHugePage) {
    const size_t stagger = bytes >= kWorthStaggering ? next_stagger() % kPage : 0;
    if (void* block = std::calloc(bytes + stagger + kAlignment, 1))
      return Owned(new HostMemory(block, 0, align_up(block, kAlignment) + stagger));
  } else if (bytes <= kMaxBytes) {
    const size_t stagger = next_stagger();
    const size_t size = bytes + stagger + kHugePage;
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block != MAP_FAILED) {
      madvise(block, size, MADV_HUGEPAGE);  // Only a hint.
      return Owned(new HostMemory(block, size, align_up(block, kHugePage) + stagger));
    }
  }
  return absl::ResourceExhaustedError(absl::StrCat("cannot allocate ", bytes, " bytes"));
}

HostMemory::~HostMemory() {
  if (mapped_bytes_ != 0) {
    munmap(block_, mapped_bytes_);
  } else {
    std::free(block_);
  }
}

}  // namespace sarek::backends
