// Thrust and CUB against the standard library, at sizes around each of their thresholds.
#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/host_vector.h>
#include <thrust/merge.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cub/cub.cuh>
#include <cuda/std/array>
#include <cuda/std/complex>
#include <cuda/std/limits>
#include <cuda/std/tuple>
#include <list>
#include <numeric>
#include <vector>

#include "check.h"

using Ints = std::vector<int>;

template <typename T>
std::vector<T> fetched(const thrust::device_vector<T>& all, size_t count = SIZE_MAX) {
  std::vector<T> copy(std::min(count, all.size()));
  thrust::copy_n(all.begin(), copy.size(), copy.begin());
  return copy;
}

struct IsOdd {
  __host__ __device__ bool operator()(int x) const { return x & 1; }
};

void check_thrust(const Ints& given) {
  const thrust::device_vector<int> in(given.begin(), given.end());
  thrust::device_vector<int> out(in.size());
  Ints wanted(given.size());
  CHECK(thrust::reduce(in.begin(), in.end(), 7L) ==
        std::accumulate(given.begin(), given.end(), 7L));
  CHECK(thrust::max_element(in.begin(), in.end()) - in.begin() ==
        std::max_element(given.begin(), given.end()) - given.begin());

  // It is associative, and not commutative.
  const auto last_odd = [] __host__ __device__(int a, int b) { return b & 1 ? b : a; };
  thrust::inclusive_scan(in.begin(), in.end(), out.begin(), last_odd);
  std::inclusive_scan(given.begin(), given.end(), wanted.begin(), last_odd);
  CHECK(fetched(out) == wanted);
  out = in;
  thrust::exclusive_scan(out.begin(), out.end(), out.begin(), 5);
  std::exclusive_scan(given.begin(), given.end(), wanted.begin(), 5);
  CHECK(fetched(out) == wanted);

  const size_t odd = thrust::copy_if(in.begin(), in.end(), out.begin(), IsOdd{}) - out.begin();
  wanted.erase(std::copy_if(given.begin(), given.end(), wanted.begin(), IsOdd{}), wanted.end());
  CHECK(fetched(out, odd) == wanted);

  thrust::device_vector<int> keys = in;
  thrust::sequence(out.begin(), out.end());
  thrust::stable_sort_by_key(keys.begin(), keys.end(), out.begin());
  wanted.resize(given.size());
  std::iota(wanted.begin(), wanted.end(), 0);
  std::stable_sort(wanted.begin(), wanted.end(), [&](int a, int b) { return given[a] < given[b]; });
  CHECK(fetched(out) == wanted);

  const Ints sorted = fetched(keys);
  out.resize(in.size() + in.size() / 3);
  wanted.resize(out.size());
  thrust::merge(keys.begin(), keys.end(), keys.begin(), keys.begin() + in.size() / 3, out.begin());
  std::merge(sorted.begin(), sorted.end(), sorted.begin(), sorted.begin() + in.size() / 3,
             wanted.begin());
  CHECK(fetched(out) == wanted);

  if (given.size() != 0 && given.size() != 1025) return;  // These take long to compile.
  Ints other(given.size() / 3);
  for (int& value : other) value = rand() % 60 - 20;
  std::sort(other.begin(), other.end());
  const thrust::device_vector<int> others = other;
#define CHECK_SETS(name)                                                                      \
  wanted.clear();                                                                             \
  std::name(sorted.begin(), sorted.end(), other.begin(), other.end(), back_inserter(wanted)); \
  CHECK(fetched(out, thrust::name(keys.begin(), keys.end(), others.begin(), others.end(),     \
                                  out.begin()) -                                              \
                         out.begin()) == wanted)
  CHECK_SETS(set_union);
  CHECK_SETS(set_intersection);
  CHECK_SETS(set_difference);
  CHECK_SETS(set_symmetric_difference);
}

void check_libcudacxx() {
  thrust::device_vector<float> out(2);
  thrust::tabulate(out.begin(), out.end(), [] __device__(int i) {
    const cuda::std::array<cuda::std::complex<float>, 2> sides = {{{1, 2}, {3, 4}}};
    const auto both =
        cuda::std::make_tuple(sides[0] * sides[i], cuda::std::numeric_limits<int8_t>::max());
    return cuda::std::get<0>(both).imag() + cuda::std::get<1>(both);
  });
  CHECK(fetched(out) == std::vector<float>{131, 137});
}

void check_cub(const Ints& given) {
  const thrust::device_vector<float> floats(given.begin(), given.end());
  const thrust::device_vector<int> ints(given.begin(), given.end());
  thrust::device_vector<float> sorted(given.size());
  thrust::device_vector<int> out(given.size()), one(1);
  const int* in = ints.data().get();
  const int count = given.size();
  size_t bytes = 0;
  OK(cub::DeviceReduce::Sum(nullptr, bytes, in, one.data().get(), count));
  CHECK(bytes != 0 && one[0] == 0);
  const thrust::device_vector<char> room(bytes);
  void* const storage = (void*)room.data().get();
  OK(cub::DeviceReduce::Sum(storage, bytes, in, one.data().get(), count));
  CHECK(one[0] == std::accumulate(given.begin(), given.end(), 0));

  Ints wanted(count);
  OK(cub::DeviceScan::InclusiveSum(storage, bytes, in, out.data().get(), count));
  std::inclusive_scan(given.begin(), given.end(), wanted.begin());
  CHECK(fetched(out) == wanted);
  OK(cub::DeviceSelect::If(storage, bytes, in, out.data().get(), one.data().get(), count, IsOdd{}));
  wanted.erase(std::copy_if(given.begin(), given.end(), wanted.begin(), IsOdd{}), wanted.end());
  CHECK(fetched(out, one[0]) == wanted);

  OK(cub::DeviceRadixSort::SortKeysDescending(storage, bytes, floats.data().get(),
                                              sorted.data().get(), count));
  std::vector<float> descending(given.begin(), given.end());
  std::sort(descending.rbegin(), descending.rend());
  CHECK(fetched(sorted) == descending);
  OK(cub::DeviceRadixSort::SortKeys(storage, bytes, in, out.data().get(), count, 1, 4));
  wanted = given;
  std::stable_sort(wanted.begin(), wanted.end(), [](int a, int b) { return (a & 14) < (b & 14); });
  CHECK(fetched(out) == wanted);
}

int main() {
  for (const int count : {0, 1, 33, 1025, 8193, 20000}) {
    Ints given(count);
    for (int& value : given) value = rand() % 200 - 100;
    check_thrust(given);
    check_cub(given);
  }

  check_libcudacxx();

  const std::list<short> linked = {3, 1, 2};
  thrust::device_vector<int> small(linked.begin(), linked.end());
  small[1] = 9;
  small[0] = small[1];
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  thrust::sort(thrust::cuda::par.on(stream), small.data().get(), small.data().get() + 3);
  const thrust::host_vector<double> back = small;
  CHECK(back[0] == 2 && back[1] == 9 && back[2] == 9);
  puts("ok");
}
