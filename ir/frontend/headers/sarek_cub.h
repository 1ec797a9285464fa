// Reductions and scans over a warp or a block, as CUB spells them. Each algorithm is the same one.
#pragma once
#include <cuda_bf16.h>
#define CUB_VERSION 200200
extern "C++" {
namespace cub {

enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <typename K, typename V>
struct KeyValuePair {
  using Key = K;
  using Value = V;
  KeyValuePair() = default;
  constexpr KeyValuePair(const K& key, const V& value) : key(key), value(value) {}
  K key;
  V value;
};

#define SAREK_FUNCTOR(name, result)                                  \
  struct name {                                                      \
    template <typename T>                                            \
    __host__ __device__ T operator()(const T& a, const T& b) const { \
      return result;                                                 \
    }                                                                \
  };
SAREK_FUNCTOR(Sum, a + b);
SAREK_FUNCTOR(Max, b > a ? b : a);
SAREK_FUNCTOR(Min, b < a ? b : a);
SAREK_FUNCTOR(ArgMax, b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a);
SAREK_FUNCTOR(ArgMin, b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a);

struct Equality {
  template <typename T>
  __host__ __device__ bool operator()(const T& a, const T& b) const {
    return a == b;
  }
};
struct Inequality {
  template <typename T>
  __host__ __device__ bool operator()(const T& a, const T& b) const {
    return a != b;
  }
};
SAREK_FUNCTOR(Difference, a - b);

__device__ inline unsigned LaneId() { return __sarek_warp_lane(); }

// A logical warp of N threads. If N is no power of two, it is a warp's first N.
template <int N>
struct __Lanes {
  static constexpr bool kSplits = (N & (N - 1)) == 0;
  static constexpr int kWidth = kSplits ? N : 32;
  static __device__ int rank() { return __sarek_thread_rank() % kWidth; }
  static __device__ unsigned mask() {
    return ~0U >> (32 - N) << (kWidth == 32 ? 0 : __sarek_thread_rank() % 32 / N * N);
  }
};

template <typename T, int N = 32, int = 0>
class WarpReduce {
  using Lanes = __Lanes<N>;

 public:
  struct TempStorage {};
  __device__ WarpReduce(TempStorage&) {}

  // Only the first thread gets the result.
  template <typename Op>
  __device__ T Reduce(T x, Op op, int valid = N) {
#pragma unroll
    for (int step = 1; step < N; step *= 2) {
      const T later = __shfl_down_sync(Lanes::mask(), x, step, Lanes::kWidth);
      if ((Lanes::kSplits && valid >= N) || Lanes::rank() + step < min(valid, N)) x = op(x, later);
    }
    return x;
  }
  __device__ T Sum(T x, int valid = N) { return Reduce(x, cub::Sum(), valid); }
  __device__ T Max(T x, int valid = N) { return Reduce(x, cub::Max(), valid); }
  __device__ T Min(T x, int valid = N) { return Reduce(x, cub::Min(), valid); }
};

template <typename T, int N = 32, int = 0>
class WarpScan {
  using Lanes = __Lanes<N>;

 public:
  struct TempStorage {};
  __device__ WarpScan(TempStorage&) {}

  __device__ T Broadcast(T x, unsigned rank) {
    return __shfl_sync(Lanes::mask(), x, rank, Lanes::kWidth);
  }
  template <typename Op>
  __device__ void InclusiveScan(T x, T& out, Op op) {
    for (int step = 1; step < N; step *= 2) {
      const T earlier = __shfl_up_sync(Lanes::mask(), x, step, Lanes::kWidth);
      if (Lanes::rank() >= step) x = op(earlier, x);
    }
    out = x;
  }
  template <typename Op>
  __device__ void InclusiveScan(T x, T& out, Op op, T& total) {
    InclusiveScan(x, out, op);
    total = Broadcast(out, N - 1);
  }
  template <typename Op>
  __device__ void ExclusiveScan(T x, T& out, T first, Op op, T& total) {
    InclusiveScan(x, x, op, total);
    const T earlier = __shfl_up_sync(Lanes::mask(), x, 1, Lanes::kWidth);
    out = Lanes::rank() == 0 ? first : op(first, earlier);
  }
  template <typename Op>
  __device__ void ExclusiveScan(T x, T& out, T first, Op op) {
    ExclusiveScan(x, out, first, op, x);
  }
  __device__ void InclusiveSum(T x, T& out) { InclusiveScan(x, out, cub::Sum()); }
  __device__ void InclusiveSum(T x, T& out, T& total) { InclusiveScan(x, out, cub::Sum(), total); }
  __device__ void ExclusiveSum(T x, T& out) { ExclusiveScan(x, out, T{}, cub::Sum()); }
  __device__ void ExclusiveSum(T x, T& out, T& total) {
    ExclusiveScan(x, out, T{}, cub::Sum(), total);
  }
};

// For a call that is given no storage.
template <typename Storage>
__device__ Storage& __own() {
  __shared__ Storage storage;
  return storage;
}

// A total for each warp, with no constructor, so that it can be shared memory.
template <typename T, int kThreads>
struct __Totals {
  static constexpr int kWarps = (kThreads + 31) / 32;
  __device__ T& operator[](int warp) { return reinterpret_cast<T*>(words)[warp]; }
  alignas(T) alignas(4) unsigned words[(kWarps * sizeof(T) + 3) / 4];
};

template <typename T, int N, typename Op>
__device__ T __fold(T (&items)[N], Op op) {
  T total = items[0];
  for (int i = 1; i < N; ++i) total = op(total, items[i]);
  return total;
}

template <typename T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1,
          int Z = 1, int = 0>
class BlockReduce {
  static constexpr int kThreads = X * Y * Z;

 public:
  using TempStorage = __Totals<T, kThreads>;
  __device__ BlockReduce() : totals(__own<TempStorage>()) {}
  __device__ BlockReduce(TempStorage& storage) : totals(storage) {}

  // Only the first thread gets the result.
  template <typename Op>
  __device__ T Reduce(T x, Op op, int valid = kThreads) {
    const int rank = Y * Z == 1 ? threadIdx.x : __sarek_thread_rank();
    valid = min(valid, kThreads);
    typename WarpReduce<T>::TempStorage none;
    const bool are_full = kThreads % 32 == 0 && valid == kThreads;
    x = WarpReduce<T>(none).Reduce(x, op, are_full ? 32 : valid - rank / 32 * 32);
    if (rank % 32 == 0) totals[rank / 32] = x;
    __syncthreads();
    if (rank != 0) return x;
    for (int warp = 1; warp * 32 < valid; ++warp) x = op(x, totals[warp]);
    return x;
  }
  template <int N, typename Op>
  __device__ T Reduce(T (&items)[N], Op op) {
    return Reduce(__fold(items, op), op);
  }
  __device__ T Sum(T x, int valid = kThreads) { return Reduce(x, cub::Sum(), valid); }
  template <int N>
  __device__ T Sum(T (&items)[N]) {
    return Reduce(items, cub::Sum());
  }

 private:
  TempStorage& totals;
};

template <typename T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1, int = 0>
class BlockScan {
  static constexpr int kThreads = X * Y * Z;

 public:
  using TempStorage = __Totals<T, kThreads>;
  __device__ BlockScan() : totals(__own<TempStorage>()) {}
  __device__ BlockScan(TempStorage& storage) : totals(storage) {}

  // In each of these, `last` is nothing, or gets the total, or is called with it and gives a
  // prefix.
  template <int N, typename Op, typename... Last>
  __device__ void InclusiveScan(T (&in)[N], T (&out)[N], Op op, Last&... last) {
    Prefix before = prefix(__fold(in, op), op, last...);
    for (int i = 0; i < N; ++i) out[i] = (before = before.then(in[i], op)).value;
  }
  template <int N, typename Op, typename... Last>
  __device__ void ExclusiveScan(T (&in)[N], T (&out)[N], T first, Op op, Last&... last) {
    const Prefix before = prefix(__fold(in, op), op, last...);
    T running = before.exists ? op(first, before.value) : first;
    for (int i = 0; i < N; ++i) {
      const T item = in[i];
      out[i] = running;
      running = op(running, item);
    }
  }
  template <typename Op, typename... Last>
  __device__ void InclusiveScan(T x, T& out, Op op, Last&... last) {
    out = prefix(x, op, last...).then(x, op).value;
  }
  template <typename Op, typename... Last>
  __device__ void ExclusiveScan(T x, T& out, T first, Op op, Last&... last) {
    const Prefix before = prefix(x, op, last...);
    out = before.exists ? op(first, before.value) : first;
  }
  template <typename In, typename Out, typename... Last>
  __device__ void InclusiveSum(In&& in, Out& out, Last&... last) {
    InclusiveScan(in, out, cub::Sum(), last...);
  }
  template <typename In, typename Out, typename... Last>
  __device__ void ExclusiveSum(In&& in, Out& out, Last&... last) {
    ExclusiveScan(in, out, T{}, cub::Sum(), last...);
  }

 private:
  struct Prefix {
    bool exists;
    T value;

    template <typename Op>
    __device__ Prefix then(T x, Op op) const {
      return {true, exists ? op(value, x) : x};
    }
  };

  // Of the threads before this one.
  template <typename Op>
  __device__ Prefix prefix(T x, Op op, T& total) {
    const int rank = __sarek_thread_rank();
    typename WarpScan<T>::TempStorage none;
    WarpScan<T>(none).InclusiveScan(x, x, op);
    if (rank % 32 == 31 || rank == kThreads - 1) totals[rank / 32] = x;
    const T in_warp = __shfl_up_sync(~0U, x, 1);
    __syncthreads();
    Prefix all{false, x}, before = all;
    for (int warp = 0; warp < TempStorage::kWarps; ++warp) {
      if (warp == rank / 32) before = all;
      all = all.then(totals[warp], op);
    }
    total = all.value;
    return rank % 32 == 0 ? before : before.then(in_warp, op);
  }
  template <typename Op>
  __device__ Prefix prefix(T x, Op op) {
    T total = x;
    return prefix(x, op, total);
  }
  // The first warp calls back, and its first thread's answer counts.
  template <typename Op, typename Callback>
  __device__ Prefix prefix(T x, Op op, Callback& callback) {
    T total = x;
    const Prefix before = prefix(x, op, total);
    if (__sarek_thread_rank() < 32) total = callback(total);
    __syncthreads();
    if (__sarek_thread_rank() == 0) totals[0] = total;
    __syncthreads();
    return {true, before.exists ? op(totals[0], before.value) : totals[0]};
  }

  TempStorage& totals;
};

}  // namespace cub
}

#include <sarek_cub_tiles.h>
