// Grids, blocks, their tiles, and coalesced threads.
#pragma once
#include <cuda_fp16.h>
extern "C++" {
namespace cooperative_groups {

// A block, or else the lanes of `__mask`.
class thread_group {
 public:
  __device__ thread_group(unsigned mask, unsigned rank, unsigned size)
      : __mask(mask), __rank(rank), __size(size) {}
  __device__ unsigned thread_rank() const { return __rank; }
  __device__ unsigned size() const { return __size; }
  __device__ unsigned num_threads() const { return __size; }
  __device__ void sync() const { __mask == 0 ? __syncthreads() : __syncwarp(__mask); }

  unsigned __mask, __rank, __size;
};

class thread_block {
 public:
  static __device__ unsigned thread_rank() { return __sarek_thread_rank(); }
  static __device__ unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __device__ unsigned num_threads() { return size(); }
  static __device__ dim3 group_index() { return blockIdx; }
  static __device__ dim3 thread_index() { return threadIdx; }
  static __device__ dim3 group_dim() { return blockDim; }
  static __device__ dim3 dim_threads() { return blockDim; }
  static __device__ void sync() { __syncthreads(); }
  __device__ operator thread_group() const { return {0, thread_rank(), size()}; }
};

class grid_group {
 public:
  static __device__ unsigned long long block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __device__ unsigned long long num_blocks() {
    return 1ULL * gridDim.x * gridDim.y * gridDim.z;
  }
  static __device__ unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  static __device__ unsigned long long size() { return num_blocks() * thread_block::size(); }
  static __device__ unsigned long long num_threads() { return size(); }
  static __device__ dim3 block_index() { return blockIdx; }
  static __device__ dim3 dim_blocks() { return gridDim; }
  static __device__ bool is_valid() { return true; }
  static __device__ void sync() { __sarek_grid_sync(); }
};

template <unsigned N, typename Parent = void, bool = (N > 32)>
class thread_block_tile {
  static_assert((N & (N - 1)) == 0, "a tile's size is a power of two");

 public:
  __device__ thread_block_tile(unsigned rank, unsigned size) : __rank(rank), __size(size) {}
  template <typename Other>
  __device__ thread_block_tile(const thread_block_tile<N, Other>& other)
      : __rank(other.__rank), __size(other.__size) {}
  __device__ operator thread_group() const { return {__mask(), thread_rank(), N}; }

  static constexpr unsigned size() { return N; }
  static constexpr unsigned num_threads() { return N; }
  static __device__ unsigned thread_rank() { return __sarek_thread_rank() % N; }
  __device__ unsigned meta_group_rank() const { return __rank / N; }
  __device__ unsigned meta_group_size() const { return (__size + N - 1) / N; }

  static __device__ void sync() { __syncwarp(__mask()); }
  template <typename T>
  __device__ T shfl(T x, int rank) const {
    return __shfl_sync(__mask(), x, rank, N);
  }
  template <typename T>
  __device__ T shfl_up(T x, unsigned by) const {
    return __shfl_up_sync(__mask(), x, by, N);
  }
  template <typename T>
  __device__ T shfl_down(T x, unsigned by) const {
    return __shfl_down_sync(__mask(), x, by, N);
  }
  template <typename T>
  __device__ T shfl_xor(T x, unsigned bits) const {
    return __shfl_xor_sync(__mask(), x, bits, N);
  }
  __device__ int any(int vote) const { return __any_sync(__mask(), vote); }
  __device__ int all(int vote) const { return __all_sync(__mask(), vote); }
  __device__ unsigned ballot(int vote) const { return __ballot_sync(__mask(), vote) >> __first(); }
  template <typename T>
  __device__ unsigned match_any(T x) const {
    return __match_any_sync(__mask(), x) >> __first();
  }

  static __device__ unsigned __first() { return N == 32 ? 0 : __sarek_thread_rank() % 32 / N * N; }
  static __device__ unsigned __mask() { return ~0U >> (32 - N) << __first(); }
  unsigned __rank, __size;  // In the parent.
};

// A tile of several warps. All of its block's tiles must make each call together.
template <unsigned N, typename Parent>
class thread_block_tile<N, Parent, true> : public thread_block_tile<32> {
 public:
  using thread_block_tile<32>::thread_block_tile;
  operator thread_group() const = delete;

  static constexpr unsigned size() { return N; }
  static constexpr unsigned num_threads() { return N; }
  static __device__ unsigned thread_rank() { return __sarek_thread_rank() % N; }
  __device__ unsigned meta_group_rank() const { return __rank / N; }
  __device__ unsigned meta_group_size() const { return (__size + N - 1) / N; }
  static __device__ void sync() {
    if (__sarek_tiles_wait()) __syncthreads();
  }

  // Combines a value from each of its warps.
  template <typename T, typename Op>
  __device__ T __across_warps(T x, Op op) const {
    __shared__ __align__(16) unsigned char room[32 * sizeof(T)];
    T* const own = (T*)room + __sarek_thread_rank() / N * (N / 32);
    if (thread_rank() % 32 == 0) own[thread_rank() / 32] = x;
    sync();
    x = own[0];
    for (unsigned warp = 1; warp < N / 32; ++warp) x = op(x, own[warp], warp);
    sync();
    return x;
  }
  template <typename T>
  __device__ T shfl(T x, unsigned rank) const {
    return __across_warps((T)__shfl_sync(~0U, x, rank % 32),
                          [=](T a, T b, unsigned warp) { return warp == rank % N / 32 ? b : a; });
  }
  __device__ int any(int vote) const {
    return __across_warps(__any_sync(~0U, vote), [](int a, int b, int) { return a | b; });
  }
  __device__ int all(int vote) const { return !any(!vote); }
  void shfl_up() = delete;
  void shfl_down() = delete;
  void shfl_xor() = delete;
  void ballot() = delete;
  void match_any() = delete;
};

// Those tiles have memory of their own.
template <unsigned...>
struct block_tile_memory {};

class coalesced_group : public thread_group {
 public:
  explicit __device__ coalesced_group(unsigned mask)
      : thread_group(mask, __popc(mask & ~(~0U << __sarek_warp_lane())), __popc(mask)) {}

  __device__ void sync() const { __syncwarp(__mask); }
  template <typename T>
  __device__ T shfl(T x, unsigned rank) const {
    unsigned rest = __mask;
    for (; rank != 0 && rest != 0; --rank) rest &= rest - 1;
    return __shfl_sync(__mask, x, __ffs(rest) - 1);
  }
  template <typename T>
  __device__ T shfl_up(T x, unsigned by) const {
    return shfl(x, by <= __rank ? __rank - by : __rank);
  }
  template <typename T>
  __device__ T shfl_down(T x, unsigned by) const {
    return shfl(x, __rank + by < __size ? __rank + by : __rank);
  }
  __device__ unsigned ballot(int vote) const {
    const unsigned lanes = __ballot_sync(__mask, vote);
    unsigned ranks = 0;
    for (unsigned rest = lanes; rest != 0; rest &= rest - 1)
      ranks |= 1U << __popc(__mask & (rest & -rest) - 1);
    return ranks;
  }
  __device__ int any(int vote) const { return __any_sync(__mask, vote); }
  __device__ int all(int vote) const { return __all_sync(__mask, vote); }
};

__device__ inline thread_block this_thread_block() { return {}; }
template <unsigned... N>
__device__ thread_block this_thread_block(block_tile_memory<N...>&) {
  return {};
}
__device__ inline thread_block_tile<1> this_thread() { return {0, 1}; }
__device__ inline grid_group this_grid() { return {}; }
__device__ inline coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
template <unsigned N, typename Parent>
__device__ thread_block_tile<N, Parent> tiled_partition(const Parent& parent) {
  return {parent.thread_rank(), parent.size()};
}
__device__ inline thread_group tiled_partition(const thread_group& parent, unsigned size) {
  return {~0U >> (32 - size) << __sarek_warp_lane() / size * size, parent.thread_rank() % size,
          size};
}
template <typename Group, typename Label>
__device__ coalesced_group labeled_partition(const Group& group, Label label) {
  return coalesced_group(__match_any_sync(thread_group(group).__mask, label));
}
template <typename Group>
__device__ coalesced_group binary_partition(const Group& group, bool side) {
  const unsigned mask = thread_group(group).__mask, others = __ballot_sync(mask, !side);
  return coalesced_group(side ? mask & ~others : others);
}
template <typename Group>
__device__ void sync(const Group& group) {
  group.sync();
}
template <typename Group>
__device__ auto thread_rank(const Group& group) {
  return group.thread_rank();
}
template <typename Group>
__device__ auto group_size(const Group& group) {
  return group.size();
}

template <typename Group, typename Function, typename... Arguments>
__device__ void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}

// A copy is over when its call returns, so a wait only has the group meet.
template <typename Group, typename T, typename Size>
__device__ void memcpy_async(const Group& group, T* to, const T* from, Size bytes) {
  cuda::__copy_bytes<false>(to, from, bytes, group.thread_rank(), group.size());
}
template <typename Group, typename T>
__device__ void memcpy_async(const Group& group, T* to, size_t room, const T* from, size_t count) {
  cooperative_groups::memcpy_async(group, to, from, min(room, count) * sizeof(T));
}
template <typename Group>
__device__ void wait(const Group& group) {
  group.sync();
}
template <unsigned, typename Group>
__device__ void wait_prior(const Group& group) {
  group.sync();
}

#define SAREK_COMBINER(name, result)                           \
  template <typename T>                                        \
  struct name {                                                \
    __device__ T operator()(T a, T b) const { return result; } \
  };
SAREK_COMBINER(plus, a + b);
SAREK_COMBINER(less, b < a ? b : a);
SAREK_COMBINER(greater, a < b ? b : a);
SAREK_COMBINER(bit_and, a& b);
SAREK_COMBINER(bit_or, a | b);
SAREK_COMBINER(bit_xor, a ^ b);

template <unsigned N, typename Parent, typename T, typename Op>
__device__ T reduce(const thread_block_tile<N, Parent>& tile, T x, Op op) {
  if constexpr (N > 32) {
    return tile.__across_warps(reduce((const thread_block_tile<32>&)tile, x, op),
                               [&](T a, T b, int) { return op(a, b); });
  } else {
    for (unsigned step = N / 2; step > 0; step /= 2) x = op(x, tile.shfl_xor(x, step));
    return x;
  }
}
template <typename T, typename Op>
__device__ T reduce(const coalesced_group& group, T x, Op op) {
  return __sarek_reduce(group.__mask, x, op);
}

template <typename Group, typename T, typename Op = plus<T>>
__device__ T inclusive_scan(const Group& group, T x, Op op = {}) {
  for (unsigned step = 1; step < group.size(); step *= 2) {
    const T earlier = group.shfl_up(x, step);
    if (group.thread_rank() >= step) x = op(earlier, x);
  }
  return x;
}
template <typename Group, typename T, typename Op = plus<T>>
__device__ T exclusive_scan(const Group& group, T x, Op op = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, x, op), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups
}
