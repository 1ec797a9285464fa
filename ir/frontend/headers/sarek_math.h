// The prelude's floating-point functions and conversions.

template <typename... T>
using __sarek_numbers = __sarek_if<(... && (__is_convertible(T, double) || __is_enum(T)))>;

// The templates promote integer and mixed arguments to double, as <cmath> does.
#define SAREK_MATH1(name)                       \
  __device__ float name##f(float);              \
  __device__ float name(float);                 \
  __device__ double name(double);               \
  template <typename A, __sarek_numbers<A> = 0> \
  __device__ double name(A a) {                 \
    return name((double)a);                     \
  }                                             \
  namespace std {                               \
  using ::name, ::name##f;                      \
  }
#define SAREK_MATH2(name)                                      \
  __device__ float name##f(float, float);                      \
  __device__ float name(float, float);                         \
  __device__ double name(double, double);                      \
  template <typename A, typename B, __sarek_numbers<A, B> = 0> \
  __device__ double name(A a, B b) {                           \
    return name((double)a, (double)b);                         \
  }                                                            \
  namespace std {                                              \
  using ::name, ::name##f;                                     \
  }
SAREK_MATH1(fabs);
SAREK_MATH1(sqrt);
SAREK_MATH1(rsqrt);
SAREK_MATH1(cbrt);
SAREK_MATH1(floor);
SAREK_MATH1(ceil);
SAREK_MATH1(trunc);
SAREK_MATH1(round);
SAREK_MATH1(rint);
SAREK_MATH1(nearbyint);
SAREK_MATH1(exp);
SAREK_MATH1(exp2);
SAREK_MATH1(exp10);
SAREK_MATH1(expm1);
SAREK_MATH1(log);
SAREK_MATH1(log2);
SAREK_MATH1(log10);
SAREK_MATH1(log1p);
SAREK_MATH1(sin);
SAREK_MATH1(cos);
SAREK_MATH1(tan);
SAREK_MATH1(sinpi);
SAREK_MATH1(cospi);
SAREK_MATH1(asin);
SAREK_MATH1(acos);
SAREK_MATH1(atan);
SAREK_MATH1(sinh);
SAREK_MATH1(cosh);
SAREK_MATH1(tanh);
SAREK_MATH1(asinh);
SAREK_MATH1(acosh);
SAREK_MATH1(atanh);
SAREK_MATH1(erf);
SAREK_MATH1(erfc);
SAREK_MATH1(tgamma);
SAREK_MATH1(lgamma);
__device__ inline float pow(float a, int b);
SAREK_MATH2(fmin);
SAREK_MATH2(fmax);
SAREK_MATH2(fdim);
SAREK_MATH2(fmod);
SAREK_MATH2(copysign);
SAREK_MATH2(pow);
SAREK_MATH2(atan2);
SAREK_MATH2(hypot);
namespace __sarek {
__device__ float pown(float, int);
}
__device__ inline float pow(float a, int b) { return __sarek::pown(a, b); }

SAREK_MATH1(logb);
SAREK_MATH1(rcbrt);
SAREK_MATH1(normcdf);
SAREK_MATH1(erfinv);
SAREK_MATH2(nextafter);
SAREK_MATH2(remainder);
SAREK_MATH2(rhypot);

#define SAREK_FLOATING(type, f)                                                          \
  __device__ type fma##f(type, type, type);                                              \
  __device__ type ldexp##f(type, int), scalbn##f(type, int);                             \
  __device__ type modf##f(type, type*), frexp##f(type, int*);                            \
  __device__ type remquo##f(type, type, int*), scalbln##f(type, long);                   \
  __device__ type norm3d##f(type, type, type), rnorm3d##f(type, type, type);             \
  __device__ type norm4d##f(type, type, type, type), rnorm4d##f(type, type, type, type); \
  __device__ type erfcinv##f(type), erfcx##f(type), normcdfinv##f(type);                 \
  __device__ type j0##f(type), j1##f(type), jn##f(int, type), cyl_bessel_i0##f(type);    \
  __device__ type y0##f(type), y1##f(type), yn##f(int, type), cyl_bessel_i1##f(type);    \
  __device__ int ilogb##f(type);                                                         \
  __device__ inline void sincospi##f(type x, type* sine, type* cosine) {                 \
    *sine = sinpi(x);                                                                    \
    *cosine = cospi(x);                                                                  \
  }                                                                                      \
  __device__ void sincos##f(type, type*, type*);                                         \
  __device__ inline long lrint##f(type x) { return rint(x); }                            \
  __device__ inline long lround##f(type x) { return round(x); }                          \
  __device__ inline long long llrint##f(type x) { return rint(x); }                      \
  __device__ inline long long llround##f(type x) { return round(x); }
SAREK_FLOATING(float, f);
SAREK_FLOATING(float, );
SAREK_FLOATING(double, );
__device__ float normf(int, const float*), rnormf(int, const float*);
__device__ double norm(int, const double*), rnorm(int, const double*);

template <typename A, typename B, typename C, __sarek_numbers<A, B, C> = 0>
__device__ double fma(A a, B b, C c) {
  return fma((double)a, (double)b, (double)c);
}
template <typename A, __sarek_numbers<A> = 0>
__device__ double ldexp(A a, int n) {
  return ldexp((double)a, n);
}
__device__ inline float nanf(const char*) { return __builtin_nanf(""); }
__device__ inline double nan(const char*) { return __builtin_nanf(""); }

#define SAREK_NUMBER(type)         \
  __device__ type min(type, type); \
  __device__ type max(type, type);
SAREK_NUMBER(int);
SAREK_NUMBER(unsigned);
SAREK_NUMBER(long);
SAREK_NUMBER(unsigned long);
SAREK_NUMBER(long long);
SAREK_NUMBER(unsigned long long);
SAREK_NUMBER(float);
SAREK_NUMBER(double);
#define SAREK_MIXED(wide, other)                                          \
  __device__ inline wide min(wide a, other b) { return min(a, (wide)b); } \
  __device__ inline wide min(other a, wide b) { return min((wide)a, b); } \
  __device__ inline wide max(wide a, other b) { return max(a, (wide)b); } \
  __device__ inline wide max(other a, wide b) { return max((wide)a, b); }
SAREK_MIXED(unsigned, int);
SAREK_MIXED(unsigned long, long);
SAREK_MIXED(unsigned long long, long long);
SAREK_MIXED(double, float);

__device__ int abs(int);
__device__ long abs(long);
__device__ long long abs(long long);
__device__ float abs(float);
__device__ double abs(double);
__device__ inline long labs(long x) { return abs(x); }
__device__ inline long long llabs(long long x) { return abs(x); }
#define SAREK_CLASSIFY(name)    \
  __device__ bool name(float);  \
  __device__ bool name(double); \
  namespace std {               \
  using ::name;                 \
  }
SAREK_CLASSIFY(isnan);
SAREK_CLASSIFY(isinf);
SAREK_CLASSIFY(isfinite);
SAREK_CLASSIFY(signbit);
__device__ inline bool isnormal(float x) { return isfinite(x) && fabsf(x) >= 0x1p-126f; }
__device__ inline bool isnormal(double x) { return isfinite(x) && fabs(x) >= 0x1p-1022; }
namespace std {
using ::abs;
using ::fma;
using ::frexp;
using ::isnormal;
using ::ldexp, ::fmaf, ::ldexpf, ::frexpf, ::modf, ::modff, ::lrint, ::lrintf, ::lround, ::lroundf,
    ::llrint, ::llround, ::scalbn, ::ilogb;
}  // namespace std

__device__ float __expf(float), __exp10f(float), __logf(float), __log2f(float), __log10f(float);
__device__ float __sinf(float), __cosf(float), __tanf(float), __powf(float, float);
__device__ inline void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x);
  *cosine = __cosf(x);
}
__device__ float __tanhf(float);
__device__ int __isnanf(float), __isinff(float), __finitef(float), __signbitf(float);
__device__ int __isnan(double), __isinf(double), __finite(double), __signbit(double);
__device__ inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__device__ float __fdividef(float, float), fdividef(float, float);
__device__ inline double fdivide(double a, double b) { return a / b; }
// A call is its own expression, so these never contract.
#define SAREK_ROUNDED(type, f)                                           \
  __device__ inline type __##f##add_rn(type a, type b) { return a + b; } \
  __device__ inline type __##f##sub_rn(type a, type b) { return a - b; } \
  __device__ inline type __##f##mul_rn(type a, type b) { return a * b; } \
  __device__ inline type __##f##div_rn(type a, type b) { return a / b; } \
  __device__ inline type __##f##rcp_rn(type a) { return 1 / a; }         \
  __device__ inline type __##f##sqrt_rn(type a) { return sqrt(a); }
SAREK_ROUNDED(float, f);
SAREK_ROUNDED(double, d);
__device__ inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
__device__ inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
__device__ inline float __fmaf_ieee_rn(float a, float b, float c) { return fmaf(a, b, c); }

enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
#define SAREK_DIRECTIONS(result, name, ...) \
  __device__ result name##_rz(__VA_ARGS__), name##_rd(__VA_ARGS__), name##_ru(__VA_ARGS__);
#define SAREK_DIRECTED_OPERATIONS(type, f)        \
  SAREK_DIRECTIONS(type, __##f##add, type, type); \
  SAREK_DIRECTIONS(type, __##f##sub, type, type); \
  SAREK_DIRECTIONS(type, __##f##mul, type, type); \
  SAREK_DIRECTIONS(type, __##f##div, type, type); \
  SAREK_DIRECTIONS(type, __##f##rcp, type);       \
  SAREK_DIRECTIONS(type, __##f##sqrt, type);
SAREK_DIRECTED_OPERATIONS(float, f);
SAREK_DIRECTED_OPERATIONS(double, d);
SAREK_DIRECTIONS(float, __fmaf, float, float, float);
SAREK_DIRECTIONS(float, __fmaf_ieee, float, float, float);
SAREK_DIRECTIONS(double, __fma, double, double, double);
#define SAREK_ON_PAIRS(pairs, each)                              \
  template <typename... Pairs>                                   \
  __device__ float2 pairs(float2 first, Pairs... rest) {         \
    return {each(first.x, rest.x...), each(first.y, rest.y...)}; \
  }
#define SAREK_PAIR_OPERATIONS(mode)              \
  SAREK_ON_PAIRS(__fadd2_##mode, __fadd_##mode); \
  SAREK_ON_PAIRS(__fmul2_##mode, __fmul_##mode); \
  SAREK_ON_PAIRS(__ffma2_##mode, __fmaf_##mode);
SAREK_PAIR_OPERATIONS(rn);
SAREK_PAIR_OPERATIONS(rz);
SAREK_PAIR_OPERATIONS(rd);
SAREK_PAIR_OPERATIONS(ru);

#define SAREK_ROUNDINGS(name, to, from) \
  __device__ to name##_rn(from);        \
  SAREK_DIRECTIONS(to, name, from);
SAREK_ROUNDINGS(__float2int, int, float);
SAREK_ROUNDINGS(__float2uint, unsigned, float);
SAREK_ROUNDINGS(__double2int, int, double);
SAREK_ROUNDINGS(__double2uint, unsigned, double);
SAREK_ROUNDINGS(__float2ll, long long, float);
SAREK_ROUNDINGS(__float2ull, unsigned long long, float);
SAREK_ROUNDINGS(__double2ll, long long, double);
SAREK_ROUNDINGS(__double2ull, unsigned long long, double);
SAREK_ROUNDINGS(__int2float, float, int);
SAREK_ROUNDINGS(__uint2float, float, unsigned);
SAREK_ROUNDINGS(__ll2float, float, long long);
SAREK_ROUNDINGS(__ull2float, float, unsigned long long);
SAREK_ROUNDINGS(__double2float, float, double);
SAREK_ROUNDINGS(__ll2double, double, long long);
SAREK_ROUNDINGS(__ull2double, double, unsigned long long);
__device__ inline double __int2double_rn(int x) { return x; }
__device__ inline double __uint2double_rn(unsigned x) { return x; }
// One step of second order, with an exact residual, rounds every float's correctly.
__device__ inline float __frsqrt_rn(float x) {
  const float near = 1 / sqrtf(x), root = x * near;
  const float residual = fmaf(-fmaf(x, near, -root), near, fmaf(-root, near, 1));
  return residual != residual ? near : fmaf(near * residual, fmaf(residual, 0.375f, 0.5f), near);
}

#define SAREK_BITCAST(name, to, from) \
  __device__ inline to name(from x) { return __builtin_bit_cast(to, x); }
SAREK_BITCAST(__float_as_int, int, float);
SAREK_BITCAST(__float_as_uint, unsigned, float);
SAREK_BITCAST(__int_as_float, float, int);
SAREK_BITCAST(__uint_as_float, float, unsigned);
SAREK_BITCAST(__double_as_longlong, long long, double);
SAREK_BITCAST(__longlong_as_double, double, long long);
__device__ inline int __double2loint(double x) { return __double_as_longlong(x); }
__device__ inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__device__ inline double __hiloint2double(int high, int low) {
  return __longlong_as_double((long long)high << 32 | (unsigned)low);
}
