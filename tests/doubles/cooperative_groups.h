// For native code that the host's compiler builds: the grid's group alone. Its names are CUDA's.
#pragma once

// NOLINTBEGIN
namespace cooperative_groups {

struct grid_group {
  unsigned size() const { return gridDim.x * blockDim.x; }
  unsigned thread_rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }
  void sync() const { shim_thread.is_cooperative ? shim_thread.barrier() : __builtin_trap(); }
};
inline grid_group this_grid() { return {}; }

}  // namespace cooperative_groups
// NOLINTEND
