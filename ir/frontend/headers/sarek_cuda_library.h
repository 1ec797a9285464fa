// CUDA's part of sarek_library.h.
#define SAREK_ILOGB_NAN INT_MIN

#define SAREK_MORE_FLOATS(T, U, M, B)                                                            \
  SAREK_DEFINE(T, rcbrt)(T x) { return 1 / cbrt(x); }                                            \
  SAREK_DEFINE(T, rhypot)(T x, T y) { return 1 / hypot(x, y); }                                  \
  SAREK_DEFINE(T, norm3d)(T x, T y, T z) { return hypot(hypot(x, y), z); }                       \
  SAREK_DEFINE(T, rnorm3d)(T x, T y, T z) { return 1 / hypot(hypot(x, y), z); }                  \
  SAREK_DEFINE(T, scalbln)(T x, long n) { return ldexp(x, (int)min(max(n, -9999L), 9999L)); }    \
  /* The tail is steep, so the rounding of the argument is made good. */                         \
  SAREK_DEFINE(T, normcdf)(T x) {                                                                \
    const T root = M_SQRT1_2, z = -x * root;                                                     \
    const T lost =                                                                               \
        fma(-x, root, -z) - x * (T)(sizeof(T) == 4 ? M_SQRT1_2 - root : -4.833646656726457e-17); \
    const T tail = erfc(z) / 2;                                                                  \
    return z > 1 && z < 30 ? tail - 2 * z * lost * tail : tail;                                  \
  }                                                                                              \
  /* Winitzki's estimate, and then Halley's method. */                                           \
  SAREK_DEFINE(T, erfinv)(T x) {                                                                 \
    const T size = fabs(x), w = log1p(-size * size), t = (T)4.330746750799873 + w / 2;           \
    T y = size < (T)0.1 ? size * (T)0.886226925452758 : sqrt(sqrt(t * t - w / (T)0.147) - t);    \
    for (int round = 0; round < 3; ++round) {                                                    \
      const T excess = size < (T)0.5 ? erf(y) - size : (1 - size) - erfc(y);                     \
      y -= excess / ((T)M_2_SQRTPI * exp(-y * y) + y * excess);                                  \
    }                                                                                            \
    return copysign(size == 1 ? (T)INFINITY : y, x);                                             \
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

SAREK_DEFINE(unsigned, byte_perm)(unsigned low, unsigned high, unsigned picks) {
  const auto byte = [=](int i) {
    return ((picks >> 4 * i & 4 ? high : low) >> 8 * (picks >> 4 * i & 3) & 0xff) << 8 * i;
  };
  return byte(0) | byte(1) | byte(2) | byte(3);
}

#define SAREK_DOT(T, Byte)                                                                      \
  SAREK_DEFINE(T, dp4a)(T a, T b, T c) {                                                        \
    const auto product = [=](int shift) { return (T)(Byte)(a >> shift) * (Byte)(b >> shift); }; \
    return c + product(0) + product(8) + product(16) + product(24);                             \
  }
SAREK_DOT(int, signed char);
SAREK_DOT(unsigned, unsigned char);

// Applies `op` to the packed numbers of two words. It also gets the limits of their type.
template <typename T, typename Op>
__device__ unsigned __sarek_packed(unsigned a, unsigned b, Op op) {
  constexpr int kBits = 8 * sizeof(T), kOnes = (1 << kBits) - 1,
                kLow = T(-1) < 0 ? -(1 << (kBits - 1)) : 0;
  const auto part = [=](int shift) {
    return (unsigned)(op((T)(a >> shift), (T)(b >> shift), kLow, kLow + kOnes) & kOnes) << shift;
  };
  return kBits == 16 ? part(0) | part(16) : part(0) | part(8) | part(16) | part(24);
}
#define SAREK_BY_PARTS(name, sign, result)                                                     \
  SAREK_DEFINE(unsigned, name##2)(unsigned x, unsigned y) {                                    \
    return __sarek_packed<sign short>(x, y,                                                    \
                                      [](int a, int b, int low, int high) { return result; }); \
  }                                                                                            \
  SAREK_DEFINE(unsigned, name##4)(unsigned x, unsigned y) {                                    \
    return __sarek_packed<sign char>(x, y,                                                     \
                                     [](int a, int b, int low, int high) { return result; });  \
  }
SAREK_BY_PARTS(vadd, unsigned, a + b);
SAREK_BY_PARTS(vsub, unsigned, a - b);
SAREK_BY_PARTS(vaddss, signed, min(max(a + b, low), high));
SAREK_BY_PARTS(vaddus, unsigned, min(a + b, high));
SAREK_BY_PARTS(vsubss, signed, min(max(a - b, low), high));
SAREK_BY_PARTS(vsubus, unsigned, max(a - b, low));
SAREK_BY_PARTS(vcmpeq, unsigned, -(a == b));
SAREK_BY_PARTS(vcmpne, unsigned, -(a != b));
SAREK_BY_PARTS(vmaxs, signed, max(a, b));
SAREK_BY_PARTS(vmaxu, unsigned, max(a, b));
SAREK_BY_PARTS(vmins, signed, min(a, b));
SAREK_BY_PARTS(vminu, unsigned, min(a, b));
SAREK_BY_PARTS(vabsdiffu, unsigned, abs(a - b));
SAREK_BY_PARTS(vavgu, unsigned, (a + b + 1) >> 1);
