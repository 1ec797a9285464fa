#pragma once
#include <cuda_bf16.h>
extern "C++" {

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

// E4M3 has no infinity, and one NaN of each sign.
SAREK_INLINE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t kind) {
  const bool is_e4m3 = kind == __NV_E4M3;
  const int dropped = is_e4m3 ? 20 : 21;
  const unsigned largest = is_e4m3 ? 0x7e : 0x7b, bits = __float_as_uint(fabsf(x));
  const unsigned normal = ((bits + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped) -
                          (is_e4m3 ? 120 << 3 : 112 << 2);
  const unsigned code = fabsf(x) < (is_e4m3 ? 0x1p-6f : 0x1p-14f)
                            ? (unsigned)rintf(fabsf(x) * (is_e4m3 ? 0x1p9f : 0x1p16f))
                            : normal;
  return x != x ? 0x7f
                : min(code, largest + (saturation == __NV_NOSAT)) | __float_as_uint(x) >> 24 & 0x80;
}

SAREK_INLINE __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x,
                                                __nv_fp8_interpretation_t kind) {
  if (kind == __NV_E5M2) return {(unsigned short)((x & 0x7f) > 0x7c ? 0x7fff : x << 8)};
  const float scaled = __sarek_from_half((x & 0x80) << 8 | (x & 0x7f) << 7);
  return {(x & 0x7f) == 0x7f ? (unsigned short)0x7fff : __sarek_to_half(scaled * 256)};
}

SAREK_INLINE __nv_fp8_storage_t __nv_cvt_halfraw_to_fp8(__half_raw x, __nv_saturation_t saturation,
                                                        __nv_fp8_interpretation_t kind) {
  return __nv_cvt_float_to_fp8(__half(x), saturation, kind);
}
SAREK_INLINE __nv_fp8_storage_t __nv_cvt_bfloat16raw_to_fp8(__nv_bfloat16_raw x,
                                                            __nv_saturation_t saturation,
                                                            __nv_fp8_interpretation_t kind) {
  return __nv_cvt_float_to_fp8(__nv_bfloat16(x), saturation, kind);
}
SAREK_INLINE __nv_fp8x2_storage_t __nv_cvt_float2_to_fp8x2(float2 v, __nv_saturation_t saturation,
                                                           __nv_fp8_interpretation_t kind) {
  return __nv_cvt_float_to_fp8(v.x, saturation, kind) | __nv_cvt_float_to_fp8(v.y, saturation, kind)
                                                            << 8;
}
SAREK_INLINE __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t x,
                                                    __nv_fp8_interpretation_t kind) {
  return {__nv_cvt_fp8_to_halfraw(x, kind).x, __nv_cvt_fp8_to_halfraw(x >> 8, kind).x};
}

#define SAREK_FP8(name, kind)                                                                    \
  struct __nv_fp8_##name {                                                                       \
    __nv_fp8_##name() = default;                                                                 \
    template <typename T>                                                                        \
      requires(__is_arithmetic(T) || __is_same(T, __half) || __is_same(T, __nv_bfloat16))        \
    SAREK_INLINE explicit __nv_fp8_##name(T x)                                                   \
        : __x(__nv_cvt_float_to_fp8(__sarek_narrowed(x), __NV_SATFINITE, kind)) {}               \
    template <typename T>                                                                        \
      requires(__is_arithmetic(T) || __is_same(T, __half) || __is_same(T, __nv_bfloat16))        \
    SAREK_INLINE explicit operator T() const {                                                   \
      return (float)__half(__nv_cvt_fp8_to_halfraw(__x, kind));                                  \
    }                                                                                            \
    __nv_fp8_storage_t __x;                                                                      \
  };                                                                                             \
  struct __nv_fp8x2_##name {                                                                     \
    __nv_fp8x2_##name() = default;                                                               \
    SAREK_INLINE explicit __nv_fp8x2_##name(float2 v)                                            \
        : __x(__nv_cvt_float2_to_fp8x2(v, __NV_SATFINITE, kind)) {}                              \
    SAREK_INLINE explicit __nv_fp8x2_##name(__half2 v) : __nv_fp8x2_##name(__half22float2(v)) {} \
    SAREK_INLINE explicit operator __half2() const {                                             \
      return __nv_cvt_fp8x2_to_halfraw2(__x, kind);                                              \
    }                                                                                            \
    SAREK_INLINE explicit operator float2() const {                                              \
      return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, kind));                              \
    }                                                                                            \
    __nv_fp8x2_storage_t __x;                                                                    \
  };                                                                                             \
  struct __nv_fp8x4_##name {                                                                     \
    __nv_fp8x4_##name() = default;                                                               \
    SAREK_INLINE explicit __nv_fp8x4_##name(float4 v)                                            \
        : __x(__nv_fp8x2_##name(float2{v.x, v.y}).__x |                                          \
              (unsigned)__nv_fp8x2_##name(float2{v.z, v.w}).__x << 16) {}                        \
    SAREK_INLINE explicit operator float4() const {                                              \
      const __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, kind),                                 \
                    high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, kind);                          \
      return {low.x, low.y, high.x, high.y};                                                     \
    }                                                                                            \
    __nv_fp8x4_storage_t __x;                                                                    \
  };
SAREK_FP8(e4m3, __NV_E4M3);
SAREK_FP8(e5m2, __NV_E5M2);
}
