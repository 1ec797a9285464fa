// For native code, with or without a toolkit: the grid's group alone. Its names are CUDA's.
#pragma once

// NOLINTBEGIN
namespace cooperative_groups {

struct grid_group {
  unsigned size() const { return gridDim.x * blockDim.x; }
  unsigned thread_rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }

  // Only a cooperative launch gets the address of a workspace. Here that counts arrivals.
  void sync() const {
    unsigned high, low;
    asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
    unsigned* arrivals = (unsigned*)((unsigned long long)high << 32 | low);
    if (arrivals == nullptr) __trap();
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      const unsigned all = (atomicAdd(arrivals, 1) / gridDim.x + 1) * gridDim.x;
      while (atomicAdd(arrivals, 0) < all) continue;
      __threadfence();
    }
    __syncthreads();
  }
};
inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
// NOLINTEND
