#pragma once
#include <cuda_bf16.h>
extern "C++" {

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

__device__ unsigned short __sarek_packed_narrow_e4m3(float, float),
    __sarek_packed_narrow_e5m2(float, float);
__device__ unsigned __sarek_packed_widen_e4m3(unsigned short),
    __sarek_packed_widen_e5m2(unsigned short);

// The code after the largest number's is infinity, or for E4M3 a NaN.
SAREK_INLINE __nv_fp8x2_storage_t __sarek_floats_to_fp8(float x, float y,
                                                        __nv_saturation_t saturation,
                                                        __nv_fp8_interpretation_t kind) {
  const auto overflows = [=](float value) {
    return saturation == __NV_NOSAT &&
           (kind == __NV_E4M3 ? fabsf(value) > 464 : fabsf(value) >= 61440);
  };
  return (kind == __NV_E4M3 ? __sarek_packed_narrow_e4m3(x, y) : __sarek_packed_narrow_e5m2(x, y)) +
         overflows(x) + (overflows(y) << 8);
}
SAREK_INLINE __nv_fp8_storage_t __nv_cvt_float_to_fp8(float x, __nv_saturation_t saturation,
                                                      __nv_fp8_interpretation_t kind) {
  return __sarek_floats_to_fp8(x, 0, saturation, kind);
}

SAREK_INLINE __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t x,
                                                    __nv_fp8_interpretation_t kind) {
  return __sarek_pair_f16(kind == __NV_E4M3 ? __sarek_packed_widen_e4m3(x)
                                            : __sarek_packed_widen_e5m2(x));
}
SAREK_INLINE __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x,
                                                __nv_fp8_interpretation_t kind) {
  return {__nv_cvt_fp8x2_to_halfraw2(x, kind).x};
}

// E8M0 is a float's exponent without a sign. It rounds towards zero, or upwards.
SAREK_INLINE __nv_fp8_storage_t __nv_cvt_float_to_e8m0(float x, __nv_saturation_t saturation,
                                                       cudaRoundMode rounding) {
  const unsigned bits = __float_as_uint(x) & 0x7fffffff;
  const bool grows = rounding == cudaRoundPosInf && bits > 0x400000;
  return x != x ? 0xff
                : min((bits + (grows ? 0x7fffff : 0)) >> 23, 0xfeU + (saturation == __NV_NOSAT));
}

SAREK_INLINE __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t x) {
  return {(unsigned short)(x == 0 ? 0x40 : x == 0xff ? 0x7fff : x << 7)};
}

SAREK_INLINE __nv_fp8x2_storage_t __sarek_floats_to_e8m0(float x, float y,
                                                         __nv_saturation_t saturation,
                                                         cudaRoundMode rounding) {
  return __nv_cvt_float_to_e8m0(x, saturation, rounding) |
         __nv_cvt_float_to_e8m0(y, saturation, rounding) << 8;
}
SAREK_INLINE __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t x) {
  return {__nv_cvt_e8m0_to_bf16raw(x).x, __nv_cvt_e8m0_to_bf16raw(x >> 8).x};
}

// `Raw` holds a `Value`, and `How` is the last parameter of the conversion from float.
#define SAREK_FP8_FROM(name, to, Raw, Value, How)                                                \
  SAREK_ON_USE __nv_fp8_storage_t __nv_cvt_##name##_to_##to(Raw x, __nv_saturation_t saturation, \
                                                            How how) {                           \
    return __nv_cvt_float_to_##to((F)__sarek_narrowed((Value)x), saturation, how);               \
  }
#define SAREK_FP8_FROM_PAIR(name, to, Raw, Pair, How)                                             \
  SAREK_ON_USE __nv_fp8x2_storage_t __nv_cvt_##name##_to_##to##x2(                                \
      Raw raw, __nv_saturation_t saturation, How how) {                                           \
    const Pair v = raw;                                                                           \
    return __sarek_floats_to_##to((F)__sarek_narrowed(v.x), (F)__sarek_narrowed(v.y), saturation, \
                                  how);                                                           \
  }
#define SAREK_FP8_CONVERSIONS(to, How, bfloat_pair)                       \
  SAREK_FP8_FROM(double, to, double, double, How);                        \
  SAREK_FP8_FROM(bfloat16raw, to, __nv_bfloat16_raw, __nv_bfloat16, How); \
  SAREK_FP8_FROM_PAIR(float2, to, float2, float2, How);                   \
  SAREK_FP8_FROM_PAIR(double2, to, double2, double2, How);                \
  SAREK_FP8_FROM_PAIR(bfloat_pair, to, __nv_bfloat162_raw, __nv_bfloat162, How);
SAREK_FP8_CONVERSIONS(fp8, __nv_fp8_interpretation_t, bfloat16raw2);
SAREK_FP8_CONVERSIONS(e8m0, cudaRoundMode, bfloat162raw);
SAREK_FP8_FROM(halfraw, fp8, __half_raw, __half, __nv_fp8_interpretation_t);
SAREK_FP8_FROM_PAIR(halfraw2, fp8, __half2_raw, __half2, __nv_fp8_interpretation_t);

template <typename T>
using __sarek_fp8_scalar =
    __sarek_if<__is_arithmetic(T) || __is_same(T, __half) || __is_same(T, __nv_bfloat16)>;

template <typename To, typename From>
SAREK_INLINE To __sarek_converted(From pair) {
  if constexpr (__is_same(To, From))
    return pair;
  else
    return {(float)pair.x, (float)pair.y};
}

// `widened` is the value of the code __x, and `both` is that of two.
#define SAREK_FP8(name, to, how, widened, both)                                            \
  struct __nv_fp8_##name {                                                                 \
    __nv_fp8_##name() = default;                                                           \
    template <typename T, __sarek_fp8_scalar<T> = 0>                                       \
    SAREK_INLINE explicit __nv_fp8_##name(T x)                                             \
        : __x(__nv_cvt_float_to_##to(__sarek_narrowed(x), __NV_SATFINITE, how)) {}         \
    template <typename T, __sarek_fp8_scalar<T> = 0>                                       \
    SAREK_INLINE explicit operator T() const {                                             \
      return __sarek_whole<T>(widened);                                                    \
    }                                                                                      \
    __nv_fp8_storage_t __x;                                                                \
  };                                                                                       \
  struct __nv_fp8x2_##name {                                                               \
    __nv_fp8x2_##name() = default;                                                         \
    SAREK_FP8_PAIR(name, to, how, both, float2);                                           \
    SAREK_FP8_PAIR(name, to, how, both, double2);                                          \
    SAREK_FP8_PAIR(name, to, how, both, __half2);                                          \
    SAREK_FP8_PAIR(name, to, how, both, __nv_bfloat162);                                   \
    __nv_fp8x2_storage_t __x;                                                              \
  };                                                                                       \
  struct __nv_fp8x4_##name {                                                               \
    __nv_fp8x4_##name() = default;                                                         \
    template <typename Pair>                                                               \
    SAREK_INLINE explicit __nv_fp8x4_##name(Pair low, Pair high)                           \
        : __x(__nv_fp8x2_##name(low).__x | (unsigned)__nv_fp8x2_##name(high).__x << 16) {} \
    SAREK_INLINE explicit __nv_fp8x4_##name(float4 v)                                      \
        : __nv_fp8x4_##name(float2{v.x, v.y}, float2{v.z, v.w}) {}                         \
    SAREK_INLINE explicit __nv_fp8x4_##name(double4 v)                                     \
        : __nv_fp8x4_##name(double2{v.x, v.y}, double2{v.z, v.w}) {}                       \
    SAREK_INLINE explicit operator float4() const {                                        \
      const float2 low = SAREK_FP8_HALF(name, 0), high = SAREK_FP8_HALF(name, 1);          \
      return {low.x, low.y, high.x, high.y};                                               \
    }                                                                                      \
    __nv_fp8x4_storage_t __x;                                                              \
  };
#define SAREK_FP8_HALF(name, index) \
  (float2) __builtin_bit_cast(__nv_fp8x2_##name, (__nv_fp8x2_storage_t)(__x >> 16 * index))
#define SAREK_FP8_PAIR(name, to, how, both, Pair)                                                \
  SAREK_INLINE explicit __nv_fp8x2_##name(Pair v)                                                \
      : __x(__sarek_floats_to_##to(__sarek_narrowed(v.x), __sarek_narrowed(v.y), __NV_SATFINITE, \
                                   how)) {}                                                      \
  SAREK_INLINE explicit operator Pair() const { return __sarek_converted<Pair>(both); }
SAREK_FP8(e4m3, fp8, __NV_E4M3, __half(__nv_cvt_fp8_to_halfraw(__x, __NV_E4M3)),
          __half2(__nv_cvt_fp8x2_to_halfraw2(__x, __NV_E4M3)));
SAREK_FP8(e5m2, fp8, __NV_E5M2, __half(__nv_cvt_fp8_to_halfraw(__x, __NV_E5M2)),
          __half2(__nv_cvt_fp8x2_to_halfraw2(__x, __NV_E5M2)));
SAREK_FP8(e8m0, e8m0, cudaRoundPosInf, __nv_bfloat16(__nv_cvt_e8m0_to_bf16raw(__x)),
          __nv_bfloat162(__nv_cvt_e8m0x2_to_bf162raw(__x)));
}
