// Copies and sets, of boxes of bytes. Their pointers are checked, and their memory is held, from
// the moment that the operation is made.
#pragma once

#include "runtime/compat/cuda/runtime/allocations.h"

namespace sarek::cuda {

// For a stream of `context`.
Operation make_copy(Context& context, const cudaMemcpy3DParms& asked);
Operation make_set(Context& context, const cudaMemsetParams& set);

cudaMemcpy3DParms copy_of_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                               size_t width, size_t height, cudaMemcpyKind kind);

}  // namespace sarek::cuda
