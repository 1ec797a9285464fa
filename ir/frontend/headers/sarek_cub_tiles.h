// CUB's calls that move a tile of items among the threads of a block: loads, stores, exchanges,
// sorts and differences. Each algorithm of a call is the same one. This is a part of sarek_cub.h.
#pragma once

extern "C++" {
namespace cub {

struct NullType {};
template <int N>
struct Int2Type {
  enum { VALUE = N };
};

// It has no constructor, so that it can be shared memory.
template <typename T>
struct Uninitialized {
  __host__ __device__ T& Alias() { return reinterpret_cast<T&>(words); }
  alignas(T) __sarek_word<T> words[sizeof(T) / sizeof(__sarek_word<T>)];
};

// TwiddleIn() gives bits that sort as the numbers do.
template <typename T>
struct Traits {
  using UnsignedBits = typename cuda::__bits_of<sizeof(T)>::type;
  static constexpr UnsignedBits HIGH_BIT = (UnsignedBits)1 << (8 * sizeof(T) - 1);
  static constexpr UnsignedBits kFlip = __is_unsigned(T) ? 0 : HIGH_BIT;
  static constexpr UnsignedBits TwiddleIn(UnsignedBits x) {
    return !__is_integral(T) && x >= HIGH_BIT ? ~x : x ^ kFlip;
  }
  static constexpr UnsignedBits TwiddleOut(UnsignedBits x) {
    return !__is_integral(T) && x < HIGH_BIT ? ~x : x ^ kFlip;
  }
};

// Where a thread's item lies in the tile. kWidth threads take turns, item by item: 1 is CUB's
// blocked arrangement, and the whole block its striped one.
template <int kWidth, int kItems>
__device__ int __place(int rank, int item) {
  return rank / kWidth * kWidth * kItems + item * kWidth + rank % kWidth;
}

template <int kWidth, typename From, typename T, int N>
__device__ void __load_tile(int rank, From from, T (&items)[N]) {
#pragma unroll
  for (int i = 0; i < N; ++i) items[i] = from[__place<kWidth, N>(rank, i)];
}
template <int kWidth, typename From, typename T, int N, typename... Filler>
__device__ void __load_tile(int rank, From from, T (&items)[N], int valid, Filler... filler) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    ((items[i] = filler), ...);
    if (__place<kWidth, N>(rank, i) < valid) items[i] = from[__place<kWidth, N>(rank, i)];
  }
}
template <int kWidth, typename To, typename T, int N, typename... Valid>
__device__ void __store_tile(int rank, To to, T (&items)[N], Valid... valid) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    if (((__place<kWidth, N>(rank, i) < (int)valid) && ...))
      to[__place<kWidth, N>(rank, i)] = items[i];
  }
}

#define SAREK_DIRECT(name, kWidth, ...)                                                \
  template <__VA_ARGS__ typename Where, typename T, int N, typename... Rest>           \
  __device__ void LoadDirect##name(int rank, Where from, T(&items)[N], Rest... rest) { \
    __load_tile<kWidth>(rank, from, items, rest...);                                   \
  }                                                                                    \
  template <__VA_ARGS__ typename Where, typename T, int N, typename... Rest>           \
  __device__ void StoreDirect##name(int rank, Where to, T(&items)[N], Rest... rest) {  \
    __store_tile<kWidth>(rank, to, items, rest...);                                    \
  }
SAREK_DIRECT(Blocked, 1);
SAREK_DIRECT(BlockedVectorized, 1);
SAREK_DIRECT(WarpStriped, 32);
SAREK_DIRECT(Striped, kThreads, int kThreads, );

template <typename T, int X, int kItems, bool = false, int Y = 1, int Z = 1, int = 0>
class BlockExchange {
  static constexpr int kThreads = X * Y * Z, kWarp = kThreads < 32 ? kThreads : 32;

 public:
  using TempStorage = Uninitialized<T[kThreads * kItems]>;
  __device__ BlockExchange() : tile(__own<TempStorage>().Alias()) {}
  __device__ BlockExchange(TempStorage& storage) : tile(storage.Alias()) {}

#define SAREK_EXCHANGE(name, kFrom, kTo)                    \
  template <typename Out>                                   \
  __device__ void name(T(&in)[kItems], Out(&out)[kItems]) { \
    __store_tile<kFrom>(__sarek_thread_rank(), tile, in);   \
    __syncthreads();                                        \
    __load_tile<kTo>(__sarek_thread_rank(), tile, out);     \
  }                                                         \
  __device__ void name(T(&items)[kItems]) { name(items, items); }
  SAREK_EXCHANGE(StripedToBlocked, kThreads, 1);
  SAREK_EXCHANGE(BlockedToStriped, 1, kThreads);
  SAREK_EXCHANGE(WarpStripedToBlocked, kWarp, 1);
  SAREK_EXCHANGE(BlockedToWarpStriped, 1, kWarp);

#define SAREK_SCATTER(name, kTo)                                                  \
  template <typename Out, typename Rank>                                          \
  __device__ void name(T(&in)[kItems], Out(&out)[kItems], Rank(&ranks)[kItems]) { \
    for (int i = 0; i < kItems; ++i) {                                            \
      if (ranks[i] >= 0) tile[ranks[i]] = in[i];                                  \
    }                                                                             \
    __syncthreads();                                                              \
    __load_tile<kTo>(__sarek_thread_rank(), tile, out);                           \
  }                                                                               \
  template <typename Rank>                                                        \
  __device__ void name(T(&items)[kItems], Rank(&ranks)[kItems]) {                 \
    name(items, items, ranks);                                                    \
  }
  SAREK_SCATTER(ScatterToBlocked, 1);
  SAREK_SCATTER(ScatterToStriped, kThreads);
  SAREK_SCATTER(ScatterToStripedGuarded, kThreads);

 private:
  T* const tile;
};

// The transposing algorithms end in the blocked arrangement, too.
#define SAREK_ALGORITHMS(name, P) \
  enum name {                     \
    P##_DIRECT,                   \
    P##_STRIPED,                  \
    P##_VECTORIZE,                \
    P##_TRANSPOSE,                \
    P##_WARP_TRANSPOSE,           \
    P##_WARP_TRANSPOSE_TIMESLICED \
  }
SAREK_ALGORITHMS(BlockLoadAlgorithm, BLOCK_LOAD);
SAREK_ALGORITHMS(BlockStoreAlgorithm, BLOCK_STORE);
SAREK_ALGORITHMS(WarpLoadAlgorithm, WARP_LOAD);
SAREK_ALGORITHMS(WarpStoreAlgorithm, WARP_STORE);

template <typename T, int kThreads, int kItems, bool kIsStriped>
struct __TileAccess {
  static constexpr int kWidth = kIsStriped ? kThreads : 1;
  struct TempStorage {};
  __device__ __TileAccess() {}
  __device__ __TileAccess(TempStorage&) {}

  template <typename From, typename... Rest>
  __device__ void Load(From from, T (&items)[kItems], Rest... rest) {
    __load_tile<kWidth>(__sarek_thread_rank() % kThreads, from, items, rest...);
  }
  template <typename To, typename... Rest>
  __device__ void Store(To to, T (&items)[kItems], Rest... rest) {
    __store_tile<kWidth>(__sarek_thread_rank() % kThreads, to, items, rest...);
  }
};
template <typename T, int X, int kItems, BlockLoadAlgorithm kHow = BLOCK_LOAD_DIRECT, int Y = 1,
          int Z = 1, int = 0>
using BlockLoad = __TileAccess<T, X * Y * Z, kItems, kHow == BLOCK_LOAD_STRIPED>;
template <typename T, int X, int kItems, BlockStoreAlgorithm kHow = BLOCK_STORE_DIRECT, int Y = 1,
          int Z = 1, int = 0>
using BlockStore = __TileAccess<T, X * Y * Z, kItems, kHow == BLOCK_STORE_STRIPED>;
template <typename T, int kItems, WarpLoadAlgorithm kHow = WARP_LOAD_DIRECT, int kThreads = 32,
          int = 0>
using WarpLoad = __TileAccess<T, kThreads, kItems, kHow == WARP_LOAD_STRIPED>;
template <typename T, int kItems, WarpStoreAlgorithm kHow = WARP_STORE_DIRECT, int kThreads = 32,
          int = 0>
using WarpStore = __TileAccess<T, kThreads, kItems, kHow == WARP_STORE_STRIPED>;

// A stable merge sort. Keys and values take turns in one tile of shared memory.
template <typename Key, typename Value, int kThreads, int kItems>
class __TileSort {
 public:
  union TempStorage {
    Uninitialized<Key[kThreads * kItems]> keys;
    Uninitialized<Value[kThreads * kItems]> values;
  };
  __device__ __TileSort() : room(__own<TempStorage>()) {}
  __device__ __TileSort(TempStorage& storage) : room(storage) {}

 protected:
  // Only the first `valid` items count. The result is in the arrangement of kWidth.
  template <int kWidth, typename Less, typename... Values>
  __device__ void sort(Less is_less, int valid, Key (&keys)[kItems], Values&... values) {
    int places[kItems];
    for (int i = 0; i < kItems; ++i) places[i] = __place<1, kItems>(__sarek_thread_rank(), i);
    Key* const tile = room.keys.Alias();
    // Each item stays with its thread, and finds its place among those of the neighbouring run.
    for (int run = 1; run < kThreads * kItems; run *= 2) {
      for (int i = 0; i < kItems; ++i) tile[places[i]] = keys[i];
      __syncthreads();
      for (int i = 0; i < kItems; ++i) {
        if (places[i] >= valid) continue;
        const int own = places[i] & -run, other = own ^ run;
        int low = other, high = min(other + run, valid);
        while (low < high) {
          const int middle = (low + high) / 2;
          const bool precedes =
              other < own ? !is_less(keys[i], tile[middle]) : is_less(tile[middle], keys[i]);
          low = precedes ? middle + 1 : low, high = precedes ? high : middle;
        }
        places[i] += low - other - (own & run);
      }
      __syncthreads();
    }
    move<kWidth>(tile, keys, places);
    ((__syncthreads(), move<kWidth>(room.values.Alias(), values, places)), ...);
  }

 private:
  template <int kWidth, typename T>
  __device__ void move(T* tile, T (&items)[kItems], const int (&places)[kItems]) {
    for (int i = 0; i < kItems; ++i) tile[places[i]] = items[i];
    __syncthreads();
    __load_tile<kWidth>(__sarek_thread_rank(), tile, items);
  }

  TempStorage& room;
};

template <typename Key, int X, int kItems, typename Value = NullType, int = 4, bool = true,
          BlockScanAlgorithm = BLOCK_SCAN_WARP_SCANS,
          cudaSharedMemConfig = cudaSharedMemBankSizeFourByte, int Y = 1, int Z = 1, int = 0>
class BlockRadixSort : public __TileSort<Key, Value, X * Y * Z, kItems> {
  template <bool kDescends>
  struct ByBits {
    // The two zeros are equal.
    __device__ auto digits(const Key& key) const {
      using Bits = typename Traits<Key>::UnsignedBits;
      const Bits bits = __builtin_bit_cast(Bits, key),
                 all = Traits<Key>::TwiddleIn(
                     !__is_integral(Key) && bits == Traits<Key>::HIGH_BIT ? 0 : bits);
      return first < end ? (Bits)(all << (8 * sizeof(Key) - end)) >> (8 * sizeof(Key) - end + first)
                         : 0;
    }
    __device__ bool operator()(const Key& a, const Key& b) const {
      return kDescends ? digits(b) < digits(a) : digits(a) < digits(b);
    }
    int first, end;
  };

 public:
  using __TileSort<Key, Value, X * Y * Z, kItems>::__TileSort;

#define SAREK_RADIX_SORT(name, kDescends, kWidth)                                                 \
  __device__ void name(Key(&keys)[kItems], int first = 0, int end = 8 * sizeof(Key)) {            \
    this->template sort<kWidth>(ByBits<kDescends>{first, end}, X * Y * Z * kItems, keys);         \
  }                                                                                               \
  __device__ void name(Key(&keys)[kItems], Value(&values)[kItems], int first = 0,                 \
                       int end = 8 * sizeof(Key)) {                                               \
    this->template sort<kWidth>(ByBits<kDescends>{first, end}, X * Y * Z * kItems, keys, values); \
  }
  SAREK_RADIX_SORT(Sort, false, 1);
  SAREK_RADIX_SORT(SortDescending, true, 1);
  SAREK_RADIX_SORT(SortBlockedToStriped, false, X* Y* Z);
  SAREK_RADIX_SORT(SortDescendingBlockedToStriped, true, X* Y* Z);
};

template <typename Key, int X, int kItems, typename Value = NullType, int Y = 1, int Z = 1>
class BlockMergeSort : public __TileSort<Key, Value, X * Y * Z, kItems> {
 public:
  using __TileSort<Key, Value, X * Y * Z, kItems>::__TileSort;

#define SAREK_MERGE_SORT(name)                                                           \
  template <typename Less, typename Filler = int>                                        \
  __device__ void name(Key(&keys)[kItems], Less is_less, int valid = X * Y * Z * kItems, \
                       Filler = {}) {                                                    \
    this->template sort<1>(is_less, valid, keys);                                        \
  }                                                                                      \
  template <typename Less, typename Filler = int>                                        \
  __device__ void name(Key(&keys)[kItems], Value(&values)[kItems], Less is_less,         \
                       int valid = X * Y * Z * kItems, Filler = {}) {                    \
    this->template sort<1>(is_less, valid, keys, values);                                \
  }
  SAREK_MERGE_SORT(Sort);
  SAREK_MERGE_SORT(StableSort);
};

// It shows each item its neighbour in the blocked arrangement.
template <typename T, int kThreads>
class __Neighbours {
 public:
  using TempStorage = Uninitialized<T[2][kThreads]>;
  __device__ __Neighbours() : room(__own<TempStorage>()) {}
  __device__ __Neighbours(TempStorage& storage) : room(storage) {}

 protected:
  // `combine` takes an item and its neighbour on the side kSide, -1 or 1. At the tile's end that is
  // `outer` if it is given, and otherwise `at_end` takes the item alone.
  template <int kSide, typename Out, int N, typename Combine, typename AtEnd, typename... Outer>
  __device__ void pair_up(T (&in)[N], Out (&out)[N], Combine combine, AtEnd at_end,
                          Outer... outer) {
    constexpr int kEdge = kSide < 0 ? 0 : N - 1;
    const int other = __sarek_thread_rank() + kSide;
    T* const edges = room.Alias()[kSide > 0];
    edges[__sarek_thread_rank()] = in[N - 1 - kEdge];
    __syncthreads();
    for (int i = N - 1 - kEdge; i != kEdge; i += kSide) out[i] = combine(in[i], in[i + kSide]);
    if (other >= 0 && other < kThreads) {
      out[kEdge] = combine(in[kEdge], edges[other]);
    } else if constexpr (sizeof...(outer) != 0) {
      out[kEdge] = combine(in[kEdge], outer...);
    } else {
      out[kEdge] = at_end(in[kEdge]);
    }
  }

 private:
  TempStorage& room;
};

template <typename T, int X, int Y = 1, int Z = 1, int = 0>
struct BlockAdjacentDifference : __Neighbours<T, X * Y * Z> {
  using __Neighbours<T, X * Y * Z>::__Neighbours;

#define SAREK_SUBTRACT(name, kSide)                                                     \
  template <int N, typename Out, typename Op, typename... Outer>                        \
  __device__ void name(T(&in)[N], Out(&out)[N], Op op, Outer... outer) {                \
    this->template pair_up<kSide>(in, out, op, [](const T& x) { return x; }, outer...); \
  }
  SAREK_SUBTRACT(SubtractLeft, -1);
  SAREK_SUBTRACT(SubtractRight, 1);
};

template <typename T, int X, int Y = 1, int Z = 1, int = 0>
struct BlockDiscontinuity : __Neighbours<T, X * Y * Z> {
  using __Neighbours<T, X * Y * Z>::__Neighbours;

  template <int N, typename Flag, typename Op, typename... Outer>
  __device__ void FlagHeads(Flag (&flags)[N], T (&in)[N], Op op, Outer... outer) {
    this->template pair_up<-1>(
        in, flags, [&](const T& x, const T& before) { return op(before, x); },
        [](const T&) { return 1; }, outer...);
  }
  template <int N, typename Flag, typename Op, typename... Outer>
  __device__ void FlagTails(Flag (&flags)[N], T (&in)[N], Op op, Outer... outer) {
    this->template pair_up<1>(in, flags, op, [](const T&) { return 1; }, outer...);
  }
  template <int N, typename Flag, typename Op>
  __device__ void FlagHeadsAndTails(Flag (&heads)[N], Flag (&tails)[N], T (&in)[N], Op op) {
    FlagHeads(heads, in, op);
    FlagTails(tails, in, op);
  }
};

}  // namespace cub
}
