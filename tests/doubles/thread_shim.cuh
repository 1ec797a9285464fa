// Lets an ordinary C++ compiler build HIP kernels. It includes no standard header, because
// it is compiled for every kernel. Threads take turns, so atomics need not be atomic.
#include "shim_abi.h"

static sarek::shim::Thread shim_thread;
// It starts at an odd multiple of the alignment that the kernel asks for.
alignas(8192) static char shim_dynamic[sarek::shim::kMaxDynamicBytes + 4096];

#define threadIdx shim_thread.thread
#define blockIdx shim_thread.group
#define blockDim shim_thread.group_size
#define gridDim shim_thread.group_count
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

// A GPU faults on a vector that is not aligned.
inline void* shim_aligned(const void* address, unsigned long bytes) {
  if ((unsigned long)address % bytes != 0) __builtin_trap();
  return (void*)address;
}
#define __builtin_assume_aligned shim_aligned

inline void __syncthreads() { shim_thread.barrier(); }
inline long long clock64() {
  static long long ticks = 0;
  return __atomic_add_fetch(&ticks, 7, __ATOMIC_RELAXED);
}
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

// The double sets this before each warp operation, and has the lanes meet where branches join.
static int shim_line;
static unsigned shim_values[32];
inline unsigned shim_meet(unsigned mask, unsigned value = 0) {
  return shim_thread.meet(mask, shim_line, value, shim_values);
}
inline unsigned __lane_id() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 64;
}
// A lane that is not there gives rubbish.
inline unsigned shim_fetch(unsigned mask, unsigned value, unsigned lane) {
  return shim_meet(mask, value) >> lane & 1 ? shim_values[lane] : 0xdeadbeef;
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  unsigned votes = shim_meet(mask, vote);
  for (int lane = 0; lane < 32; ++lane) votes &= ~((unsigned)!shim_values[lane] << lane);
  return votes;
}
// HIP's, with wavefronts of 64 whose other half always votes yes.
inline unsigned __shfl(unsigned value, int lane, int width) {
  return shim_fetch(0, value, (__lane_id() % 32 & -width) + (unsigned)lane % 32 % width);
}
inline unsigned long long __ballot(int vote) {
  return ~((unsigned long long)~__ballot_sync(0, vote) << (__lane_id() & 32));
}
inline void __builtin_amdgcn_wave_barrier() { shim_meet(0); }

template <typename To, typename From>
To shim_bits(From x) {
  return __builtin_bit_cast(To, x);
}
inline unsigned __float_as_uint(float x) { return shim_bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return shim_bits<float>(x); }
inline float __int_as_float(int x) { return shim_bits<float>(x); }
inline long long __double_as_longlong(double x) { return shim_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return shim_bits<double>(x); }

#define SHIM_1(name)                        \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept;
#define SHIM_2(name)                               \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept;
SHIM_1(fabs)
SHIM_1(sqrt)
SHIM_1(floor) SHIM_1(ceil) SHIM_1(trunc) SHIM_1(round) SHIM_1(rint) SHIM_1(exp) SHIM_1(exp2)
    SHIM_1(exp10) SHIM_1(expm1) SHIM_1(log) SHIM_1(log2) SHIM_1(log10) SHIM_1(log1p) SHIM_1(sin)
        SHIM_1(cos) SHIM_1(tan) SHIM_1(asin) SHIM_1(acos) SHIM_1(atan) SHIM_1(sinh) SHIM_1(cosh)
            SHIM_1(tanh) SHIM_1(asinh) SHIM_1(acosh) SHIM_1(atanh) SHIM_1(erf) SHIM_1(erfc)
                SHIM_1(tgamma) SHIM_1(lgamma) SHIM_2(fmod) SHIM_2(pow) SHIM_2(atan2) SHIM_2(hypot)
                    SHIM_2(copysign)
// AMD's compiler quiets the operands first, so a signalling NaN loses, too. In glibc it wins.
#define SHIM_EXTREMES(T, f)                                      \
  inline T fmin##f(T a, T b) { return b < a || a != a ? b : a; } \
  inline T fmax##f(T a, T b) { return a < b || a != a ? b : a; }
                        SHIM_EXTREMES(float, f) SHIM_EXTREMES(double, )
    // glibc's for doubles is less exact than a GPU's.
    extern "C" float cbrtf(float) noexcept;
extern "C" long double cbrtl(long double) noexcept;
#define cbrt(x) ((double)cbrtl(x))
extern "C" float fmaf(float, float, float) noexcept;
extern "C" double fma(double, double, double) noexcept;

inline double shim_half_turns(double x, int quarters) {
  x = __builtin_remainder(x, 2);
  if (x != x) return x;
  const double k = rint(2 * x);
  const long double r = (x - k / 2) * 3.14159265358979323846264338327950288L;
  quarters += (int)k;
  return (quarters & 2 ? -1 : 1) * (double)(quarters & 1 ? __builtin_cosl(r) : __builtin_sinl(r));
}
inline double sinpi(double x) { return shim_half_turns(x, 0); }
inline double cospi(double x) { return shim_half_turns(x, 1); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float sinpif(float x) { return sinpi(x); }
inline float cospif(float x) { return cospi(x); }
inline float rsqrtf(float x) { return rsqrt(x); }
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __powf powf
#define __builtin_amdgcn_sqrtf sqrtf
inline float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) (*(address) = (value))
// A double holds the sum so exactly that it rounds as if once.
#define __builtin_fmaf16(a, b, c) ((_Float16)((double)(a) * (double)(b) + (double)(c)))
template <typename Byte>
unsigned shim_dot(unsigned a, unsigned b, unsigned sum, bool) {
  for (int shift = 0; shift < 32; shift += 8) sum += (Byte)(a >> shift) * (Byte)(b >> shift);
  return sum;
}
#define __builtin_amdgcn_sdot4 shim_dot<signed char>
#define __builtin_amdgcn_udot4 shim_dot<unsigned char>

template <typename T>
T min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
T max(T a, T b) {
  return a < b ? b : a;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}

#if !defined(__x86_64__) && __GNUC__ < 13
#define _Float16 __fp16
#endif

template <typename T, typename Update>
T shim_update(void* address, Update update) {
  T old;
  __builtin_memcpy(&old, address, sizeof old);
  const T updated = update(old);
  __builtin_memcpy(address, &updated, sizeof old);
  return old;
}
#define SHIM_ATOMIC(name, type, updated)                                          \
  inline type name(type* address, type value) {                                   \
    return shim_update<type>(address, [=](type old) { return (type)(updated); }); \
  }
#define SHIM_ATOMICS(type)                                                                      \
  SHIM_ATOMIC(atomicAdd, type, 0ull + old + value)                                              \
  SHIM_ATOMIC(atomicExch, type, value)                                                          \
  SHIM_ATOMIC(atomicMin, type, min(old, value)) SHIM_ATOMIC(atomicMax, type, max(old, value))   \
      SHIM_ATOMIC(atomicAnd, type, old& value) SHIM_ATOMIC(atomicOr, type, old | value)         \
          SHIM_ATOMIC(atomicXor, type, old ^ value)                                             \
              SHIM_ATOMIC(atomicSub, type, 0ull + old - value) inline type                      \
              atomicCAS(type* address, type expected, type value) {                             \
    return shim_update<type>(address, [=](type old) { return old == expected ? value : old; }); \
  }
SHIM_ATOMICS(int)
SHIM_ATOMICS(unsigned)
SHIM_ATOMICS(long long) SHIM_ATOMICS(unsigned long long) SHIM_ATOMIC(atomicAdd, float, old + value)
    SHIM_ATOMIC(atomicAdd, double, old + value) SHIM_ATOMIC(atomicExch, float, value)
        SHIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
            SHIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
#define atomicAdd_system atomicAdd
#define atomicSub_system atomicSub
#define atomicMin_system atomicMin
#define atomicMax_system atomicMax
#define atomicAnd_system atomicAnd
#define atomicOr_system atomicOr
#define atomicXor_system atomicXor
#define atomicExch_system atomicExch
#define atomicCAS_system atomicCAS
#define atomicInc_system atomicInc
#define atomicDec_system atomicDec

    // Arguments lie as the compiler would lay them out, which is the check on Sarek's packing.
    template <typename T>
    constexpr bool kShimIsPointer = false;
template <typename T>
constexpr bool kShimIsPointer<T*> = true;

template <typename T>
T shim_take(const char* block, unsigned& at) {
  at = (at + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
  T value{};
  if (block != nullptr) __builtin_memcpy(&value, block + at - sizeof(T), sizeof(T));
  return value;
}

template <auto kFunction, typename... T>
sarek::shim::Kernel shim_export(void (*)(T...), bool waits, unsigned max_threads) {
  struct InOrder {
    InOrder(T... arguments) { kFunction(arguments...); }
  };
  const auto run = [](const char* block) {
    unsigned at = 0;
    InOrder{shim_take<T>(block, at)...};
  };
  sarek::shim::Kernel kernel = {run, &shim_thread, waits, max_threads};
  unsigned& at = kernel.argument_bytes;
  ((shim_take<T>(nullptr, at),
    kernel.arguments[kernel.argument_count++] = {at - (unsigned)sizeof(T), sizeof(T),
                                                 kShimIsPointer<T>}),
   ...);
  return kernel;
}
