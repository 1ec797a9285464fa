// What CUDA kernels may use without an include. A function with no body here gets its meaning from
// builtins.h, or else makes a kernel opaque.
#pragma clang system_header

#define __CUDACC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __device__
#define __grid_constant__
#define __forceinline__ inline
#define __inline_hint__
#define __maxnreg__(n)
#define __local_maxnreg__(n)
#define __CUDA_ARCH_LIST__ __CUDA_ARCH__
#define __builtin_align__(n) __align__(n)
#define __NVCC__ 1
#define __linux__ 1
#define __unix__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#define SAREK_INLINE __attribute__((host, device)) inline
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __cluster_dims__(...) __attribute__((annotate("sarek: __cluster_dims__")))
#define __block_size__(...) __attribute__((annotate("sarek: __block_size__")))
#define __align__(n) __attribute__((aligned(n)))

#include <sarek_constants.h>

#define SAREK_TYPE(name, type) \
  typedef type name;           \
  namespace std {              \
  using ::name;                \
  }
SAREK_TYPE(int8_t, signed char);
SAREK_TYPE(uint8_t, unsigned char);
SAREK_TYPE(int16_t, short);
SAREK_TYPE(uint16_t, unsigned short);
SAREK_TYPE(int32_t, int);
SAREK_TYPE(uint32_t, unsigned);
SAREK_TYPE(int64_t, long);
SAREK_TYPE(uint64_t, unsigned long);
SAREK_TYPE(intptr_t, long);
SAREK_TYPE(uintptr_t, unsigned long);
SAREK_TYPE(ptrdiff_t, long);
SAREK_TYPE(size_t, unsigned long);
SAREK_TYPE(int_fast8_t, int8_t);
SAREK_TYPE(int_fast16_t, int64_t);
SAREK_TYPE(int_fast32_t, int64_t);
SAREK_TYPE(int_fast64_t, int64_t);
SAREK_TYPE(int_least8_t, int8_t);
SAREK_TYPE(int_least16_t, int16_t);
SAREK_TYPE(int_least32_t, int32_t);
SAREK_TYPE(int_least64_t, int64_t);
SAREK_TYPE(uint_fast8_t, uint8_t);
SAREK_TYPE(uint_fast16_t, uint64_t);
SAREK_TYPE(uint_fast32_t, uint64_t);
SAREK_TYPE(uint_fast64_t, uint64_t);
SAREK_TYPE(uint_least8_t, uint8_t);
SAREK_TYPE(uint_least16_t, uint16_t);
SAREK_TYPE(uint_least32_t, uint32_t);
SAREK_TYPE(uint_least64_t, uint64_t);
typedef uint8_t u_int8_t;
typedef uint16_t u_int16_t;
typedef uint32_t u_int32_t;
typedef uint64_t u_int64_t;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

// Clang takes no alignas after __shared__.
template <size_t N>
constexpr size_t __sarek_alignment() {
  return N > 0 ? N : 1;
}
template <typename T>
constexpr size_t __sarek_alignment() {
  return alignof(T);
}
#define alignas(...) __align__(__sarek_alignment<__VA_ARGS__>())

struct cudaExtent {
  size_t width, height, depth;
};
struct cudaPos {
  size_t x, y, z;
};
struct cudaPitchedPtr {
  void* ptr;
  size_t pitch, xsize, ysize;
};
typedef long ssize_t, off_t, clock_t, time_t;
typedef struct _IO_FILE FILE;
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef enum cudaError { cudaSuccess } cudaError_t;
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
SAREK_INLINE void* operator new(size_t, void* place) noexcept { return place; }

#define SAREK_VECTORS(name, type)                                                          \
  struct name##1 { type x; };                                                              \
  struct __align__(2 * sizeof(type)) name##2 { type x, y; };                               \
  struct name##3 { type x, y, z; };                                                        \
  struct __align__(sizeof(type) < 4 ? 4 * sizeof(type) : 16) name##4 { type x, y, z, w; }; \
  SAREK_INLINE name##1 make_##name##1(type x) { return {x}; }                              \
  SAREK_INLINE name##2 make_##name##2(type x, type y) { return {x, y}; }                   \
  SAREK_INLINE name##3 make_##name##3(type x, type y, type z) { return {x, y, z}; }        \
  SAREK_INLINE name##4 make_##name##4(type x, type y, type z, type w) { return {x, y, z, w}; }
SAREK_VECTORS(char, signed char);
SAREK_VECTORS(uchar, unsigned char);
SAREK_VECTORS(short, short);
SAREK_VECTORS(ushort, unsigned short);
SAREK_VECTORS(int, int);
SAREK_VECTORS(uint, unsigned);
SAREK_VECTORS(long, long);
SAREK_VECTORS(ulong, unsigned long);
SAREK_VECTORS(longlong, long long);
SAREK_VECTORS(ulonglong, unsigned long long);
SAREK_VECTORS(float, float);
SAREK_VECTORS(double, double);

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

extern "C" __device__ int printf(const char*, ...);
#include <sarek_bytes.h>
namespace std {
using ::memcpy, ::memset, ::printf;

template <typename T>
struct initializer_list {
  constexpr const T* begin() const { return __first; }
  constexpr const T* end() const { return __first + __size; }
  constexpr size_t size() const { return __size; }
  const T* __first;
  size_t __size;
};
}  // namespace std
__device__ void __trap(), __sarek_assert(const char*);

__device__ void __syncthreads();
__device__ inline void __nanosleep(unsigned) {}
__device__ void __threadfence();
__device__ void __threadfence_block();
__device__ void __threadfence_system();

// The widest integer in which a T can be moved. A struct cannot be copied from a volatile one.
template <size_t kAlignment>
struct __sarek_word_for {
  using type = unsigned;
};
template <>
struct __sarek_word_for<2> {
  using type = ushort;
};
template <>
struct __sarek_word_for<1> {
  using type = uint8_t;
};
template <typename T>
using __sarek_word = typename __sarek_word_for<alignof(T)>::type;
template <typename T>
__device__ T __ldcv(const T* from) {
  if constexpr (__is_scalar(T)) {
    return *(const volatile T*)from;
  } else {
    struct {
      __sarek_word<T> all[sizeof(T) / sizeof(__sarek_word<T>)];
    } words;
    for (unsigned i = 0; i < sizeof(T) / sizeof(__sarek_word<T>); ++i)
      words.all[i] = ((const volatile __sarek_word<T>*)from)[i];
    return __builtin_bit_cast(T, words);
  }
}
template <typename T>
__device__ void __sarek_store_volatile(T* to, const T& value) {
  if constexpr (__is_scalar(T)) {
    *(volatile T*)to = value;
  } else {
    for (unsigned i = 0; i < sizeof(T) / sizeof(__sarek_word<T>); ++i)
      ((volatile __sarek_word<T>*)to)[i] = ((const __sarek_word<T>*)&value)[i];
  }
}

// The accesses that follow get the IR's CacheHint of this number.
__device__ void __sarek_hint(int);
template <int kHint, typename T>
__device__ T __sarek_load(const T* from) {
  __sarek_hint(kHint);
  const T value = *from;
  __sarek_hint(0);
  return value;
}
template <typename T>
__device__ T __ldg(const T* from) {
  return __sarek_load<1>(from);
}

// hinted_accesses.h says which arm a kernel gets.
__device__ bool __sarek_rereads();
#define SAREK_LOAD(name, hint)         \
  template <typename T>                \
  __device__ T name(const T* from) {   \
    if (__sarek_rereads())             \
      return __ldcv(from);             \
    else                               \
      return __sarek_load<hint>(from); \
  }
SAREK_LOAD(__ldca, 2);
SAREK_LOAD(__ldcg, 3);
SAREK_LOAD(__ldcs, 4);
SAREK_LOAD(__ldlu, 5);
template <typename T>
struct __sarek_same {
  using type = T;
};
#define SAREK_STORE(name, hint)                                       \
  template <typename T>                                               \
  __device__ void name(T* to, typename __sarek_same<T>::type value) { \
    if (__sarek_rereads())                                            \
      __sarek_store_volatile(to, value);                              \
    else                                                              \
      __sarek_hint(hint), *to = value, __sarek_hint(0);               \
  }
SAREK_STORE(__stwb, 0);
SAREK_STORE(__stcg, 3);
SAREK_STORE(__stcs, 4);
SAREK_STORE(__stwt, 6);

#define SAREK_ATOMICS(type, scope)                                              \
  __device__ type atomicAdd##scope(type*, type), atomicSub##scope(type*, type), \
      atomicExch##scope(type*, type);                                           \
  __device__ type atomicMin##scope(type*, type), atomicMax##scope(type*, type), \
      atomicAnd##scope(type*, type);                                            \
  __device__ type atomicOr##scope(type*, type), atomicXor##scope(type*, type),  \
      atomicCAS##scope(type*, type, type);
#define SAREK_SCOPE(scope)                                                            \
  SAREK_ATOMICS(int, scope);                                                          \
  SAREK_ATOMICS(unsigned, scope);                                                     \
  SAREK_ATOMICS(long long, scope);                                                    \
  SAREK_ATOMICS(unsigned long long, scope);                                           \
  __device__ unsigned atomicInc##scope(unsigned*, unsigned),                          \
      atomicDec##scope(unsigned*, unsigned);                                          \
  __device__ float atomicAdd##scope(float*, float), atomicExch##scope(float*, float); \
  __device__ double atomicAdd##scope(double*, double);
SAREK_SCOPE();
SAREK_SCOPE(_block);
SAREK_SCOPE(_system);
__device__ unsigned short atomicCAS(unsigned short*, unsigned short, unsigned short);

#include <sarek_math.h>
// These need the math.
#include <sarek_integers.h>
#include <sarek_warps.h>

// Only NVIDIA's compiler has these.
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
#define SAREK_READ(name)               \
  template <typename T, typename... A> \
  __device__ T name(unsigned long long, A...);
#define SAREK_WRITE(name)              \
  template <typename T, typename... A> \
  __device__ void name(T, unsigned long long, A...);
SAREK_READ(tex1Dfetch);
SAREK_READ(tex1D);
SAREK_READ(tex2D);
SAREK_READ(tex3D);
SAREK_READ(tex1DLayered);
SAREK_READ(tex2DLayered);
SAREK_READ(texCubemap);
SAREK_READ(tex2DLod);
SAREK_READ(tex2Dgather);
SAREK_READ(surf1Dread);
SAREK_READ(surf2Dread);
SAREK_READ(surf3Dread);
SAREK_WRITE(surf1Dwrite);
SAREK_WRITE(surf2Dwrite);
SAREK_WRITE(surf3Dwrite);
__device__ clock_t clock();
__device__ long long clock64();
__device__ void* malloc(size_t);
__device__ void free(void*);
