// libcu++'s pipelines, and the primitives of <cuda_pipeline.h>. A thread's own copies may overlap
// its work. Those of a pipeline that threads share are over when their calls return.
#pragma once

extern "C++" {

__device__ inline void __pipeline_commit() { asm volatile("cp.async.commit_group;"); }

// Waiting for more is always right.
__device__ inline void __pipeline_wait_prior(size_t left) {
  if (left == 0)
    asm volatile("cp.async.wait_group 0;");
  else if (left == 1)
    asm volatile("cp.async.wait_group 1;");
  else if (left == 2)
    asm volatile("cp.async.wait_group 2;");
  else if (left < 6)
    asm volatile("cp.async.wait_group 3;");
  else
    asm volatile("cp.async.wait_group 6;");
}

__device__ inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes,
                                               size_t zeros = 0) {
  if (zeros != 0) {
    memcpy(to, from, bytes - zeros);
    memset((char*)to + bytes - zeros, 0, zeros);
  } else if (bytes == 16) {
    cuda::__copy_bytes<true>(to, from, cuda::aligned_size_t<16>(16));
  } else if (bytes == 8) {
    cuda::__copy_bytes<true>(to, from, cuda::aligned_size_t<8>(8));
  } else {
    cuda::__copy_bytes<true>(to, from, cuda::aligned_size_t<4>(4));
  }
}

namespace cuda {

enum class pipeline_role { producer, consumer };

template <thread_scope kScope>
struct __stage {
  barrier<kScope> produced, consumed;
};

template <thread_scope kScope, unsigned char kStages>
struct pipeline_shared_state {
  __stage<kScope> __stages[kStages];
  unsigned __producers;
};

template <thread_scope kScope>
class pipeline {
 public:
  __device__ pipeline(__stage<kScope>* stages, unsigned count) : __stages(stages), __count(count) {}

  // A fresh barrier counts as past its phase of odd parity.
  __device__ void producer_acquire() {
    __stages[__head % __count].consumed.wait_parity(__head / __count % 2 == 0);
  }
  __device__ void producer_commit() { (void)__stages[__head++ % __count].produced.arrive(); }
  __device__ void consumer_wait() {
    __stages[__tail % __count].produced.wait_parity(__tail / __count % 2 != 0);
  }
  __device__ void consumer_release() { (void)__stages[__tail++ % __count].consumed.arrive(); }

 private:
  __stage<kScope>* __stages;
  unsigned __count, __head = 0, __tail = 0;
};

template <>
class pipeline<thread_scope_thread> {
 public:
  __device__ void producer_acquire() {}
  __device__ void producer_commit() { __pipeline_commit(), ++__pending; }
  __device__ void consumer_wait() { __wait_prior(__pending != 0 ? __pending - 1 : 0); }
  __device__ void consumer_release() {}
  __device__ bool quit() { return true; }

  __device__ void __wait_prior(unsigned left) {
    __pipeline_wait_prior(left), __pending = min(__pending, left);
  }

 private:
  unsigned __pending = 0;
};

__device__ inline pipeline<thread_scope_thread> make_pipeline() { return {}; }

template <typename Group, thread_scope kScope, unsigned char kStages>
__device__ pipeline<kScope> __make_pipeline(const Group& group,
                                            pipeline_shared_state<kScope, kStages>* state,
                                            size_t producers, size_t consumers) {
  for (unsigned at = group.thread_rank(); at < kStages; at += group.size()) {
    init(&state->__stages[at].produced, producers);
    init(&state->__stages[at].consumed, consumers);
  }
  group.sync();
  return {state->__stages, kStages};
}
template <typename Group, typename State>
__device__ auto make_pipeline(const Group& group, State* state) {
  return __make_pipeline(group, state, group.size(), group.size());
}
template <typename Group, typename State>
__device__ auto make_pipeline(const Group& group, State* state, size_t producers) {
  return __make_pipeline(group, state, producers, group.size() - producers);
}
template <typename Group, typename State>
__device__ auto make_pipeline(const Group& group, State* state, pipeline_role role) {
  if (group.thread_rank() == 0) state->__producers = 0;
  group.sync();
  if (role == pipeline_role::producer) atomicAdd(&state->__producers, 1U);
  group.sync();
  return make_pipeline(group, state, (size_t)state->__producers);
}

template <unsigned char kLeft>
__device__ void pipeline_consumer_wait_prior(pipeline<thread_scope_thread>& own) {
  own.__wait_prior(kLeft);
}
template <thread_scope kScope>
__device__ void pipeline_producer_commit(pipeline<thread_scope_thread>& own, barrier<kScope>&) {
  __pipeline_commit(), own.__wait_prior(0);
}

template <typename T, typename Size, thread_scope kScope>
__device__ void memcpy_async(T* to, const void* from, Size size, pipeline<kScope>&) {
  __copy_bytes<kScope == thread_scope_thread>(to, from, size);
}
template <typename Group, typename T, typename Size, thread_scope kScope>
__device__ void memcpy_async(const Group& group, T* to, const void* from, Size size,
                             pipeline<kScope>&) {
  __copy_bytes<kScope == thread_scope_thread>(to, from, size, group.thread_rank(), group.size());
}

}  // namespace cuda
}
