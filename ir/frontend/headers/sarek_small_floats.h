// What half and bfloat16 share. What is no packed operation of the IR is computed in float, which
// is exact enough that rounding the result to 16 bits is the same as rounding once.
#pragma once
extern "C++" {

// As in NVIDIA's headers, their last bit is the device's.
namespace __sarek {
__device__ float relaxed_div(float, float), relaxed_sqrt(float);
}

// These round to odd, so that a later rounding to fewer bits is the only one that shows.
template <int = 0>
__device__ float __sarek_odd(double x) {
  const float inwards = __double2float_rz(x);
  return __uint_as_float(__float_as_uint(inwards) | (inwards != x));
}
template <typename T>
__device__ float __sarek_narrowed(T x) {
  if constexpr (__is_same(T, float) || sizeof(T) < 4) {
    return x;
  } else if constexpr (__is_integral(T)) {
    const float inwards = sizeof(T) == 4 ? (T(-1) < 0 ? __int2float_rz(x) : __uint2float_rz(x))
                          : T(-1) < 0    ? __ll2float_rz(x)
                                         : __ull2float_rz(x);
    return __uint_as_float(__float_as_uint(inwards) | ((T)inwards != x));
  } else {
    return __sarek_odd(x);
  }
}

// As the GPU converts: a NaN becomes the top bit of 64, and else 0.
template <typename T>
__device__ T __sarek_whole(float x) {
  if constexpr (sizeof(T) == 8 && __is_integral(T)) return x != x ? (T)1 << 63 : (T)x;
  return x;
}

// What depends on F is checked only where it is used, which keeps these headers quick to parse.
#define SAREK_ON_USE            \
  template <typename F = float> \
  SAREK_INLINE

// H is the type, and P a pair of it. `widen` and `narrow` convert between its bits and a float.
// `packing` is the IR's name for it.
#define SAREK_SMALL_FLOAT(H, P, widen, narrow, packing)                                            \
  struct H##_raw {                                                                                 \
    unsigned short x;                                                                              \
  };                                                                                               \
  struct __align__(4) __attribute__((annotate("sarek pair"))) P##_raw {                            \
    unsigned short x, y;                                                                           \
  };                                                                                               \
  struct H {                                                                                       \
    H() = default;                                                                                 \
    constexpr H(H##_raw raw) : __x(raw.x) {}                                                       \
    template <typename T, __sarek_if<__is_arithmetic(T)> = 0>                                      \
    __host__ __device__ H(T x) : __x(narrow(__sarek_narrowed(x))) {}                               \
    template <typename Other, __sarek_if<sizeof(Other::__x) == 2 && !__is_same(Other, H) &&        \
                                         __is_convertible(Other, float)> = 0>                      \
    __host__ __device__ explicit H(const Other& x) : H((float)x) {}                                \
    /* As templates, these leave it trivial to copy. */                                            \
    template <int = 0>                                                                             \
    __host__ __device__ H(const volatile H& other) : __x(other.__x) {}                             \
    template <int = 0>                                                                             \
    __host__ __device__ void operator=(H other) volatile {                                         \
      __x = other.__x;                                                                             \
    }                                                                                              \
    __host__ __device__ operator float() const { return widen(__x); }                              \
    __host__ __device__ operator float() const volatile { return widen(__x); }                     \
    template <typename T, __sarek_if<sizeof(T) == 8 && __is_integral(T)> = 0>                      \
    __host__ __device__ explicit operator T() const {                                              \
      return __sarek_whole<T>(widen(__x));                                                         \
    }                                                                                              \
    __host__ __device__ operator H##_raw() const { return {__x}; }                                 \
    unsigned short __x;                                                                            \
  };                                                                                               \
  struct __align__(4) __attribute__((annotate("sarek pair"))) P {                                  \
    P() = default;                                                                                 \
    constexpr P(const H& low, const H& high) : x(low), y(high) {}                                  \
    constexpr P(P##_raw raw) : x(H##_raw{raw.x}), y(H##_raw{raw.y}) {                              \
      if (!__builtin_is_constant_evaluated()) *this = __builtin_bit_cast(P, raw);                  \
    }                                                                                              \
    __host__ __device__ operator P##_raw() const { return __builtin_bit_cast(P##_raw, *this); }    \
    H x, y;                                                                                        \
  };                                                                                               \
  SAREK_INLINE unsigned __sarek_word_of(P a) { return __builtin_bit_cast(unsigned, a); }           \
  SAREK_INLINE P __sarek_pair_##packing(unsigned word) { return __builtin_bit_cast(P, word); }     \
  __device__ unsigned __sarek_packed_narrow_##packing(float, float);                               \
  SAREK_PACKED_PAIR(H, P, add, packing);                                                           \
  SAREK_PACKED_PAIR(H, P, sub, packing);                                                           \
  SAREK_PACKED_PAIR(H, P, mul, packing);                                                           \
  SAREK_PACKED_PAIR(H, P, min, packing);                                                           \
  SAREK_PACKED_PAIR(H, P, max, packing);                                                           \
  SAREK_INLINE H __hdiv(H a, H b) { return __sarek::relaxed_div(a, b); }                           \
  SAREK_INLINE P __hdiv2(P a, P b) { return {__hdiv(a.x, b.x), __hdiv(a.y, b.y)}; }                \
  SAREK_ARITHMETIC(H, P, add, +);                                                                  \
  SAREK_ARITHMETIC(H, P, sub, -);                                                                  \
  SAREK_ARITHMETIC(H, P, mul, *);                                                                  \
  SAREK_ARITHMETIC(H, P, div, /);                                                                  \
  __device__ unsigned __sarek_packed_eq_##packing(unsigned, unsigned),                             \
      __sarek_packed_ne_##packing(unsigned, unsigned),                                             \
      __sarek_packed_lt_##packing(unsigned, unsigned),                                             \
      __sarek_packed_le_##packing(unsigned, unsigned);                                             \
  SAREK_ORDER(H, P, packing, eq, ==, SAREK_MASK(packing, eq, a, b), !(x < y | x > y),              \
              ~(SAREK_MASK(packing, lt, a, b) | SAREK_MASK(packing, lt, b, a)));                   \
  SAREK_ORDER(H, P, packing, lt, <, SAREK_MASK(packing, lt, a, b), !(x >= y),                      \
              ~SAREK_MASK(packing, le, b, a));                                                     \
  SAREK_ORDER(H, P, packing, le, <=, SAREK_MASK(packing, le, a, b), !(x > y),                      \
              ~SAREK_MASK(packing, lt, b, a));                                                     \
  SAREK_ORDER(H, P, packing, gt, >, SAREK_MASK(packing, lt, b, a), !(x <= y),                      \
              ~SAREK_MASK(packing, le, a, b));                                                     \
  SAREK_ORDER(H, P, packing, ge, >=, SAREK_MASK(packing, le, b, a), !(x < y),                      \
              ~SAREK_MASK(packing, lt, a, b));                                                     \
  SAREK_COMPARISON(H, P, packing, ne, (x < y) | (x > y),                                           \
                   SAREK_MASK(packing, lt, a, b) | SAREK_MASK(packing, lt, b, a));                 \
  SAREK_COMPARISON(H, P, packing, neu, x != y, SAREK_MASK(packing, ne, a, b));                     \
  SAREK_INLINE bool operator!=(H a, H b) { return !(a == b); }                                     \
  SAREK_INLINE bool __hisnan(H a) { return a != a; }                                               \
  SAREK_INLINE int __hisinf(H a) { return isinf((float)a) ? ((float)a < 0 ? -1 : 1) : 0; }         \
  SAREK_INLINE H operator+(H a) { return a; }                                                      \
  SAREK_INLINE P operator+(P a) { return a; }                                                      \
  SAREK_STEP(H, ++, +=, H(F(1)));                                                                  \
  SAREK_STEP(H, --, -=, H(F(1)));                                                                  \
  SAREK_STEP(P, ++, +=, P(F(1), F(1)));                                                            \
  SAREK_STEP(P, --, -=, P(F(1), F(1)));                                                            \
  SAREK_INLINE bool operator!=(P a, P b) { return a.x != b.x && a.y != b.y; }                      \
  SAREK_INLINE P __hisnan2(P a) { return {a.x != a.x, a.y != a.y}; }                               \
  SAREK_ON_USE P __sarek_saturated(P a) {                                                          \
    return __hmin2(__hmax2(a, P(F(0), F(0))), P(F(1), F(1)));                                      \
  }                                                                                                \
  SAREK_SATURATING(H, P, add);                                                                     \
  SAREK_SATURATING(H, P, sub);                                                                     \
  SAREK_SATURATING(H, P, mul);                                                                     \
  SAREK_EXTREME(H, P, max, packing);                                                               \
  SAREK_EXTREME(H, P, min, packing);                                                               \
  SAREK_INLINE H operator-(H a) { return H##_raw{(unsigned short)(a.__x ^ 0x8000)}; }              \
  SAREK_INLINE P operator-(P a) {                                                                  \
    return __sarek_pair_##packing(__sarek_word_of(a) ^ 0x80008000);                                \
  }                                                                                                \
  SAREK_INLINE P __h2div(P a, P b) { return a / b; }                                               \
  SAREK_INLINE H __hneg(H a) { return -a; }                                                        \
  SAREK_INLINE P __hneg2(P a) { return -a; }                                                       \
  SAREK_INLINE H __habs(H a) { return H##_raw{(unsigned short)(a.__x & 0x7fff)}; }                 \
  SAREK_INLINE P __habs2(P a) { return __sarek_pair_##packing(__sarek_word_of(a) & 0x7fff7fff); }  \
  SAREK_UNARY(H, P, hrcp, h2rcp, __sarek::relaxed_div(1, x));                                      \
  SAREK_UNARY(H, P, htanh_approx, h2tanh_approx, tanh(x));                                         \
  SAREK_UNARY(H, P, hsqrt, h2sqrt, __sarek::relaxed_sqrt(x));                                      \
  SAREK_FUNCTION(H, P, rsqrt);                                                                     \
  SAREK_FUNCTION(H, P, exp);                                                                       \
  SAREK_FUNCTION(H, P, exp2);                                                                      \
  SAREK_FUNCTION(H, P, exp10);                                                                     \
  SAREK_FUNCTION(H, P, log);                                                                       \
  SAREK_FUNCTION(H, P, log2);                                                                      \
  SAREK_FUNCTION(H, P, log10);                                                                     \
  SAREK_FUNCTION(H, P, sin);                                                                       \
  SAREK_FUNCTION(H, P, cos);                                                                       \
  SAREK_FUNCTION(H, P, tanh);                                                                      \
  SAREK_FUNCTION(H, P, floor);                                                                     \
  SAREK_FUNCTION(H, P, ceil);                                                                      \
  SAREK_FUNCTION(H, P, trunc);                                                                     \
  SAREK_FUNCTION(H, P, rint);                                                                      \
  __device__ unsigned short __sarek_packed_fma_##packing(unsigned short, unsigned short,           \
                                                         unsigned short);                          \
  __device__ unsigned __sarek_packed_fma_##packing(unsigned, unsigned, unsigned);                  \
  SAREK_INLINE H __hfma(H a, H b, H c) {                                                           \
    return H##_raw{__sarek_packed_fma_##packing(a.__x, b.__x, c.__x)};                             \
  }                                                                                                \
  SAREK_INLINE P __hfma2(P a, P b, P c) {                                                          \
    return __sarek_pair_##packing(                                                                 \
        __sarek_packed_fma_##packing(__sarek_word_of(a), __sarek_word_of(b), __sarek_word_of(c))); \
  }                                                                                                \
  SAREK_ON_USE H __hfma_sat(H a, H b, H c) { return __saturatef((F)__hfma(a, b, c)); }             \
  SAREK_ON_USE P __hfma2_sat(P a, P b, P c) { return __sarek_saturated<F>(__hfma2(a, b, c)); }     \
  SAREK_ON_USE H __hfma_relu(H a, H b, H c) { return __hmax_nan<F>(__hfma(a, b, c), H##_raw{0}); } \
  SAREK_ON_USE P __hfma2_relu(P a, P b, P c) {                                                     \
    return __hmax2_nan<F>(__hfma2(a, b, c), P##_raw{});                                            \
  }                                                                                                \
  SAREK_ON_USE P __hcmadd(P a, P b, P c) {                                                         \
    return __hfma2({-a.y, a.y}, {b.y, b.x}, __hfma2({a.x, a.x}, b, c));                            \
  }                                                                                                \
  SAREK_INLINE float __low2float(P a) { return a.x; }                                              \
  SAREK_INLINE float __high2float(P a) { return a.y; }                                             \
  SAREK_INLINE P __lowhigh2highlow(P a) { return {a.y, a.x}; }                                     \
  SAREK_ATOMIC_SUM(H, unsigned short, packing);                                                    \
  SAREK_ATOMIC_SUM(P, unsigned, packing);

// `name` is how the conversions spell the type.
#define SAREK_CONVERSIONS(H, P, name, packing)                                               \
  SAREK_INLINE H __float2##name(float x) { return x; }                                       \
  SAREK_INLINE H __float2##name##_rn(float x) { return x; }                                  \
  SAREK_INLINE H __double2##name(double x) { return x; }                                     \
  SAREK_INLINE float __##name##2float(H x) { return x; }                                     \
  SAREK_INLINE P __floats2##name##2_rn(float x, float y) {                                   \
    return __sarek_pair_##packing(__sarek_packed_narrow_##packing(x, y));                    \
  }                                                                                          \
  SAREK_INLINE P __float2##name##2_rn(float x) { return __floats2##name##2_rn(x, x); }       \
  SAREK_INLINE P __float22##name##2_rn(float2 v) { return __floats2##name##2_rn(v.x, v.y); } \
  SAREK_INLINE float2 __##name##22float2(P v) { return {v.x, v.y}; }                         \
  SAREK_INLINE P make_##name##2(H x, H y) { return {x, y}; }                                 \
  SAREK_INLINE P __halves2##name##2(H x, H y) { return {x, y}; }                             \
  SAREK_INLINE P __##name##2##name##2(H x) { return {x, x}; }                                \
  SAREK_INLINE H __low2##name(P v) { return v.x; }                                           \
  SAREK_INLINE H __high2##name(P v) { return v.y; }                                          \
  SAREK_INLINE P __low2##name##2(P v) { return {v.x, v.x}; }                                 \
  SAREK_INLINE P __high2##name##2(P v) { return {v.y, v.y}; }                                \
  SAREK_INLINE P __lows2##name##2(P a, P b) { return {a.x, b.x}; }                           \
  SAREK_INLINE P __highs2##name##2(P a, P b) { return {a.y, b.y}; }                          \
  SAREK_INLINE short __##name##_as_short(H x) { return x.__x; }                              \
  SAREK_INLINE unsigned short __##name##_as_ushort(H x) { return x.__x; }                    \
  SAREK_INLINE H __short_as_##name(short x) { return H##_raw{(unsigned short)x}; }           \
  SAREK_INLINE H __ushort_as_##name(unsigned short x) { return H##_raw{x}; }                 \
  SAREK_DIRECTED(H, name, rz, fabsf(near) > fabsf(x), false);                                \
  SAREK_DIRECTED(H, name, rd, near > x, signbit(near));                                      \
  SAREK_DIRECTED(H, name, ru, near < x, !signbit(near));                                     \
  SAREK_WHOLE(H, name, int, int);                                                            \
  SAREK_WHOLE(H, name, uint, unsigned);                                                      \
  SAREK_WHOLE(H, name, short, short);                                                        \
  SAREK_WHOLE(H, name, ushort, unsigned short);                                              \
  SAREK_WHOLE(H, name, ll, long long);                                                       \
  SAREK_WHOLE(H, name, ull, unsigned long long);                                             \
  SAREK_ON_USE signed char __##name##2char_rz(H x) { return (F)x; }                          \
  SAREK_ON_USE unsigned char __##name##2uchar_rz(H x) { return (F)x; }

#define SAREK_PACKED_PAIR(H, P, name, packing)                                                 \
  __device__ unsigned short __sarek_packed_##name##_##packing(unsigned short, unsigned short); \
  __device__ unsigned __sarek_packed_##name##_##packing(unsigned, unsigned);                   \
  SAREK_INLINE H __h##name(H a, H b) {                                                         \
    return H##_raw{__sarek_packed_##name##_##packing(a.__x, b.__x)};                           \
  }                                                                                            \
  SAREK_INLINE P __h##name##2(P a, P b) {                                                      \
    return __sarek_pair_##packing(                                                             \
        __sarek_packed_##name##_##packing(__sarek_word_of(a), __sarek_word_of(b)));            \
  }
#define SAREK_ARITHMETIC(H, P, name, op)                                        \
  SAREK_INLINE H operator op(H a, H b) { return __h##name(a, b); }              \
  SAREK_INLINE P operator op(P a, P b) { return __h##name##2(a, b); }           \
  SAREK_INLINE H& operator op##=(H & a, H b) { return a = __h##name(a, b); }    \
  SAREK_INLINE P& operator op##=(P & a, P b) { return a = __h##name##2(a, b); } \
  SAREK_INLINE H __h##name##_rn(H a, H b) { return __h##name(a, b); }           \
  SAREK_INLINE P __h##name##2_rn(P a, P b) { return __h##name##2(a, b); }
#define SAREK_STEP(T, op, assign, one)                        \
  SAREK_ON_USE T& operator op(T & a) { return a assign one; } \
  SAREK_ON_USE T operator op(T& a, int) {                     \
    const T was = a;                                          \
    return a assign one, was;                                 \
  }
// From here on, results are written in terms of the floats x and y, and masks of the pairs a and b.
#define SAREK_MASK(packing, name, a, b) \
  __sarek_packed_##name##_##packing(__sarek_word_of(a), __sarek_word_of(b))
#define SAREK_COMPARISON(H, P, packing, name, result, mask)                                 \
  SAREK_ON_USE bool __h##name(H a, H b) {                                                   \
    const F x = a, y = b;                                                                   \
    return result;                                                                          \
  }                                                                                         \
  SAREK_ON_USE unsigned __h##name##2_mask(P a, P b) { return mask; }                        \
  SAREK_ON_USE P __h##name##2(P a, P b) {                                                   \
    return __sarek_pair_##packing(__h##name##2_mask < F > (a, b) & H(F(1)).__x * 0x10001U); \
  }                                                                                         \
  SAREK_ON_USE bool __hb##name##2(P a, P b) { return __h##name##2_mask < F > (a, b) == ~0U; }
#define SAREK_ORDER(H, P, packing, name, op, mask, or_unordered, unordered_mask) \
  SAREK_INLINE bool operator op(H a, H b) { return (float)a op(float) b; }       \
  SAREK_INLINE bool operator op(P a, P b) { return mask == ~0U; }                \
  SAREK_COMPARISON(H, P, packing, name, x op y, mask);                           \
  SAREK_COMPARISON(H, P, packing, name##u, or_unordered, unordered_mask);
#define SAREK_SATURATING(H, P, name)                                                   \
  SAREK_ON_USE H __h##name##_sat(H a, H b) { return __saturatef((F)__h##name(a, b)); } \
  SAREK_ON_USE P __h##name##2_sat(P a, P b) { return __sarek_saturated<F>(__h##name##2(a, b)); }
// Both types have the same canonical NaN.
#define SAREK_EXTREME(H, P, name, packing)                                               \
  SAREK_ON_USE H __h##name##_nan(H a, H b) {                                             \
    return __hisnan(a) | __hisnan(b) ? H(H##_raw{0x7fff}) : __h##name(a, b);             \
  }                                                                                      \
  SAREK_ON_USE P __h##name##2_nan(P a, P b) {                                            \
    const unsigned nans = SAREK_MASK(packing, ne, a, a) | SAREK_MASK(packing, ne, b, b); \
    return __sarek_pair_##packing(__sarek_word_of(__h##name##2(a, b)) & ~nans |          \
                                  0x7fff7fff & nans);                                    \
  }
#define SAREK_UNARY(H, P, one, two, result) \
  SAREK_INLINE H one(H a) {                 \
    const float x = a;                      \
    return result;                          \
  }                                         \
  SAREK_INLINE P two(P a) { return {one(a.x), one(a.y)}; }
#define SAREK_FUNCTION(H, P, name) SAREK_UNARY(H, P, h##name, h2##name, name(x));
#define SAREK_DIRECTED(H, name, mode, is_wrong, grows) \
  SAREK_INLINE H __float2##name##_##mode(float x) {    \
    H result = x;                                      \
    const float near = result;                         \
    if (is_wrong) result.__x += grows ? 1 : -1;        \
    return result;                                     \
  }
#define SAREK_WHOLE(H, name, spelling, T)                                                   \
  SAREK_INLINE H __##spelling##2##name##_rn(T x) { return x; }                              \
  SAREK_ON_USE H __##spelling##2##name##_rz(T x) {                                          \
    return __float2##name##_rz((F)__sarek_narrowed(x));                                     \
  }                                                                                         \
  SAREK_ON_USE H __##spelling##2##name##_rd(T x) {                                          \
    return __float2##name##_rd((F)__sarek_narrowed(x));                                     \
  }                                                                                         \
  SAREK_ON_USE H __##spelling##2##name##_ru(T x) {                                          \
    return __float2##name##_ru((F)__sarek_narrowed(x));                                     \
  }                                                                                         \
  SAREK_ON_USE T __##name##2##spelling##_rn(H x) { return __sarek_whole<T>(rintf((F)x)); }  \
  SAREK_ON_USE T __##name##2##spelling##_rz(H x) { return __sarek_whole<T>((F)x); }         \
  SAREK_ON_USE T __##name##2##spelling##_rd(H x) { return __sarek_whole<T>(floorf((F)x)); } \
  SAREK_ON_USE T __##name##2##spelling##_ru(H x) { return __sarek_whole<T>(ceilf((F)x)); }
#define SAREK_ATOMIC_SUM(T, Bits, packing)                                                 \
  __device__ Bits __sarek_atomic_add_##packing(Bits*, Bits);                               \
  __device__ inline T atomicAdd(T* address, T value) {                                     \
    return __builtin_bit_cast(                                                             \
        T, __sarek_atomic_add_##packing((Bits*)address, __builtin_bit_cast(Bits, value))); \
  }
}
