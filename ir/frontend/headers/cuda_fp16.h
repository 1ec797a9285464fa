#pragma once
#include <sarek_small_floats.h>
extern "C++" {

__device__ inline float __sarek_from_half(unsigned short bits) {
  return __builtin_bit_cast(_Float16, bits);
}
__device__ inline unsigned short __sarek_to_half(float x) {
  return __builtin_bit_cast(unsigned short, (_Float16)x);
}

SAREK_SMALL_FLOAT(__half, __half2, __sarek_from_half, __sarek_to_half, f16);
SAREK_CONVERSIONS(__half, __half2, half, f16);
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;
}
