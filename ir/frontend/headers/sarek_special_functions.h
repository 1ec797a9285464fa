// CUDA's math functions beyond C's: a part of sarek_library.h, which includes it once with T as
// float and once as double. SAREK_BY_WIDTH picks the first or the second of two constants.

SAREK_DEFINE(T, rcbrt)(T x) { return 1 / cbrt(x); }
SAREK_DEFINE(T, scalbln)(T x, long n) { return ldexp(x, (int)min(max(n, -9999L), 9999L)); }

// A power of two that keeps the sum of many squares in range.
SAREK_DEFINE(T, scale_for)(T largest) {
  const T far = SAREK_BY_WIDTH(0x1p45f, 0x1p480), step = SAREK_BY_WIDTH(0x1p90f, 0x1p600);
  return largest > far ? 1 / step : largest < 1 / far ? step : 1;
}
// An infinite part outweighs a NaN.
SAREK_DEFINE(T, norm_from)(T squares, T largest, T scale, bool inverts) {
  const T root = isinf(largest) ? largest : sqrt(squares);
  return inverts ? scale / root : root / scale;
}
SAREK_DEFINE(T, norm_of)(T a, T b, T c, T d, bool inverts) {
  const T largest = fmax(fmax(fabs(a), fabs(b)), fmax(fabs(c), fabs(d)));
  const T scale = __sarek_scale_for(largest);
  a *= scale, b *= scale, c *= scale, d *= scale;
  return __sarek_norm_from((a * a + b * b) + (c * c + d * d), largest, scale, inverts);
}
SAREK_DEFINE(T, norm_of)(int count, const T* parts, bool inverts) {
  T largest = 0, squares = 0;
  for (int i = 0; i < count; ++i) largest = fmax(largest, fabs(parts[i]));
  const T scale = __sarek_scale_for(largest);
  for (int i = 0; i < count; ++i) squares = squares + (parts[i] * scale) * (parts[i] * scale);
  return __sarek_norm_from(squares, largest, scale, inverts);
}
SAREK_DEFINE(T, rhypot)(T a, T b) { return __sarek_norm_of(a, b, 0, 0, true); }
SAREK_DEFINE(T, norm3d)(T a, T b, T c) { return __sarek_norm_of(a, b, c, 0, false); }
SAREK_DEFINE(T, rnorm3d)(T a, T b, T c) { return __sarek_norm_of(a, b, c, 0, true); }
SAREK_DEFINE(T, norm4d)(T a, T b, T c, T d) { return __sarek_norm_of(a, b, c, d, false); }
SAREK_DEFINE(T, rnorm4d)(T a, T b, T c, T d) { return __sarek_norm_of(a, b, c, d, true); }

// The tail is steep, so the rounding of the argument is made good.
SAREK_DEFINE(T, normcdf)(T x) {
  const T root = M_SQRT1_2, z = -x * root;
  const T lost = fma(-x, root, -z) - x * SAREK_BY_WIDTH(1.21016175e-8f, -4.833646656726457e-17);
  const T tail = erfc(z) / 2;
  return z > 1 && z < 30 ? tail - 2 * z * lost * tail : tail;
}

// Where erfc would underflow, its asymptotic series has converged.
SAREK_DEFINE(T, erfcx)(T x) {
  const T square = x * x;
  if (x > SAREK_BY_WIDTH(8, 26)) {
    const T z = (T)0.5 / square;
    return (T)(M_2_SQRTPI / 2) / x *
           (1 - z * (1 - z * (3 - z * (15 - z * (105 - z * (945 - z * (10395 - z * 135135)))))));
  }
  const T near = exp(square) * erfc(x);
  return isinf(near) ? near : near + near * fma(x, x, -square);
}

// Winitzki's estimate of |erfinv(x)|, from log(1 - x^2).
SAREK_DEFINE(T, near_erfinv)(T logarithm) {
  const T t = (T)4.330746750799873 + logarithm / 2;
  return sqrt(sqrt(t * t - logarithm / (T)0.147) - t);
}
// By Halley's method.
SAREK_DEFINE(T, erfinv)(T x) {
  const T size = fabs(x);
  T y = size < (T)0.1 ? size * (T)0.886226925452758 : __sarek_near_erfinv(log1p(-size * size));
  for (int round = 0; round < 3; ++round) {
    const T excess = size < (T)0.5 ? erf(y) - size : (1 - size) - erfc(y);
    y -= excess / ((T)M_2_SQRTPI * exp(-y * y) + y * excess);
  }
  return copysign(size == 1 ? (T)INFINITY : size < 1 ? y : (T)NAN, x);
}
// In the tails, by Newton's method on the logarithm, which neither underflows nor bends much.
SAREK_DEFINE(T, erfcinv)(T x) {
  const T tail = x > 1 ? 2 - x : x;
  if (tail >= (T)0.5) return __sarek_erfinv(1 - x);
  const T wanted = log(tail);
  T y = __sarek_near_erfinv(wanted + log(2 - tail));
  for (int round = 0; round < SAREK_BY_WIDTH(2, 3); ++round) {
    const T scaled = __sarek_erfcx(y);
    y += (log(scaled) - fma(y, y, wanted)) * scaled / (T)M_2_SQRTPI;
  }
  return copysign(tail == 0 ? (T)INFINITY : y, 1 - x);
}
SAREK_DEFINE(T, normcdfinv)(T p) {
  return copysign((T)M_SQRT2 * __sarek_erfcinv(2 * p), p - (T)0.5);
}

#include <sarek_bessel.h>
