// What Thrust asks of a system. Each function is for both sides, or else the device's pass would
// prefer Thrust's generic one, and miss the kernels. Only the host may call those that launch.
#pragma once

THRUST_NAMESPACE_BEGIN
namespace system {
namespace cuda {
namespace detail {

struct category : error_category {
  const char* name() const override { return "cuda"; }
  std::string message(int code) const override { return cudaGetErrorString(cudaError_t(code)); }
};

// Thrust's calls wait for their work. This waits only if the host could tell, so that they can
// fuse.
template <typename Work>
void finish(cudaStream_t stream, const Work& work) {
  try {
    work();
    __sarek::check(__cudaSarekFinishVisibleWork(stream));
  } catch (const __sarek::Failure& failure) {
    static const category errors;
    cudaGetLastError();
    throw system_error(failure.code, errors);
  }
}

// Room on the host for objects that arrive as bytes.
template <typename T>
struct Staging {
  explicit Staging(long count) : data(std::allocator<T>().allocate(count)), size(count) {}
  ~Staging() { std::allocator<T>().deallocate(data, size); }
  T* const data;
  const long size;
};

inline void move_bytes(cudaStream_t stream, void* to, const void* from, size_t bytes) {
  __sarek::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  __sarek::check(__cudaSarekFinishVisibleWork(stream));
}

template <typename T>
T fetch(cudaStream_t stream, const T* from) {
  const Staging<T> own(1);
  finish(stream, [&] { move_bytes(stream, own.data, from, sizeof(T)); });
  return *own.data;
}

template <typename Iterator>
using Value = std::remove_cv_t<typename iterator_value<Iterator>::type>;

template <typename Policy>
__host__ __device__ cudaStream_t stream_for(thrust::execution_policy<Policy>& policy) {
  return stream_of(thrust::detail::derived_cast(policy));
}
template <bool kUploads>
__host__ __device__ cudaStream_t stream_of(const across<kUploads>& policy) {
  return policy.stream;
}

template <typename In, typename Out>
void upload(cudaStream_t stream, In first, long count, Out result) {
  using T = Value<In>;
  finish(stream, [&] {
    if constexpr (is_indirectly_trivially_relocatable_to<In, Out>::value) {
      if (count > 0)
        move_bytes(stream, raw_pointer_cast(&*result), raw_pointer_cast(&*first),
                   count * sizeof(T));
    } else {
      const Staging<T> gathered(count);
      for (long i = 0; i < count; ++i, ++first) new (gathered.data + i) T(*first);
      const __sarek::Scratch<T> scratch(stream, count);
      T* const arrived = scratch.data();
      move_bytes(stream, arrived, gathered.data, count * sizeof(T));
      __sarek::for_each_index(stream, count, [=] __device__(long i) { result[i] = arrived[i]; });
    }
  });
}

template <typename In, typename Out>
Out download(cudaStream_t stream, In first, long count, Out result) {
  using T = Value<In>;
  finish(stream, [&] {
    if constexpr (is_indirectly_trivially_relocatable_to<In, Out>::value) {
      if (count > 0)
        move_bytes(stream, raw_pointer_cast(&*result), raw_pointer_cast(&*first),
                   count * sizeof(T));
      result += count;
    } else {
      const __sarek::Scratch<T> scratch(stream, count);
      T* const gathered = scratch.data();
      __sarek::for_each_index(stream, count,
                              [=] __device__(long i) { new (gathered + i) T(first[i]); });
      const Staging<T> arrived(count);
      move_bytes(stream, arrived.data, gathered, count * sizeof(T));
      for (long i = 0; i < count; ++i, ++result) *result = arrived.data[i];
    }
  });
  return result;
}

template <typename In, typename Size, typename Out>
__host__ __device__ Out copy_n(across<true>& policy, In first, Size count, Out result) {
  upload(policy.stream, first, count, result);
  return result + count;
}
template <typename In, typename Size, typename Out>
__host__ __device__ Out copy_n(across<false>& policy, In first, Size count, Out result) {
  return download(policy.stream, first, count, result);
}
template <bool kUploads, typename In, typename Out>
__host__ __device__ Out copy(across<kUploads>& policy, In first, In last, Out result) {
  return detail::copy_n(policy, first, thrust::distance(first, last), result);
}

template <typename Policy, typename Pointer>
__host__ __device__ Value<Pointer> get_value(execution_policy<Policy>& policy, Pointer from) {
#ifdef __CUDA_ARCH__
  return *raw_pointer_cast(from);
#else
  return fetch(stream_for(policy), raw_pointer_cast(from));
#endif
}

template <typename To, typename From>
__host__ __device__ void assign(cudaStream_t stream, To* to, const From* from) {
#ifdef __CUDA_ARCH__
  *to = *from;
#else
  const To value = fetch(stream, from);
  finish(stream, [&] { move_bytes(stream, to, &value, sizeof value); });
#endif
}
template <typename Policy, typename To, typename From>
__host__ __device__ void assign_value(execution_policy<Policy>& policy, To to, From from) {
  assign(stream_for(policy), raw_pointer_cast(to), raw_pointer_cast(from));
}
template <bool kUploads, typename To, typename From>
__host__ __device__ void assign_value(across<kUploads>& policy, To to, From from) {
  assign(policy.stream, raw_pointer_cast(to), raw_pointer_cast(from));
}

template <typename Policy, typename One, typename Other>
__host__ __device__ void iter_swap(execution_policy<Policy>& policy, One one, Other other) {
  const Value<One> was = detail::get_value(policy, one);
  detail::assign_value(policy, one, other);
  detail::assign_value(policy, other, &was);
}

template <typename Policy>
__host__ __device__ void* malloc(execution_policy<Policy>& policy, size_t bytes) {
  void* memory = nullptr;
  if (cudaMallocAsync(&memory, bytes, stream_for(policy)) != cudaSuccess) cudaGetLastError();
  return memory;
}
template <typename Policy, typename Pointer>
__host__ __device__ void free(execution_policy<Policy>& policy, Pointer memory) {
  cudaFreeAsync((void*)raw_pointer_cast(memory), stream_for(policy));
}

// The host's halves of the rest.
template <typename In, typename Function>
void run_for_each(cudaStream_t stream, In first, long count, Function function) {
  finish(stream, [&] {
    __sarek::for_each_index(
        stream, count, [=] __device__(long i) mutable { function(raw_reference_cast(first[i])); });
  });
}

template <typename In, typename T, typename Combine>
T run_reduce(cudaStream_t stream, In first, long count, T start, Combine combine) {
  const Staging<T> total(1);
  finish(stream, [&] {
    const __sarek::Scratch<T> kept(stream, 1);
    __sarek::reduce(stream, count, __sarek::LoadFrom<T, In>{first}, start, combine,
                    __sarek::StoreTo<T*>{kept.data()});
    move_bytes(stream, total.data, kept.data(), sizeof(T));
  });
  return *total.data;
}

template <typename T, typename In, typename Out, typename Start, typename Combine>
void run_scan(cudaStream_t stream, In first, long count, Out result, Start start, Combine combine) {
  finish(stream, [&] {
    __sarek::scan<T>(stream, count, __sarek::LoadFrom<T, In>{first}, start, combine,
                     __sarek::StoreTo<Out>{result});
  });
}

template <typename Keys, typename Less>
void run_sort(cudaStream_t stream, Keys keys, long count, Less less) {
  using Key = Value<Keys>;
  finish(stream, [&] {
    __sarek::sort<Key>(stream, count, __sarek::LoadFrom<Key, Keys>{keys}, less,
                       __sarek::StoreTo<Keys>{keys});
  });
}

template <typename Keys, typename Values, typename Less>
void run_sort(cudaStream_t stream, Keys keys, long count, Values values, Less less) {
  finish(stream, [&] {
    __sarek::sort_pairs<Value<Keys>, Value<Values>>(stream, count, keys, values, less, keys,
                                                    values);
  });
}

template <typename Left, typename Right, typename Out, typename Less>
void run_merge(cudaStream_t stream, Left left, long left_count, Right right, long right_count,
               Out result, Less less) {
  finish(stream, [&] {
    __sarek::for_each_index(
        stream, (left_count + right_count + __sarek::kRun - 1) / __sarek::kRun,
        [=] __device__(long part) mutable {
          __sarek::merge_part(
              left_count, right_count, part * __sarek::kRun, __sarek::kRun,
              [&](long j, long i) { return less(Value<Right>(right[j]), Value<Left>(left[i])); },
              [&](long place, bool is_left, long index) {
                if (is_left)
                  result[place] = Value<Left>(left[index]);
                else
                  result[place] = Value<Right>(right[index]);
              });
        });
  });
}

// Of two sorted sequences, the nth of some equal elements has a partner if the other has an nth.
// This keeps the left ones that are paired, the left ones that are not, or the right ones that are
// not, in the order of a merge.
template <bool kPaired, bool kLeft, bool kRight, typename Left, typename Right, typename Out,
          typename Less>
Out run_set_operation(cudaStream_t stream, Left left, long left_count, Right right,
                      long right_count, Out result, Less less) {
  const long count = left_count + right_count;
  long total = 0;
  finish(stream, [&] {
    const __sarek::Scratch<long> sources(stream, count), places(stream, count + 1);
    long *const source = sources.data(), *const place = places.data();
    // A source is an index on the left, ~index on the right, or `count` for one that is dropped.
    __sarek::for_each_index(stream, count, [=] __device__(long at) mutable {
      const auto locate = [&](auto own, long i, auto other, long others, bool is_first,
                              bool& is_paired) {
        const Value<decltype(own)> value = own[i];
        const auto is_below = [&](auto all) {
          return [&, all](long j) { return less(Value<decltype(all)>(all[j]), value); };
        };
        const long rank = i - __sarek::partition_point(i, is_below(own));
        const long low = __sarek::partition_point(others, is_below(other));
        const long high = __sarek::partition_point(
            others, [&](long j) { return !less(value, Value<decltype(other)>(other[j])); });
        is_paired = rank < high - low;
        return i + (is_first ? low : high);
      };
      bool is_paired = false;
      if (at < left_count) {
        const long merged = locate(left, at, right, right_count, true, is_paired);
        source[merged] = (is_paired ? kPaired : kLeft) ? at : count;
      } else {
        const long merged = locate(right, at - left_count, left, left_count, false, is_paired);
        source[merged] = !is_paired && kRight ? ~(at - left_count) : count;
      }
    });
    __sarek::scan<long>(
        stream, count + 1, [=] __device__(long i) { return long{i < count && source[i] != count}; },
        0L, [] __device__(long a, long b) { return a + b; }, __sarek::StoreTo<long*>{place});
    __sarek::for_each_index(stream, count, [=] __device__(long i) mutable {
      if (source[i] == count) return;
      if (source[i] >= 0) {
        result[place[i]] = Value<Left>(left[source[i]]);
      } else if constexpr (kRight) {
        result[place[i]] = Value<Right>(right[~source[i]]);
      }
    });
    move_bytes(stream, &total, place + count, sizeof total);
  });
  return result + total;
}

template <typename Policy, typename In, typename Size, typename Function>
__host__ __device__ In for_each_n(execution_policy<Policy>& policy, In first, Size count,
                                  Function function) {
  run_for_each(stream_for(policy), first, count, function);
  return first + count;
}
template <typename Policy, typename In, typename Function>
__host__ __device__ In for_each(execution_policy<Policy>& policy, In first, In last,
                                Function function) {
  return detail::for_each_n(policy, first, last - first, function);
}

template <typename Policy, typename In, typename T, typename Combine>
__host__ __device__ T reduce(execution_policy<Policy>& policy, In first, In last, T start,
                             Combine combine) {
  return run_reduce(stream_for(policy), first, last - first, start, combine);
}

template <typename Policy, typename In, typename Out, typename Combine>
__host__ __device__ Out inclusive_scan(execution_policy<Policy>& policy, In first, In last,
                                       Out result, Combine combine) {
  run_scan<Value<In>>(stream_for(policy), first, last - first, result, __sarek::Nothing{}, combine);
  return result + (last - first);
}
template <typename Policy, typename In, typename Out, typename T, typename Combine>
__host__ __device__ Out exclusive_scan(execution_policy<Policy>& policy, In first, In last,
                                       Out result, T start, Combine combine) {
  run_scan<T>(stream_for(policy), first, last - first, result, start, combine);
  return result + (last - first);
}

template <typename Policy, typename Keys, typename Less>
__host__ __device__ void stable_sort(execution_policy<Policy>& policy, Keys first, Keys last,
                                     Less less) {
  run_sort(stream_for(policy), first, last - first, less);
}
template <typename Policy, typename Keys, typename Values, typename Less>
__host__ __device__ void stable_sort_by_key(execution_policy<Policy>& policy, Keys first, Keys last,
                                            Values values, Less less) {
  run_sort(stream_for(policy), first, last - first, values, less);
}

template <typename Policy, typename Left, typename Right, typename Out, typename Less>
__host__ __device__ Out merge(execution_policy<Policy>& policy, Left left, Left left_end,
                              Right right, Right right_end, Out result, Less less) {
  run_merge(stream_for(policy), left, left_end - left, right, right_end - right, result, less);
  return result + (left_end - left) + (right_end - right);
}

#define SAREK_SET_OPERATION(name, ...)                                                      \
  template <typename Policy, typename Left, typename Right, typename Out, typename Less>    \
  __host__ __device__ Out name(execution_policy<Policy>& policy, Left left, Left left_end,  \
                               Right right, Right right_end, Out result, Less less) {       \
    return run_set_operation<__VA_ARGS__>(stream_for(policy), left, left_end - left, right, \
                                          right_end - right, result, less);                 \
  }
SAREK_SET_OPERATION(set_intersection, true, false, false)
SAREK_SET_OPERATION(set_difference, false, true, false)
SAREK_SET_OPERATION(set_symmetric_difference, false, true, true)
SAREK_SET_OPERATION(set_union, true, true, true)
#undef SAREK_SET_OPERATION

__device__ inline void terminate_with_message(const char*) { __trap(); }

}  // namespace detail
}  // namespace cuda
}  // namespace system
THRUST_NAMESPACE_END
