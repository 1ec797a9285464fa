// OpenCL's part of sarek_library.h.
#define SAREK_ILOGB_NAN FP_ILOGBNAN

#define SAREK_MORE_FLOATS(T, U, M, B)                                                            \
  /* A multiple of pi / 4 must come out exact, however the angle and the quotient round. */      \
  SAREK_DEFINE(T, half_turns)(T angle, bool is_multiple) {                                       \
    const T turns = angle / SAREK_PI_##T;                                                        \
    return is_multiple ? rint(turns * 4) * 0.25f : turns;                                        \
  }                                                                                              \
  SAREK_DEFINE(T, acospi)(T x) { return __sarek_half_turns(acos(x), x == rint(x)); }             \
  SAREK_DEFINE(T, asinpi)(T x) { return __sarek_half_turns(asin(x), x == rint(x)); }             \
  SAREK_DEFINE(T, atanpi)(T x) { return __sarek_half_turns(atan(x), isinf(x)); }                 \
  SAREK_DEFINE(T, atan2pi)(T y, T x) {                                                           \
    return __sarek_half_turns(atan2(y, x), x == 0 || y == 0 || isinf(x) || isinf(y));            \
  }                                                                                              \
  SAREK_DEFINE(T, tanpi)(T x) { return sinpi(x) / cospi(x); }                                    \
  SAREK_DEFINE(T, maxmag)(T x, T y) {                                                            \
    return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y);                           \
  }                                                                                              \
  SAREK_DEFINE(T, minmag)(T x, T y) {                                                            \
    return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y);                           \
  }                                                                                              \
  SAREK_DEFINE(T, nan)(U code) {                                                                 \
    return SAREK_AS(T, (U)(4 * B + 3) << (M - 1) | code & ((U)1 << M) - 1);                      \
  }                                                                                              \
  SAREK_DEFINE(bool, isnormal)(T x) { return isfinite(x) && fabs(x) >= SAREK_AS(T, (U)1 << M); } \
  SAREK_DEFINE(bool, isordered)(T x, T y) { return x == x && y == y; }                           \
  SAREK_DEFINE(bool, isunordered)(T x, T y) { return x != x || y != y; }                         \
  SAREK_DEFINE(bool, islessgreater)(T x, T y) { return x < y || y < x; }                         \
  SAREK_DEFINE(T, lgamma_r)(T x, int* sign) {                                                    \
    *sign = x <= 0 && x == floor(x) ? 0 : x < 0 && fmod(floor(x), 2) != 0 ? -1 : 1;              \
    return lgamma(x);                                                                            \
  }                                                                                              \
  /* The rounding of 1 / n is made good. */                                                      \
  SAREK_DEFINE(T, rootn)(T x, int n) {                                                           \
    if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;                                             \
    const T inverse = (T)1 / n, lost = fma(-(T)n, inverse, (T)1) / n;                            \
    T root = pow(fabs(x), inverse);                                                              \
    if (root != 0 && isfinite(root)) root = fma(root, lost * log(fabs(x)), root);                \
    return n % 2 != 0 ? copysign(root, x) : root;                                                \
  }
#define SAREK_PI_float M_PI_F
#define SAREK_PI_double M_PI
#ifdef cl_khr_fp16
SAREK_NEIGHBOUR(half, ushort);
SAREK_DEFINE(half, nan)(ushort code) { return SAREK_AS(half, (ushort)(0x7e00 | code & 0x1ff)); }
SAREK_DEFINE(bool, isnormal)(half x) { return isfinite(x) && fabs((float)x) >= 0x1p-14f; }
#endif

// U is T without its sign.
#define SAREK_INTEGERS(T, U, LOW, HIGH)                                         \
  SAREK_DEFINE(T, add_sat)(T a, T b) {                                          \
    return b > 0 ? (a > HIGH - b ? HIGH : a + b) : a < LOW - b ? LOW : a + b;   \
  }                                                                             \
  SAREK_DEFINE(T, sub_sat)(T a, T b) {                                          \
    return b > 0 ? (a < LOW + b ? LOW : a - b) : a > HIGH + b ? HIGH : a - b;   \
  }                                                                             \
  SAREK_DEFINE(T, ctz)(T x) { return popcount((T)(~x & (x - 1))); }             \
  SAREK_DEFINE(T, mad_sat)(T a, T b, T c) {                                     \
    const U low = (U)a * (U)b + (U)c;                                           \
    const T high = mul_hi(a, b) + (c < 0 ? -1 : 0) + (low < (U)c);              \
    return high == ((T)low < 0 ? (T) - 1 : 0) ? (T)low : high < 0 ? LOW : HIGH; \
  }
SAREK_INTEGERS(char, uchar, CHAR_MIN, CHAR_MAX);
SAREK_INTEGERS(uchar, uchar, 0, UCHAR_MAX);
SAREK_INTEGERS(short, ushort, SHRT_MIN, SHRT_MAX);
SAREK_INTEGERS(ushort, ushort, 0, USHRT_MAX);
SAREK_INTEGERS(int, uint, INT_MIN, INT_MAX);
SAREK_INTEGERS(uint, uint, 0, UINT_MAX);
SAREK_INTEGERS(long, ulong, LONG_MIN, LONG_MAX);
SAREK_INTEGERS(ulong, ulong, 0, ULONG_MAX);
#define SAREK_UPSAMPLE(Wide, T)                                                                \
  SAREK_DEFINE(Wide, upsample)(T high, u##T low) { return (Wide)high << 8 * sizeof(T) | low; } \
  SAREK_DEFINE(u##Wide, upsample)(u##T high, u##T low) {                                       \
    return (u##Wide)high << 8 * sizeof(T) | low;                                               \
  }
SAREK_UPSAMPLE(short, char);
SAREK_UPSAMPLE(int, short);
SAREK_UPSAMPLE(long, int);
