// Lets nvcc compile the workloads' OpenCL C as it stands. Positions are 32 bits wide, as a CUDA
// programmer would have them. A helper function has to be static.

#pragma nv_diag_suppress 1835  // __shared__ on a pointer parameter, which has no effect.

typedef unsigned char uchar;

__device__ __forceinline__ unsigned on_axis(int axis, uint3 v) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }

#define get_local_id(axis) on_axis(axis, threadIdx)
#define get_local_size(axis) on_axis(axis, blockDim)
#define get_group_id(axis) on_axis(axis, blockIdx)
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define get_global_size(axis) (on_axis(axis, gridDim) * get_local_size(axis))

#define __kernel __global__
#define __global
#define __local __shared__
#define static static __device__
#define barrier(fences) __syncthreads()
