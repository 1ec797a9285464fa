// Built-ins that are written in what both languages share. builtins.h calls __sarek_NAME for a
// function NAME that it has no other meaning for, once for each component of a vector.
#pragma clang system_header

#ifdef __OPENCL_C_VERSION__
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#define SAREK_DEFINE(result, name) __attribute__((overloadable)) result __sarek_##name
#define SAREK_AS(type, x) __builtin_astype(x, type)
#else
#define SAREK_DEFINE(result, name) __device__ inline result __sarek_##name
#define SAREK_AS(type, x) __builtin_bit_cast(type, x)
#endif

#define SAREK_NEIGHBOUR(T, U)                                          \
  SAREK_DEFINE(T, nextafter)(T x, T y) {                               \
    const U bits = SAREK_AS(U, x), sign = (U)1 << (8 * sizeof(U) - 1); \
    if (x != x || y != y) return x + y;                                \
    if (x == y) return y;                                              \
    if (x == 0) return SAREK_AS(T, (U)(SAREK_AS(U, y) & sign | 1));    \
    return SAREK_AS(T, (U)((x < y) == (x > 0) ? bits + 1 : bits - 1)); \
  }

// U is as wide as T, which has M bits of fraction and the bias B.
#define SAREK_FLOATS(T, U, M, B)                                                            \
  SAREK_NEIGHBOUR(T, U);                                                                    \
  SAREK_DEFINE(T, frexp)(T x, int* exponent) {                                              \
    const U field = (U)(2 * B + 1) << M;                                                    \
    const int is_tiny = (SAREK_AS(U, x) & field) == 0;                                      \
    const U bits = SAREK_AS(U, is_tiny ? x * (T)((U)1 << M) : x);                           \
    const int is_plain = x != 0 && isfinite(x);                                             \
    *exponent = is_plain ? (int)((bits & field) >> M) - (B - 1) - (is_tiny ? M : 0) : 0;    \
    return is_plain ? SAREK_AS(T, bits & ~field | (U)(B - 1) << M) : x;                     \
  }                                                                                         \
  SAREK_DEFINE(int, ilogb)(T x) {                                                           \
    int exponent;                                                                           \
    __sarek_frexp(x, &exponent);                                                            \
    return x == 0 ? INT_MIN : x != x ? SAREK_ILOGB_NAN : isinf(x) ? INT_MAX : exponent - 1; \
  }                                                                                         \
  SAREK_DEFINE(T, logb)(T x) {                                                              \
    return x == 0 ? (T) - INFINITY : isfinite(x) ? (T)__sarek_ilogb(x) : fabs(x);           \
  }                                                                                         \
  /* Each step is exact. The quotient has its last seven bits. */                           \
  SAREK_DEFINE(T, remquo)(T x, T y, int* quotient) {                                        \
    const T unit = fabs(y);                                                                 \
    T rest = fmod(fabs(x), unit * 128);                                                     \
    int count = 0;                                                                          \
    for (int step = 64; step > 0; step >>= 1) {                                             \
      const T part = unit * step;                                                           \
      if (rest >= part) rest -= part, count += step;                                        \
    }                                                                                       \
    const T other = unit - rest;                                                            \
    if (rest > other || (rest == other && count % 2 != 0)) rest = -other, ++count;          \
    *quotient = !signbit(x) == !signbit(y) ? count % 128 : -(count % 128);                  \
    return signbit(x) ? -rest : rest;                                                       \
  }                                                                                         \
  SAREK_DEFINE(T, remainder)(T x, T y) {                                                    \
    int quotient;                                                                           \
    return __sarek_remquo(x, y, &quotient);                                                 \
  }                                                                                         \
  SAREK_MORE_FLOATS(T, U, M, B);

#ifdef __OPENCL_C_VERSION__
#include <sarek_opencl_library.h>
// These need the integer functions.
#include <sarek_opencl_groups.h>
#else
#include <sarek_cuda_library.h>
#endif

SAREK_FLOATS(float, unsigned, 23, 127);
#if defined(cl_khr_fp64) || !defined(__OPENCL_C_VERSION__)
SAREK_FLOATS(double, unsigned long, 52, 1023);
#endif

#define SAREK_AVERAGES(T)                                                       \
  SAREK_DEFINE(T, hadd)(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); } \
  SAREK_DEFINE(T, rhadd)(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
SAREK_AVERAGES(signed char);
SAREK_AVERAGES(unsigned char);
SAREK_AVERAGES(short);
SAREK_AVERAGES(unsigned short);
SAREK_AVERAGES(int);
SAREK_AVERAGES(unsigned);
SAREK_AVERAGES(long);
SAREK_AVERAGES(unsigned long);
