// libcu++'s atomics, for kernels and for the host. On a device each is a relaxed operation of its
// scope, with a fence on the sides that its order asks for.
#pragma once
#include <host_defines.h>

#include <type_traits>

extern "C++" {
namespace cuda {

enum thread_scope {
  thread_scope_system,
  thread_scope_device,
  thread_scope_block,
  thread_scope_thread = 10
};
// In the order of the host compiler's numbers.
enum memory_order {
  memory_order_relaxed,
  memory_order_consume,
  memory_order_acquire,
  memory_order_release,
  memory_order_acq_rel,
  memory_order_seq_cst
};

__host__ __device__ inline void atomic_thread_fence(memory_order order,
                                                    thread_scope scope = thread_scope_system) {
  if (order == memory_order_relaxed || scope == thread_scope_thread) return;
#ifdef __CUDA_ARCH__
  scope == thread_scope_block    ? __threadfence_block()
  : scope == thread_scope_device ? __threadfence()
                                 : __threadfence_system();
#else
  __atomic_thread_fence(order);
#endif
}

template <size_t>
struct __bits_of;
#define SAREK_BITS_OF(T)        \
  template <>                   \
  struct __bits_of<sizeof(T)> { \
    using type = T;             \
  };
SAREK_BITS_OF(unsigned char)
SAREK_BITS_OF(unsigned short)
SAREK_BITS_OF(unsigned)
SAREK_BITS_OF(unsigned long long)

template <typename T>
struct __step_of {
  using type = T;
};
template <typename T>
struct __step_of<T*> {
  using type = ptrdiff_t;
};

#define SAREK_ORDER_OR_STRICTEST memory_order order = memory_order_seq_cst
#define SAREK_IN_SCOPE(name, ...)                               \
  (kScope == thread_scope_system   ? name##_system(__VA_ARGS__) \
   : kScope == thread_scope_device ? name(__VA_ARGS__)          \
                                   : name##_block(__VA_ARGS__))

// `Self` has the cell, and gives its address.
template <typename Self, typename T, thread_scope kScope>
class __atomic_operations {
  using Bits = typename __bits_of<sizeof(T)>::type;
  using Step = typename __step_of<T>::type;

 public:
  using value_type = T;
  static constexpr bool is_always_lock_free = true;
  __host__ __device__ bool is_lock_free() const { return true; }

  __host__ __device__ T load(SAREK_ORDER_OR_STRICTEST) const {
    if (order == memory_order_seq_cst) atomic_thread_fence(order, kScope);
#ifdef __CUDA_ARCH__
    const Bits seen = *(volatile Bits*)cell();
#else
    const Bits seen = __atomic_load_n((Bits*)cell(), __ATOMIC_RELAXED);
#endif
    return after(order, __builtin_bit_cast(T, seen));
  }
  __host__ __device__ void store(T value, SAREK_ORDER_OR_STRICTEST) const {
    before(order);
#ifdef __CUDA_ARCH__
    *(volatile Bits*)cell() = __builtin_bit_cast(Bits, value);
#else
    __atomic_store_n((Bits*)cell(), __builtin_bit_cast(Bits, value), __ATOMIC_RELAXED);
#endif
    if (order == memory_order_seq_cst) atomic_thread_fence(order, kScope);
  }
  __host__ __device__ operator T() const { return load(); }
  __host__ __device__ T operator=(T value) const { return store(value), value; }

  __host__ __device__ bool compare_exchange_strong(
      T& expected, T wanted, SAREK_ORDER_OR_STRICTEST,
      memory_order on_failure = memory_order_relaxed) const {
    const Bits guess = __builtin_bit_cast(Bits, expected);
    before(order);
    const Bits seen = swap_if(guess, __builtin_bit_cast(Bits, wanted));
    const T found = after(on_failure > memory_order_relaxed ? memory_order_acq_rel : order,
                          __builtin_bit_cast(T, seen));
    if (seen != guess) expected = found;  // Otherwise it may belong to another thread by now.
    return seen == guess;
  }
  template <typename... Orders>
  __host__ __device__ bool compare_exchange_weak(T& expected, T wanted, Orders... orders) const {
    return compare_exchange_strong(expected, wanted, orders...);
  }

  // A device has an instruction for the types of which `is_native` holds.
#ifdef __CUDA_ARCH__
#define SAREK_NATIVE(is_native, name, As, operand)                                                 \
  if constexpr (sizeof(T) >= 4 && (is_native))                                                     \
    return before(order),                                                                          \
           after(order,                                                                            \
                 __builtin_bit_cast(                                                               \
                     T, SAREK_IN_SCOPE(name, (As*)cell(), __builtin_bit_cast(As, (T)(operand))))); \
  else
#else
#define SAREK_NATIVE(is_native, name, As, operand)
#endif
#define SAREK_UPDATE(function, Operand, result, ...)                                    \
  __host__ __device__ T function(Operand value, SAREK_ORDER_OR_STRICTEST) const {       \
    SAREK_NATIVE(__VA_ARGS__) return update(order, [&](T old) { return (T)(result); }); \
  }
  SAREK_UPDATE(exchange, T, ((void)old, value), true, atomicExch, Bits, value)
  SAREK_UPDATE(fetch_add, Step, old + value, __is_arithmetic(T), atomicAdd, Summed<T>, value)
  SAREK_UPDATE(fetch_sub, Step, old - value, __is_arithmetic(T), atomicAdd, Summed<T>, -value)
  SAREK_UPDATE(fetch_and, T, old& value, true, atomicAnd, Bits, value)
  SAREK_UPDATE(fetch_or, T, old | value, true, atomicOr, Bits, value)
  SAREK_UPDATE(fetch_xor, T, old ^ value, true, atomicXor, Bits, value)
  SAREK_UPDATE(fetch_min, T, value < old ? value : old, __is_integral(T), atomicMin, Compared<T>,
               value)
  SAREK_UPDATE(fetch_max, T, old < value ? value : old, __is_integral(T), atomicMax, Compared<T>,
               value)

  __host__ __device__ T operator+=(Step value) const { return fetch_add(value) + value; }
  __host__ __device__ T operator-=(Step value) const { return fetch_sub(value) - value; }
  __host__ __device__ T operator&=(T value) const { return fetch_and(value) & value; }
  __host__ __device__ T operator|=(T value) const { return fetch_or(value) | value; }
  __host__ __device__ T operator^=(T value) const { return fetch_xor(value) ^ value; }
  __host__ __device__ T operator++() const { return *this += 1; }
  __host__ __device__ T operator--() const { return *this -= 1; }
  __host__ __device__ T operator++(int) const { return fetch_add(1); }
  __host__ __device__ T operator--(int) const { return fetch_sub(1); }

  // A waiter polls, so it needs no notice.
  __host__ __device__ void wait(T old, SAREK_ORDER_OR_STRICTEST) const {
    while (__builtin_bit_cast(Bits, load(order)) == __builtin_bit_cast(Bits, old)) {
    }
  }
  __host__ __device__ void notify_one() const {}
  __host__ __device__ void notify_all() const {}

 private:
#ifdef __CUDA_ARCH__
  template <typename U>
  using Summed = ::std::conditional_t<__is_floating_point(U), U, Bits>;
  template <typename U>
  using Compared = ::std::conditional_t<__is_signed(U),
                                        ::std::conditional_t<sizeof(U) == 8, long long, int>, Bits>;
#endif

  __host__ __device__ T* cell() const { return static_cast<const Self*>(this)->__address(); }
  static __host__ __device__ void before(memory_order order) {
    if (order >= memory_order_release) atomic_thread_fence(order, kScope);
  }
  static __host__ __device__ T after(memory_order order, T value) {
    if (order != memory_order_release) atomic_thread_fence(order, kScope);
    return value;
  }

  __host__ __device__ Bits swap_if(Bits guess, Bits wanted) const {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(T) >= 4) {
      return SAREK_IN_SCOPE(atomicCAS, (Bits*)cell(), guess, wanted);
    } else {
      const unsigned skew = (size_t)cell() % 4, mask = (unsigned)(Bits)~0U << 8 * skew;
      for (unsigned others = 0;;) {
        const unsigned whole = others | (unsigned)guess << 8 * skew;
        const unsigned seen = SAREK_IN_SCOPE(atomicCAS, (unsigned*)((char*)cell() - skew), whole,
                                             others | (unsigned)wanted << 8 * skew);
        if (seen == whole || ((seen ^ whole) & mask) != 0) return seen >> 8 * skew;
        others = seen & ~mask;
      }
    }
#else
    __atomic_compare_exchange_n((Bits*)cell(), &guess, wanted, false, __ATOMIC_RELAXED,
                                __ATOMIC_RELAXED);
    return guess;
#endif
  }

  template <typename Change>
  __host__ __device__ T update(memory_order order, Change change) const {
    before(order);
    Bits seen = 0, guess;
    do {
      guess = seen;
      seen = swap_if(guess, __builtin_bit_cast(Bits, change(__builtin_bit_cast(T, guess))));
    } while (seen != guess);
    return after(order, __builtin_bit_cast(T, seen));
  }
};

template <typename T, thread_scope kScope = thread_scope_system>
struct atomic : __atomic_operations<atomic<T, kScope>, T, kScope> {
  atomic() = default;
  __host__ __device__ constexpr atomic(T value) : __cell(value) {}
  atomic(const atomic&) = delete;
  __host__ __device__ T operator=(T value) { return this->store(value), value; }
  __host__ __device__ T* __address() const { return &__cell; }

  mutable T __cell __attribute__((aligned(sizeof(T))));
};

template <typename T, thread_scope kScope = thread_scope_system>
struct atomic_ref : __atomic_operations<atomic_ref<T, kScope>, T, kScope> {
  static constexpr size_t required_alignment = sizeof(T);
  __host__ __device__ explicit atomic_ref(T& cell) : __cell(&cell) {}
  using __atomic_operations<atomic_ref, T, kScope>::operator=;
  __host__ __device__ T* __address() const { return __cell; }

  T* const __cell;
};

namespace std {
using cuda::atomic, cuda::atomic_ref, cuda::atomic_thread_fence, cuda::memory_order,
    cuda::memory_order_relaxed, cuda::memory_order_consume, cuda::memory_order_acquire,
    cuda::memory_order_release, cuda::memory_order_acq_rel, cuda::memory_order_seq_cst;
}

}  // namespace cuda
}
