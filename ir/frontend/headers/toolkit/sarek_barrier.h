// libcu++'s barriers, and its copies that they or a pipeline complete.
#pragma once

extern "C++" {
namespace cuda {

struct __no_completion {
  __host__ __device__ void operator()() const {}
};

template <thread_scope kScope, typename Completion = __no_completion>
class barrier {
  static constexpr unsigned kPhase = 1U << 31;
  using Cell = atomic_ref<unsigned, kScope>;

 public:
  using arrival_token = unsigned;

  barrier() = default;
  __host__ __device__ barrier(ptrdiff_t count, Completion completion = Completion())
      : __state(count), __expected(count), __completion(completion) {}
  barrier(const barrier&) = delete;
  friend __host__ __device__ void init(barrier* own, ptrdiff_t count) {
    own->__state = own->__expected = count;
  }
  friend __host__ __device__ void init(barrier* own, ptrdiff_t count, Completion completion) {
    new (own) barrier(count, completion);
  }
  static constexpr ptrdiff_t max() { return kPhase - 1; }

  __host__ __device__ arrival_token arrive(ptrdiff_t count = 1) {
    const unsigned old = Cell(__state).fetch_sub(count, memory_order_acq_rel);
    if (old % kPhase == count) {
      __completion();
      Cell(__state).exchange((~old & kPhase) | Cell(__expected).fetch_add(0, memory_order_relaxed),
                             memory_order_release);
    }
    return old & kPhase;
  }
  __host__ __device__ void arrive_and_drop() {
    Cell(__expected).fetch_sub(1, memory_order_relaxed);
    (void)arrive();
  }

  // Returns once the phase of that parity is over.
  __host__ __device__ void wait_parity(bool parity) const {
#ifdef __CUDA_ARCH__
    if constexpr (kScope == thread_scope_block) {
      if (__sarek_group_waits()) return __syncthreads();
    }
#endif
    while ((Cell(const_cast<unsigned&>(__state)).load(memory_order_acquire) >= kPhase) == parity) {
    }
  }
  __host__ __device__ void wait(arrival_token&& token) const { wait_parity(token != 0); }
  __host__ __device__ void arrive_and_wait() { wait(arrive()); }

 private:
  unsigned __state;  // The phase, and how many have yet to arrive.
  unsigned __expected;
  [[no_unique_address]] Completion __completion;
};

template <size_t kAlignment>
struct aligned_size_t {
  static constexpr size_t align = kAlignment;
  __host__ __device__ constexpr explicit aligned_size_t(size_t bytes) : value(bytes) {}
  __host__ __device__ constexpr operator size_t() const { return value; }
  size_t value;
};

template <typename Size, typename T>
constexpr size_t __alignment_of_copy = alignof(T);
template <typename Size>
constexpr size_t __alignment_of_copy<Size, void> = 1;
template <size_t N, typename T>
constexpr size_t __alignment_of_copy<aligned_size_t<N>, T> = N;
template <size_t N>
constexpr size_t __alignment_of_copy<aligned_size_t<N>, void> = N;

template <size_t kBytes>
struct __align__(kBytes) __piece {
  typename __bits_of<(kBytes < 4 ? kBytes : 4)>::type words[(kBytes + 3) / 4];
};

// `threads` share the work. With `kIsAsync`, a device may take until its thread waits.
template <bool kIsAsync, typename T, typename Size>
__device__ void __copy_bytes(T* to, const void* from, Size size, size_t rank = 0,
                             size_t threads = 1) {
  constexpr size_t kAlignment = __alignment_of_copy<Size, T>,
                   kBytes = kAlignment < 16 ? kAlignment : 16;
  const size_t whole = size / kBytes;
  for (size_t at = rank; at < whole; at += threads) {
    __sarek_hint(kIsAsync && kBytes >= 4 ? 7 : 0);
    ((__piece<kBytes>*)to)[at] = ((const __piece<kBytes>*)from)[at];
    __sarek_hint(0);
  }
  if constexpr (__is_integral(Size)) {
    for (size_t at = whole * kBytes + rank; at < (size_t)size; at += threads)
      ((char*)to)[at] = ((const char*)from)[at];
  }
}

// These are over when they return, and so before the thread arrives.
template <typename T, typename Size, thread_scope kScope, typename Completion>
__device__ void memcpy_async(T* to, const void* from, Size size, barrier<kScope, Completion>&) {
  __copy_bytes<false>(to, from, size);
}
template <typename Group, typename T, typename Size, thread_scope kScope, typename Completion>
__device__ void memcpy_async(const Group& group, T* to, const void* from, Size size,
                             barrier<kScope, Completion>&) {
  __copy_bytes<false>(to, from, size, group.thread_rank(), group.size());
}

namespace std {
template <typename Completion = __no_completion>
using barrier = cuda::barrier<thread_scope_system, Completion>;
}

}  // namespace cuda
}
