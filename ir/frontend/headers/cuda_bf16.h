#pragma once
#include <cuda_fp16.h>
extern "C++" {

__device__ inline float __sarek_from_bfloat(unsigned short bits) {
  return __uint_as_float(bits << 16);
}
__device__ unsigned __sarek_packed_narrow_bf16(float, float);
__device__ inline unsigned short __sarek_to_bfloat(float x) {
  return __sarek_packed_narrow_bf16(x, 0);
}

SAREK_SMALL_FLOAT(__nv_bfloat16, __nv_bfloat162, __sarek_from_bfloat, __sarek_to_bfloat, bf16);
SAREK_CONVERSIONS(__nv_bfloat16, __nv_bfloat162, bfloat16, bf16);
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
}
