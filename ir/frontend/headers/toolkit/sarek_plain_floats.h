// What cuda_fp16.h and cuda_bf16.h give a compiler of plain C++: the types, and their conversions.
#pragma once
#ifdef __cplusplus
#include <sarek_host_floats.h>
#include <vector_types.h>

#define SAREK_PLAIN_FLOAT(_H, __name, __kind)                                   \
  struct _H##_raw {                                                             \
    unsigned short x;                                                           \
  };                                                                            \
  struct _H {                                                                   \
    _H() = default;                                                             \
    _H(_H##_raw __raw) : __x(__raw.x) {}                                        \
    _H(double __value) : __x(__sarek_to_##__kind(__sarek_narrowed(__value))) {} \
    operator float() const { return __sarek_from_##__kind(__x); }               \
    unsigned short __x;                                                         \
  };                                                                            \
  struct __align__(4) _H##2 { _H x, y; };                                       \
  inline _H __float2##__name(float __value) { return __value; }                 \
  inline _H __float2##__name##_rn(float __value) { return __value; }            \
  inline _H __double2##__name(double __value) { return __value; }               \
  inline float __##__name##2float(_H __value) { return __value; }
SAREK_PLAIN_FLOAT(__half, half, half)
SAREK_PLAIN_FLOAT(__nv_bfloat16, bfloat16, bfloat)
typedef __half half;
typedef __half2 half2;
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#endif
