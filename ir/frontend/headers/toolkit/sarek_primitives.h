// The few parallel algorithms beneath Thrust and CUB's device-wide calls. Each is launches of one
// kernel, with a thread for each index, so they fuse as the program's own kernels do. A `Load`
// gives element i, and a `Store` takes it. All throw __sarek::Failure.
#pragma once

namespace __sarek {

struct Failure {
  cudaError_t code;
};

inline void check(cudaError_t code) {
  if (code != cudaSuccess) throw Failure{code};
}

// Its stores can be left out once it is gone, if the launches are still pending.
template <typename T>
class Scratch {
 public:
  Scratch(cudaStream_t stream, long count) : stream_(stream) {
    check(cudaMallocAsync(&data_, count * sizeof(T), stream));
  }
  ~Scratch() { cudaFreeAsync(data_, stream_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  T* data() const { return data_; }

 private:
  cudaStream_t stream_;
  T* data_ = nullptr;
};

constexpr int kBlock = 256;
constexpr int kRun = 32;  // The elements that one thread takes in turn.

template <typename Body>
__global__ void each(long count, Body body) {
  const long i = long{blockIdx.x} * kBlock + threadIdx.x;
  if (i < count) body(i);
}

template <typename Body>
void for_each_index(cudaStream_t stream, long count, Body body) {
  void* arguments[] = {&count, &body};
  if (count > 0)
    check(
        cudaLaunchKernel(each<Body>, (count + kBlock - 1) / kBlock, kBlock, arguments, 0, stream));
}

template <typename T, typename Iterator>
struct LoadFrom {
  __device__ T operator()(long i) { return first[i]; }
  Iterator first;
};
template <typename Iterator>
struct StoreTo {
  template <typename T>
  __device__ void operator()(long i, const T& value) {
    first[i] = value;
  }
  Iterator first;
};

// Stores element 0. `combine` is commutative.
template <typename T, typename Load, typename Combine, typename Store>
void reduce(cudaStream_t stream, long count, Load load, T start, Combine combine, Store store) {
  if (count <= kRun) {
    return for_each_index(stream, 1, [=] __device__(long) mutable {
      T total = start;
      for (long i = 0; i < count; ++i) total = combine(total, load(i));
      store(0, total);
    });
  }
  // The threads of a tile take its elements in turn.
  const long width = count >= kBlock * kRun ? kBlock : (count + kRun - 1) / kRun;
  const long parts = count / (width * kRun) * width + min(width, count % (width * kRun));
  const Scratch<T> scratch(stream, parts);
  T* const totals = scratch.data();
  for_each_index(stream, parts, [=] __device__(long part) mutable {
    const long first = part / kBlock * kBlock * kRun + part % kBlock;
    T total = load(first);
    for (int step = 1; step < kRun; ++step) {
      if (first + step * width < count) total = combine(total, load(first + step * width));
    }
    new (totals + part) T(total);
  });
  reduce(stream, parts, LoadFrom<T, T*>{totals}, start, combine, store);
}

// What stands before the first element of an inclusive scan.
struct Nothing {};

// It is exclusive if it has a start. It may store where it loads.
template <typename T, typename Load, typename Start, typename Combine, typename Store>
void scan(cudaStream_t stream, long count, Load load, Start start, Combine combine, Store store) {
  const long runs = (count + kRun - 1) / kRun;
  if (runs <= 0) return;
  const Scratch<T> scratch(stream, runs);
  T* const totals = scratch.data();
  for_each_index(stream, runs - 1, [=] __device__(long run) mutable {
    T total = load(run * kRun);
    for (int step = 1; step < kRun; ++step) total = combine(total, load(run * kRun + step));
    new (totals + run) T(total);
  });
  scan<T>(stream, runs - 1, LoadFrom<T, T*>{totals}, Nothing{}, combine, StoreTo<T*>{totals});
  for_each_index(stream, runs, [=] __device__(long run) mutable {
    const long first = run * kRun, end = min(count, first + kRun);
    T total = load(first);
    if constexpr (__is_same(Start, Nothing)) {
      if (run != 0) total = combine(totals[run - 1], total);
      store(first, total);
      for (long i = first + 1; i < end; ++i) store(i, total = combine(total, load(i)));
    } else {
      T before = start;
      if (run != 0) before = combine(before, totals[run - 1]);
      for (long i = first; i < end; ++i) {
        total = combine(before, load(i));
        store(i, before);
        before = total;
      }
    }
  });
}

// The first index that fails the test, which all later ones fail too.
template <typename Test>
__device__ long partition_point(long count, Test test) {
  long low = 0;
  while (low < count) {
    const long middle = (low + count) / 2;
    if (test(middle))
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

// Of the stable merge of two sorted sequences, the `count` elements from `first` on. It calls
// take(place, is_left, index) for each, and is_less(index on the right, index on the left).
template <typename Less, typename Take>
__device__ void merge_part(long left, long right, long first, long count, Less is_less, Take take) {
  const long least = max(0L, first - right);
  long i = least + partition_point(min(first, left) - least, [&](long more) {
             return !is_less(first - 1 - least - more, least + more);
           });
  for (long place = first; place < min(first + count, left + right); ++place) {
    const bool is_left = place - i >= right || (i < left && !is_less(place - i, i));
    take(place, is_left, is_left ? i : place - i);
    i += is_left;
  }
}

// A stable merge sort. `load` gives the elements, which `less` compares.
template <typename T, typename Load, typename Less, typename Store>
void sort(cudaStream_t stream, long count, Load load, Less less, Store store) {
  const Scratch<T> one(stream, count), other(stream, count);
  T *from = one.data(), *to = other.data();
  for_each_index(stream, count, [=] __device__(long i) mutable { new (from + i) T(load(i)); });
  for (long width = 1; width < count; width *= 2, std::swap(from, to)) {
    const long each = min(2 * width, long{kRun});
    for_each_index(stream, (count + each - 1) / each, [=] __device__(long part) mutable {
      const long base = part * each & -2 * width, left = min(width, count - base);
      merge_part(
          left, min(width, count - base - left), part * each - base, each,
          [&](long j, long i) { return less(from[base + left + j], from[base + i]); },
          [&](long place, bool is_left, long index) {
            new (to + base + place) T(from[base + (is_left ? 0 : left) + index]);
          });
    });
  }
  for_each_index(stream, count, [=] __device__(long i) mutable { store(i, from[i]); });
}

template <typename Key, typename Value>
struct Keyed {
  Key key;
  Value value;
};

template <typename Key, typename Value, typename Keys, typename Values, typename Less,
          typename KeysOut, typename ValuesOut>
void sort_pairs(cudaStream_t stream, long count, Keys keys, Values values, Less less,
                KeysOut keys_out, ValuesOut values_out) {
  using Pair = Keyed<Key, Value>;
  sort<Pair>(
      stream, count, [=] __device__(long i) { return Pair{keys[i], values[i]}; },
      [=] __device__(const Pair& a, const Pair& b) mutable { return less(a.key, b.key); },
      [=] __device__(long i, const Pair& pair) {
        keys_out[i] = pair.key, values_out[i] = pair.value;
      });
}

}  // namespace __sarek
