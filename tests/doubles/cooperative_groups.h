// For native code, with or without a toolkit: the grid's group alone. Its names are CUDA's.
#pragma once

// NOLINTBEGIN
namespace cooperative_groups {

struct grid_group {
  unsigned size() const { return gridDim.x * blockDim.x; }
  unsigned thread_rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }
#ifdef __CUDACC_RTC__
  void sync() const { __syncthreads(); }
#else
  void sync() const { shim_thread.is_cooperative ? shim_thread.barrier() : __builtin_trap(); }
#endif
};
inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
// NOLINTEND
