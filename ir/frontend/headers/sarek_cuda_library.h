// CUDA's part of sarek_library.h.
#define SAREK_ILOGB_NAN INT_MIN
#define SAREK_MORE_FLOATS(T, U, M, B)

#include <sarek_directed.h>

#define T float
#define SAREK_BY_WIDTH(narrow, wide) narrow
#include <sarek_special_functions.h>
#undef T
#undef SAREK_BY_WIDTH
#define T double
#define SAREK_BY_WIDTH(narrow, wide) wide
#include <sarek_special_functions.h>
#undef T

// Pointers have no type by which to find an overload.
SAREK_DEFINE(float, normf)(int n, const float* parts) { return __sarek_norm_of(n, parts, false); }
SAREK_DEFINE(float, rnormf)(int n, const float* parts) { return __sarek_norm_of(n, parts, true); }
SAREK_DEFINE(double, norm)(int n, const double* parts) { return __sarek_norm_of(n, parts, false); }
SAREK_DEFINE(double, rnorm)(int n, const double* parts) { return __sarek_norm_of(n, parts, true); }

SAREK_DEFINE(unsigned, uhadd)(unsigned a, unsigned b) { return (a & b) + ((a ^ b) >> 1); }
SAREK_DEFINE(unsigned, urhadd)(unsigned a, unsigned b) { return (a | b) - ((a ^ b) >> 1); }

// The |count|-th set bit from `base` on, upwards or downwards. For 0, only `base` itself.
SAREK_DEFINE(unsigned, fns)(unsigned mask, unsigned base, int count) {
  if (count == 0) return mask >> base & 1 ? base : ~0U;
  const int step = count > 0 ? 1 : -1;
  for (unsigned at = base; at < 32; at += step) {
    if ((mask >> at & 1) != 0 && (count -= step) == 0) return at;
  }
  return ~0U;
}

SAREK_DEFINE(unsigned, brev)(unsigned x) {
  x = x >> 1 & 0x55555555 | (x & 0x55555555) << 1;
  x = x >> 2 & 0x33333333 | (x & 0x33333333) << 2;
  x = x >> 4 & 0x0f0f0f0f | (x & 0x0f0f0f0f) << 4;
  x = x >> 8 & 0x00ff00ff | (x & 0x00ff00ff) << 8;
  return x >> 16 | x << 16;
}
SAREK_DEFINE(unsigned long, brevll)(unsigned long x) {
  return (unsigned long)__sarek_brev(x) << 32 | __sarek_brev(x >> 32);
}

SAREK_DEFINE(unsigned, funnelshift_lc)(unsigned low, unsigned high, unsigned n) {
  return n == 0 ? high : n >= 32 ? low : high << n | low >> (32 - n);
}
SAREK_DEFINE(unsigned, funnelshift_rc)(unsigned low, unsigned high, unsigned n) {
  return __sarek_funnelshift_lc(low, high, 32 - min(n, 32U));
}
SAREK_DEFINE(unsigned, funnelshift_l)(unsigned low, unsigned high, unsigned n) {
  return __sarek_funnelshift_lc(low, high, n % 32);
}
SAREK_DEFINE(unsigned, funnelshift_r)(unsigned low, unsigned high, unsigned n) {
  return __sarek_funnelshift_rc(low, high, n % 32);
}

SAREK_DEFINE(unsigned short, nv_bswap16)(unsigned short x) { return x << 8 | x >> 8; }
SAREK_DEFINE(unsigned, nv_bswap32)(unsigned x) { return __byte_perm(x, 0, 0x0123); }
SAREK_DEFINE(unsigned long, nv_bswap64)(unsigned long x) {
  return (unsigned long)__sarek_nv_bswap32(x) << 32 | __sarek_nv_bswap32(x >> 32);
}

// GCC's, which the standard library uses.
SAREK_DEFINE(unsigned short, bswap16)(unsigned short x) { return __sarek_nv_bswap16(x); }
SAREK_DEFINE(unsigned, bswap32)(unsigned x) { return __sarek_nv_bswap32(x); }
SAREK_DEFINE(unsigned long, bswap64)(unsigned long x) { return __sarek_nv_bswap64(x); }
#define SAREK_BIT_COUNTS(size, T, count)                                     \
  SAREK_DEFINE(int, ctz##size)(unsigned T x) { return count(~x & (x - 1)); } \
  SAREK_DEFINE(int, ffs##size)(T x) { return __ffsll(x); }                   \
  SAREK_DEFINE(int, parity##size)(unsigned T x) { return count(x) & 1; }
SAREK_BIT_COUNTS(, int, __popc);
SAREK_BIT_COUNTS(l, long, __popcll);
SAREK_BIT_COUNTS(ll, long, __popcll);
SAREK_DEFINE(int, clzl)(unsigned long x) { return __clzll(x); }
SAREK_DEFINE(int, popcountl)(unsigned long x) { return __popcll(x); }
SAREK_DEFINE(int, popcountll)(unsigned long x) { return __popcll(x); }

#define SAREK_DOT(T, sign)                                                                       \
  SAREK_DEFINE(T, dp2a_lo)(T a, T b, T c) {                                                      \
    return c + (T)(sign short)a * (sign char)b + (T)(sign short)(a >> 16) * (sign char)(b >> 8); \
  }                                                                                              \
  SAREK_DEFINE(T, dp2a_hi)(T a, T b, T c) { return __sarek_dp2a_lo(a, b >> 16, c); }
SAREK_DOT(int, signed);
SAREK_DOT(unsigned, unsigned);
