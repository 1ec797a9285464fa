// CUDA's arrays. Each is an allocation whose rows have no gaps. Thread-safe.
#pragma once

#include "runtime/compat/cuda/runtime/context.h"

namespace sarek::cuda {

// Throws unless it is one that an array or a texture may have.
ImageLayout layout_of_format(const cudaChannelFormatDesc& format, cudaTextureReadMode mode);
size_t texel_bytes(const cudaChannelFormatDesc& format);

// As the pitched memory that it is.
struct ArrayMemory {
  void* start;
  cudaChannelFormatDesc format;
  cudaExtent extent;  // Each is at least 1.
  bool is_cube = false;
};
ArrayMemory memory_of(cudaArray_const_t array);

// The same copy, with pointers in place of its arrays.
cudaMemcpy3DParms without_arrays(cudaMemcpy3DParms copy);

}  // namespace sarek::cuda
