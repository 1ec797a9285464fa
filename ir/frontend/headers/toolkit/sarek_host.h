// The host's overloads of those device functions that nvcc lets host code call.
#pragma once
#include <sarek_host_floats.h>

#define SAREK_HOST_EXTREMES(Result, A, B)                                                \
  static inline Result min(A a, B b) { return (Result)b < (Result)a || a != a ? b : a; } \
  static inline Result max(A a, B b) { return (Result)a < (Result)b || a != a ? b : a; }
#define SAREK_HOST_PAIR(Wide, Other)       \
  SAREK_HOST_EXTREMES(Wide, Wide, Wide)    \
  SAREK_HOST_EXTREMES(Other, Other, Other) \
  SAREK_HOST_EXTREMES(Wide, Wide, Other)   \
  SAREK_HOST_EXTREMES(Wide, Other, Wide)
SAREK_HOST_PAIR(unsigned, int)
SAREK_HOST_PAIR(unsigned long, long)
SAREK_HOST_PAIR(unsigned long long, long long)
SAREK_HOST_PAIR(double, float)
static inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
static inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }

#define SAREK_HOST_FUNCTION(name, result)                       \
  static inline double name(double x) { return result; }        \
  static inline float name(float x) { return name((double)x); } \
  static inline float name##f(float x) { return name((double)x); }
// By bisection, which is slow but needs no table.
static inline double __sarek_erfcinv(long double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? HUGE_VAL : y == 2 ? -HUGE_VAL : NAN;
  long double low = -28, high = 28;
  for (int step = 0; step < 128; ++step)
    (erfcl((low + high) / 2) > y ? low : high) = (low + high) / 2;
  return (double)high;
}
SAREK_HOST_FUNCTION(erfcinv, __sarek_erfcinv(x))
SAREK_HOST_FUNCTION(erfinv,
                    fabs(x) < 1e-3
                        ? x * 0.886226925452758014 *
                              (1 + x * x * (0.261799387799149437 + x * x * 0.143931730849219813))
                        : __sarek_erfcinv(1.0L - x))
SAREK_HOST_FUNCTION(normcdfinv, -1.41421356237309504880 * __sarek_erfcinv(2 * x))
SAREK_HOST_FUNCTION(rsqrt, 1 / sqrt(x))
SAREK_HOST_FUNCTION(rcbrt, 1 / cbrt(x))
SAREK_HOST_FUNCTION(sinpi, (double)sinl(3.14159265358979323846264L * remainder(x, 2)))
SAREK_HOST_FUNCTION(cospi, sinpi(0.5 - fabs(remainder(x, 2))))
SAREK_HOST_FUNCTION(normcdf, erfc(-x * 0.707106781186547524401) / 2)

// The packed operations that half and bfloat16 are made of.
#define SAREK_HOST_PACKED(name, packing, type, result)                                           \
  inline unsigned short __sarek_packed_##name##_##packing(unsigned short a, unsigned short b) {  \
    const float x = __sarek_from_##type(a), y = __sarek_from_##type(b);                          \
    return result;                                                                               \
  }                                                                                              \
  inline unsigned __sarek_packed_##name##_##packing(unsigned a, unsigned b) {                    \
    return __sarek_packed_##name##_##packing((uint16_t)a, (uint16_t)b) |                         \
           (unsigned)__sarek_packed_##name##_##packing((uint16_t)(a >> 16), (uint16_t)(b >> 16)) \
               << 16;                                                                            \
  }
#define SAREK_HOST_PACKING(packing, type)                               \
  SAREK_HOST_PACKED(add, packing, type, __sarek_to_##type(x + y))       \
  SAREK_HOST_PACKED(sub, packing, type, __sarek_to_##type(x - y))       \
  SAREK_HOST_PACKED(mul, packing, type, __sarek_to_##type(x* y))        \
  SAREK_HOST_PACKED(min, packing, type, __sarek_to_##type(fminf(x, y))) \
  SAREK_HOST_PACKED(max, packing, type, __sarek_to_##type(fmaxf(x, y))) \
  SAREK_HOST_PACKED(eq, packing, type, -(x == y))                       \
  SAREK_HOST_PACKED(ne, packing, type, -(x != y))                       \
  SAREK_HOST_PACKED(lt, packing, type, -(x < y))                        \
  SAREK_HOST_PACKED(le, packing, type, -(x <= y))                       \
  inline unsigned __sarek_packed_narrow_##packing(float x, float y) {   \
    return __sarek_to_##type(x) | (unsigned)__sarek_to_##type(y) << 16; \
  }
SAREK_HOST_PACKING(f16, half)
SAREK_HOST_PACKING(bf16, bfloat)

namespace __sarek {
inline float relaxed_div(float a, float b) { return a / b; }
}  // namespace __sarek
template <typename T>
T __sarek_whole(float x) {
  return x != x && __is_integral(T) ? T((sizeof(T) == 8 ? 1ULL : 0) << 63) : T(x);
}
