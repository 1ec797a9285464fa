// CUB's device-wide reductions, scans, selections and sorts. They allocate their own temporaries,
// and so ask the program for one byte.
#pragma once

namespace __sarek {

template <typename Iterator>
using Element = std::remove_cv_t<typename std::iterator_traits<Iterator>::value_type>;

template <typename Work>
cudaError_t unless_sizing(void* storage, size_t& bytes, const Work& work) {
  if (storage == nullptr) return bytes = 1, cudaSuccess;
  try {
    return work(), cudaSuccess;
  } catch (const Failure& failure) {
    return failure.code;
  }
}

// The order of a radix sort on some of a key's bits, in which -0 equals 0.
template <bool kDescends>
struct RadixLess {
  template <typename Key>
  __device__ unsigned long digits_of(Key key) const {
    constexpr unsigned long kSign = 1UL << (8 * sizeof(Key) - 1);
    unsigned long bits = 0;
    memcpy(&bits, &key, sizeof key);
    if constexpr (__is_integral(Key))
      bits ^= Key(-1) < 0 ? kSign : 0;
    else
      bits = bits > kSign ? ~bits : bits | kSign;
    return end == begin ? 0 : bits << (64 - end) >> (64 - end + begin);
  }
  template <typename Key>
  __device__ bool operator()(Key a, Key b) const {
    return kDescends ? digits_of(b) < digits_of(a) : digits_of(a) < digits_of(b);
  }
  int begin, end;
};

template <typename In, typename Out, typename Count, typename Test>
void select(cudaStream_t stream, long count, In in, Out out, Count selected, Test is_kept) {
  if (count <= 0) return for_each_index(stream, 1, [=] __device__(long) { *selected = 0; });
  scan<long>(
      stream, count, [=] __device__(long i) mutable { return is_kept(i) ? 1L : 0L; }, 0L,
      cub::Sum{},
      [=] __device__(long i, long place) mutable {
        const bool keeps = is_kept(i);
        if (keeps) out[place] = in[i];
        if (i == count - 1) *selected = place + keeps;
      });
}

}  // namespace __sarek

namespace cub {

struct DeviceReduce {
  template <typename In, typename Out, typename Combine, typename T>
  static cudaError_t Reduce(void* storage, size_t& bytes, In in, Out out, long count,
                            Combine combine, T start, cudaStream_t stream = 0) {
    using Total = std::decay_t<decltype(true ? start : std::declval<__sarek::Element<In>>())>;
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::reduce<Total>(stream, count, __sarek::LoadFrom<Total, In>{in}, start, combine,
                             __sarek::StoreTo<Out>{out});
    });
  }
  template <typename In, typename Out>
  static cudaError_t Sum(void* storage, size_t& bytes, In in, Out out, long count,
                         cudaStream_t stream = 0) {
    return Reduce(storage, bytes, in, out, count, cub::Sum{}, __sarek::Element<Out>{}, stream);
  }
  template <typename In, typename Out>
  static cudaError_t Min(void* storage, size_t& bytes, In in, Out out, long count,
                         cudaStream_t stream = 0) {
    return Reduce(storage, bytes, in, out, count, cub::Min{},
                  std::numeric_limits<__sarek::Element<In>>::max(), stream);
  }
  template <typename In, typename Out>
  static cudaError_t Max(void* storage, size_t& bytes, In in, Out out, long count,
                         cudaStream_t stream = 0) {
    return Reduce(storage, bytes, in, out, count, cub::Max{},
                  std::numeric_limits<__sarek::Element<In>>::lowest(), stream);
  }
};

struct DeviceScan {
  template <typename In, typename Out, typename Combine, typename Start>
  static cudaError_t ExclusiveScan(void* storage, size_t& bytes, In in, Out out, Combine combine,
                                   Start start, long count, cudaStream_t stream = 0) {
    using Own = __sarek::Element<In>;
    using Total =
        std::common_type_t<Own, std::conditional_t<__is_same(Start, __sarek::Nothing), Own, Start>>;
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::scan<Total>(stream, count, __sarek::LoadFrom<Total, In>{in}, start, combine,
                           __sarek::StoreTo<Out>{out});
    });
  }
  template <typename In, typename Out, typename Combine>
  static cudaError_t InclusiveScan(void* storage, size_t& bytes, In in, Out out, Combine combine,
                                   long count, cudaStream_t stream = 0) {
    return ExclusiveScan(storage, bytes, in, out, combine, __sarek::Nothing{}, count, stream);
  }
  // Narrow integers are summed as C++ promotes them.
  template <typename In, typename Out>
  static cudaError_t ExclusiveSum(void* storage, size_t& bytes, In in, Out out, long count,
                                  cudaStream_t stream = 0) {
    return ExclusiveScan(storage, bytes, in, out, cub::Sum{},
                         __sarek::Element<In>{} + __sarek::Element<In>{}, count, stream);
  }
  template <typename In, typename Out>
  static cudaError_t InclusiveSum(void* storage, size_t& bytes, In in, Out out, long count,
                                  cudaStream_t stream = 0) {
    using Total = decltype(__sarek::Element<In>{} + __sarek::Element<In>{});
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::scan<Total>(stream, count, __sarek::LoadFrom<Total, In>{in}, __sarek::Nothing{},
                           cub::Sum{}, __sarek::StoreTo<Out>{out});
    });
  }
};

struct DeviceSelect {
  template <typename In, typename Out, typename Count, typename Test>
  static cudaError_t If(void* storage, size_t& bytes, In in, Out out, Count selected, long count,
                        Test test, cudaStream_t stream = 0) {
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::select(stream, count, in, out, selected,
                      [=] __device__(long i) mutable { return bool(test(in[i])); });
    });
  }
  template <typename In, typename Flags, typename Out, typename Count>
  static cudaError_t Flagged(void* storage, size_t& bytes, In in, Flags flags, Out out,
                             Count selected, long count, cudaStream_t stream = 0) {
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::select(stream, count, in, out, selected, __sarek::LoadFrom<bool, Flags>{flags});
    });
  }
  template <typename In, typename Out, typename Count>
  static cudaError_t Unique(void* storage, size_t& bytes, In in, Out out, Count selected,
                            long count, cudaStream_t stream = 0) {
    return __sarek::unless_sizing(storage, bytes, [&] {
      __sarek::select(stream, count, in, out, selected,
                      [=] __device__(long i) { return i == 0 || !(in[i] == in[i - 1]); });
    });
  }
};

#define SAREK_RADIX_SORTS(suffix, descends)                                                      \
  template <typename Key>                                                                        \
  static cudaError_t SortKeys##suffix(void* storage, size_t& bytes, const Key* in, Key* out,     \
                                      long count, int begin = 0, int end = 8 * sizeof(Key),      \
                                      cudaStream_t stream = 0) {                                 \
    return __sarek::unless_sizing(storage, bytes, [&] {                                          \
      __sarek::sort<Key>(stream, count, __sarek::LoadFrom<Key, const Key*>{in},                  \
                         __sarek::RadixLess<descends>{begin, end}, __sarek::StoreTo<Key*>{out}); \
    });                                                                                          \
  }                                                                                              \
  template <typename Key, typename Value>                                                        \
  static cudaError_t SortPairs##suffix(void* storage, size_t& bytes, const Key* keys,            \
                                       Key* keys_out, const Value* values, Value* values_out,    \
                                       long count, int begin = 0, int end = 8 * sizeof(Key),     \
                                       cudaStream_t stream = 0) {                                \
    return __sarek::unless_sizing(storage, bytes, [&] {                                          \
      __sarek::sort_pairs<Key, Value>(stream, count, keys, values,                               \
                                      __sarek::RadixLess<descends>{begin, end}, keys_out,        \
                                      values_out);                                               \
    });                                                                                          \
  }
struct DeviceRadixSort {
  SAREK_RADIX_SORTS(, false)
  SAREK_RADIX_SORTS(Descending, true)
};

}  // namespace cub
