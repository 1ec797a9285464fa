// What CUDA's device code may use without an include, with or without a standard library. A
// function with no body here gets its meaning from builtins.h, or else makes a kernel opaque.
// Programs may be C++14, so these headers have only what Clang allows there.
#include <vector_types.h>

template <bool>
struct __sarek_enable {};
template <>
struct __sarek_enable<true> {
  using type = int;
};
template <bool kCondition>
using __sarek_if = typename __sarek_enable<kCondition>::type;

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

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

extern "C" __device__ int printf(const char*, ...);
#include <sarek_bytes.h>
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
  using type = unsigned short;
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
#include <sarek_textures.h>
#include <sarek_warps.h>

__device__ unsigned __isGlobal(const void*), __isShared(const void*), __isLocal(const void*);
__device__ void* __sarek_shared_at(size_t);
__device__ inline size_t __cvta_generic_to_shared(const void* pointer) {
  return (unsigned)(size_t)pointer;
}
__device__ inline size_t __cvta_generic_to_global(const void* pointer) { return (size_t)pointer; }
__device__ inline void* __cvta_shared_to_generic(size_t address) {
  return __sarek_shared_at(address);
}
__device__ inline void* __cvta_global_to_generic(size_t address) { return (void*)address; }
// No launch starts before the one that it follows has ended.
__device__ inline void cudaGridDependencySynchronize() {}
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {}
// The front end's draft.h describes the first.
__device__ bool __sarek_group_waits(), __sarek_tiles_wait();
__device__ void __sarek_grid_sync();
__device__ long clock();
__device__ long long clock64();
// Only NVIDIA's compiler has these two.
__device__ void* malloc(size_t);
__device__ void free(void*);
