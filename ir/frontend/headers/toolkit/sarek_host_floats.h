// The host's conversions of half and bfloat16, for any C++ compiler.
#pragma once

#ifdef __aarch64__
typedef __fp16 __sarek_host_half;
#else
typedef _Float16 __sarek_host_half;
#endif

inline float __sarek_from_half(unsigned short __bits) {
  return __builtin_bit_cast(__sarek_host_half, __bits);
}
inline unsigned short __sarek_to_half(float __x) {
  return __builtin_bit_cast(unsigned short, (__sarek_host_half)__x);
}
inline float __sarek_from_bfloat(unsigned short __bits) {
  return __builtin_bit_cast(float, (unsigned)__bits << 16);
}
inline unsigned short __sarek_to_bfloat(float __x) {
  const unsigned __bits = __builtin_bit_cast(unsigned, __x);
  return __x != __x ? 0x7fff : (__bits + 0x7fff + (__bits >> 16 & 1)) >> 16;
}

// Rounds to odd, so that a later rounding to fewer bits is the only one that shows.
template <typename _T>
float __sarek_narrowed(_T __x) {
  const float __near = __x;
  const long double __exact = __x;
  const unsigned __inwards =
      __builtin_bit_cast(unsigned, __near) - (__exact < 0 ? __near < __exact : __near > __exact);
  return __builtin_bit_cast(float, __inwards | (__near != __exact));
}
