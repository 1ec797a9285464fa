// What CUDA kernels may use without an include. builtins.cc gives the functions that have no body
// here their meaning.
#pragma clang system_header

#define __CUDACC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(n) __attribute__((aligned(n)))

#define NULL __null
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX (~0U)
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX (~0UL)
#define LLONG_MAX __LONG_LONG_MAX__
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX (~0ULL)
#define INT8_MAX SCHAR_MAX
#define INT8_MIN SCHAR_MIN
#define UINT8_MAX UCHAR_MAX
#define INT16_MAX SHRT_MAX
#define INT16_MIN SHRT_MIN
#define UINT16_MAX USHRT_MAX
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX LONG_MAX
#define INT64_MIN LONG_MIN
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401

#define SAREK_TYPE(name, type) \
  typedef type name;           \
  namespace std {              \
  using ::name;                \
  }
SAREK_TYPE(int8_t, signed char)
SAREK_TYPE(uint8_t, unsigned char)
SAREK_TYPE(int16_t, short)
SAREK_TYPE(uint16_t, unsigned short)
SAREK_TYPE(int32_t, int)
SAREK_TYPE(uint32_t, unsigned)
SAREK_TYPE(int64_t, long)
SAREK_TYPE(uint64_t, unsigned long)
SAREK_TYPE(intptr_t, long)
SAREK_TYPE(uintptr_t, unsigned long)
SAREK_TYPE(ptrdiff_t, long)
SAREK_TYPE(size_t, unsigned long)
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

struct uint3 {
  unsigned x, y, z;
};
extern const __device__ uint3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;

// Declared so that a kernel that uses one is told that it is unsupported, not that it is unknown.
#define SAREK_VECTORS(name, type) \
  struct name##2 {                \
    type x, y;                    \
  };                              \
  struct name##4 {                \
    type x, y, z, w;              \
  };
SAREK_VECTORS(float, float)
SAREK_VECTORS(double, double)
SAREK_VECTORS(int, int)
SAREK_VECTORS(uint, unsigned)
SAREK_VECTORS(uchar, unsigned char)
template <typename T> __device__ T __shfl_sync(unsigned, T, int, int = 32);
template <typename T> __device__ T __shfl_up_sync(unsigned, T, unsigned, int = 32);
template <typename T> __device__ T __shfl_down_sync(unsigned, T, unsigned, int = 32);
template <typename T> __device__ T __shfl_xor_sync(unsigned, T, int, int = 32);
__device__ unsigned __ballot_sync(unsigned, int);
__device__ void __syncwarp(unsigned = ~0U);
extern "C" __device__ int printf(const char*, ...);

__device__ void __syncthreads();
__device__ void __threadfence();
__device__ void __threadfence_block();
template <typename T> __device__ T __ldg(const T* address) { return *address; }

// The templates promote integer and mixed arguments to double, as <cmath> does.
#define SAREK_MATH1(name)                                                    \
  __device__ float name##f(float);                                           \
  __device__ float name(float);                                              \
  __device__ double name(double);                                            \
  template <typename A> __device__ double name(A a) { return name((double)a); } \
  namespace std {                                                            \
  using ::name;                                                              \
  }
#define SAREK_MATH2(name)                                              \
  __device__ float name##f(float, float);                              \
  __device__ float name(float, float);                                 \
  __device__ double name(double, double);                              \
  template <typename A, typename B> __device__ double name(A a, B b) { \
    return name((double)a, (double)b);                                 \
  }                                                                    \
  namespace std {                                                      \
  using ::name;                                                        \
  }
SAREK_MATH1(fabs) SAREK_MATH1(sqrt) SAREK_MATH1(rsqrt) SAREK_MATH1(cbrt)
SAREK_MATH1(floor) SAREK_MATH1(ceil) SAREK_MATH1(trunc) SAREK_MATH1(round)
SAREK_MATH1(rint) SAREK_MATH1(nearbyint)
SAREK_MATH1(exp) SAREK_MATH1(exp2) SAREK_MATH1(exp10) SAREK_MATH1(expm1)
SAREK_MATH1(log) SAREK_MATH1(log2) SAREK_MATH1(log10) SAREK_MATH1(log1p)
SAREK_MATH1(sin) SAREK_MATH1(cos) SAREK_MATH1(tan) SAREK_MATH1(sinpi) SAREK_MATH1(cospi)
SAREK_MATH1(asin) SAREK_MATH1(acos) SAREK_MATH1(atan)
SAREK_MATH1(sinh) SAREK_MATH1(cosh) SAREK_MATH1(tanh)
SAREK_MATH1(asinh) SAREK_MATH1(acosh) SAREK_MATH1(atanh)
SAREK_MATH1(erf) SAREK_MATH1(erfc) SAREK_MATH1(tgamma) SAREK_MATH1(lgamma)
__device__ inline float pow(float a, int b);
SAREK_MATH2(fmin) SAREK_MATH2(fmax) SAREK_MATH2(fdim) SAREK_MATH2(fmod) SAREK_MATH2(copysign)
SAREK_MATH2(pow) SAREK_MATH2(atan2) SAREK_MATH2(hypot)
__device__ inline float pow(float a, int b) { return powf(a, b); }

#define SAREK_FLOATING(type, f)                                            \
  __device__ type fma##f(type, type, type);                                \
  __device__ type ldexp##f(type, int), scalbn##f(type, int);               \
  __device__ type modf##f(type, type*);                                    \
  __device__ inline void sincos##f(type x, type* sine, type* cosine) {     \
    *sine = sin(x);                                                        \
    *cosine = cos(x);                                                      \
  }                                                                        \
  __device__ inline long lrint##f(type x) { return rint(x); }              \
  __device__ inline long lround##f(type x) { return round(x); }            \
  __device__ inline long long llrint##f(type x) { return rint(x); }        \
  __device__ inline long long llround##f(type x) { return round(x); }
SAREK_FLOATING(float, f)
SAREK_FLOATING(float, )
SAREK_FLOATING(double, )

#define SAREK_NUMBER(type)         \
  __device__ type min(type, type); \
  __device__ type max(type, type);
SAREK_NUMBER(int) SAREK_NUMBER(unsigned) SAREK_NUMBER(long) SAREK_NUMBER(unsigned long)
SAREK_NUMBER(long long) SAREK_NUMBER(unsigned long long) SAREK_NUMBER(float) SAREK_NUMBER(double)
#define SAREK_MIXED(wide, other)                                              \
  __device__ inline wide min(wide a, other b) { return min(a, (wide)b); }     \
  __device__ inline wide min(other a, wide b) { return min((wide)a, b); }     \
  __device__ inline wide max(wide a, other b) { return max(a, (wide)b); }     \
  __device__ inline wide max(other a, wide b) { return max((wide)a, b); }
SAREK_MIXED(unsigned, int) SAREK_MIXED(unsigned long, long)
SAREK_MIXED(unsigned long long, long long) SAREK_MIXED(double, float)

__device__ int abs(int);
__device__ long abs(long);
__device__ long long abs(long long);
__device__ float abs(float);
__device__ double abs(double);
__device__ inline long labs(long x) { return abs(x); }
__device__ inline long long llabs(long long x) { return abs(x); }
#define SAREK_CLASSIFY(name)   \
  __device__ bool name(float); \
  __device__ bool name(double); \
  namespace std {              \
  using ::name;                \
  }
SAREK_CLASSIFY(isnan) SAREK_CLASSIFY(isinf) SAREK_CLASSIFY(isfinite) SAREK_CLASSIFY(signbit)
namespace std {
using ::abs;
using ::fma;
using ::ldexp;
}

__device__ float __expf(float), __exp10f(float), __logf(float), __log2f(float), __log10f(float);
__device__ float __sinf(float), __cosf(float), __tanf(float), __powf(float, float);
__device__ inline void __sincosf(float x, float* sine, float* cosine) {
  *sine = __sinf(x);
  *cosine = __cosf(x);
}
__device__ inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
__device__ inline float __fdividef(float a, float b) { return a / b; }
__device__ inline float fdividef(float a, float b) { return a / b; }
// A call is its own expression, so these never contract.
#define SAREK_ROUNDED(type, f)                                              \
  __device__ inline type __##f##add_rn(type a, type b) { return a + b; }    \
  __device__ inline type __##f##sub_rn(type a, type b) { return a - b; }    \
  __device__ inline type __##f##mul_rn(type a, type b) { return a * b; }    \
  __device__ inline type __##f##div_rn(type a, type b) { return a / b; }    \
  __device__ inline type __##f##rcp_rn(type a) { return 1 / a; }            \
  __device__ inline type __##f##sqrt_rn(type a) { return sqrt(a); }
SAREK_ROUNDED(float, f)
SAREK_ROUNDED(double, d)
__device__ inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
__device__ inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
#define SAREK_TO_INTEGER(name, to, from)                        \
  __device__ inline to name##_rn(from x) { return rint(x); }    \
  __device__ inline to name##_rz(from x) { return x; }          \
  __device__ inline to name##_rd(from x) { return floor(x); }   \
  __device__ inline to name##_ru(from x) { return ceil(x); }
SAREK_TO_INTEGER(__float2int, int, float)
SAREK_TO_INTEGER(__float2uint, unsigned, float)
SAREK_TO_INTEGER(__double2int, int, double)
SAREK_TO_INTEGER(__double2uint, unsigned, double)
__device__ inline float __int2float_rn(int x) { return x; }

#define SAREK_BITCAST(name, to, from) \
  __device__ inline to name(from x) { return __builtin_bit_cast(to, x); }
SAREK_BITCAST(__float_as_int, int, float)
SAREK_BITCAST(__float_as_uint, unsigned, float)
SAREK_BITCAST(__int_as_float, float, int)
SAREK_BITCAST(__uint_as_float, float, unsigned)
SAREK_BITCAST(__double_as_longlong, long long, double)
SAREK_BITCAST(__longlong_as_double, double, long long)

__device__ int __popc(unsigned), __popcll(unsigned long long), __clz(int), __clzll(long long);
__device__ int __mulhi(int, int);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ long long __mul64hi(long long, long long);
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long);
__device__ inline int __ffs(int x) { return 32 - __clz(x & -x); }
__device__ inline int __ffsll(long long x) { return 64 - __clzll(x & -x); }
__device__ inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
__device__ inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }

#define SAREK_ATOMICS(type)                                                                  \
  __device__ type atomicAdd(type*, type), atomicSub(type*, type), atomicExch(type*, type);   \
  __device__ type atomicMin(type*, type), atomicMax(type*, type), atomicAnd(type*, type);    \
  __device__ type atomicOr(type*, type), atomicXor(type*, type), atomicCAS(type*, type, type);
SAREK_ATOMICS(int) SAREK_ATOMICS(unsigned) SAREK_ATOMICS(long long) SAREK_ATOMICS(unsigned long long)
__device__ unsigned atomicInc(unsigned*, unsigned), atomicDec(unsigned*, unsigned);
__device__ float atomicAdd(float*, float), atomicExch(float*, float);
__device__ double atomicAdd(double*, double);
