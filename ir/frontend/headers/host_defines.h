// CUDA's qualifiers. They mean nothing to a compiler of plain C or C++.
#pragma once

#define __forceinline__ __inline__
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_align__(n) __align__(n)
#define __grid_constant__
#define __inline_hint__
#define __maxnreg__(n)
#define __local_maxnreg__(n)

#ifdef __CUDA__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __cluster_dims__(...) __attribute__((annotate("sarek: __cluster_dims__")))
#define __block_size__(...) __attribute__((annotate("sarek: __block_size__")))
#define SAREK_INLINE __attribute__((host, device)) inline
#else
#define __global__
#define __device__
#define __host__
#define __shared__
#define __constant__
#define __launch_bounds__(...)
#define SAREK_INLINE static __inline__
#endif
