// What kernels compute, on every device. The host's compiler and C library are the reference.
#include <cmath>
#include <numeric>

#include "tests/support/same_as_host.h"

namespace sarek::test {
namespace {

// These exercise the corners of the language on purpose.
// NOLINTBEGIN
// clang-format off
SAREK_SAME_AS_HOST(IntegerTypes,
  enum Colour : short { kRed = -2, kBlue = 300 };
  DEVICE long f(int x) {
    signed char a = x * 7; unsigned char b = x * 11; short c = x * 999; unsigned short d = x * 1001;
    unsigned e = x * 50000000u; long long g = (long long)x * 123456789012; unsigned long h = g;
    bool odd = x & 1;
    a += 100; b -= 200; c >>= 1; d *= 3; b /= 2.5f; ++a; d--;
    return a + b + c + d + e / 7 + e % 9 + g / -13 + g % 1000 + (h >> 40) + (e >> 3) + (x >> 2) + ~x +
           x / 7 * 100 + x % 7 + odd + !odd * 2 + (odd ? kRed : kBlue) + (e < 5u) + sizeof(g) + 'a';
  })

SAREK_SAME_AS_HOST(FloatTypes,
  DEVICE long f(int x) {
    float a = x / 7.0f; double b = x / 7.0; float c = b;
    a *= 1.1; a++; b /= a + 100; c = -c;
    return (long)(a * 1e6f) ^ (long)(b * 1e15) ^ (int)c ^ (a < b) ^ (c ? 64 : 0) ^ (unsigned char)(x * x / 40.f);
  })

SAREK_SAME_AS_HOST(Loops,
  DEVICE long f(int x) {
    long sum = 0;
    for (int i = 0, j = x; i < j; i++, j -= 2) {
      if (i % 3 == 0) continue;
      int k = i;
      while (true) { if (k-- < 2) break; if (k == 7) continue; sum += k; if (sum > 900) return -sum; }
      if (i > 20) break;
    }
    do { sum += x; if (x & 1) continue; sum *= 3; } while (++x % 4 != 0);
    do { if (x < 0) break; sum += 5; } while (0);
    for (; int left = x % 5; x += x < 0 ? 1 : -1) sum += left;
    return sum;
  })

SAREK_SAME_AS_HOST(Switch,
  DEVICE long f(int x) {
    long r = 0;
    for (int i = 0; i < 3; ++i) {
      switch ((x + i) % 7) {
        case 0: r += 1; [[fallthrough]];
        case 1: case -1: r += 10; break;
        default: r += 100; [[fallthrough]];
        case 4: { if (x > 40) continue; r += 1000; } break;
        case 5: switch (x & 1) { case 0: return r; } r += 7;
      }
      r *= 2;
    }
    return r;
  })

SAREK_SAME_AS_HOST(OrderOfEvaluation,
  DEVICE bool bump(int& n) { return ++n % 3 == 0; }
  DEVICE int advance(int*& p) { ++p; return 1; }
  enum class Mode : bool { kOff, kOn };
  DEVICE long f(int x) {
    int calls = x, a[4] = {}, i = 0;
    bool p = (x > 0 && bump(calls)) || bump(calls);
    a[i++] = x; a[i++] += 5;
    int y = x & 1 ? calls++ : --calls, z;
    z = a[2] = (i += 1, i * 10);
    (x > 9 ? y : z) += 1000;
    int* cursor = a;
    y += cursor[advance(cursor)] + (i << bump(i)) + (int)(Mode)(x & 1);
    return p + 2 * calls + 1000L * y + 1000000L * z + a[0] + a[1] + a[2] + a[3];
  })

SAREK_SAME_AS_HOST(Helpers,
  template <typename T> DEVICE void exchange(T& a, T& b) { T t = a; a = b; b = t; }
  template <int N> DEVICE int power(int x) { if constexpr (N == 0) { return 1; } else { return x * power<N - 1>(x); } }
  DEVICE const int& larger(const int& a, const int& b) { return a < b ? b : a; }
  DEVICE int& at(int* p, int i) { return p[i & 1]; }
  DEVICE int twice(int v, int by = 2) { v *= by; return v; }
  DEVICE void split(int v, int* low, int* high) { *low = v & 7; if (v < 0) return; *high = v >> 3; }
  DEVICE long f(int x) {
    int a = x, b = 3, pair[2] = {1, 2}, low, high = -1;
    if (x % 2) exchange(a, b);
    exchange(pair[0], a);
    at(pair, x) += twice(twice(b), 3);
    split(x, &low, &high);
    return a + 10 * larger(b, 20) + 1000L * pair[0] + 100000L * pair[1] + power<3>(x) + low * high;
  })

SAREK_SAME_AS_HOST(PointersAndArrays,
  DEVICE long f(int x) {
    int grid[3][4] = {{1, 2}, {x}}, other[12];
    for (int& cell : other) cell = x++;
    int* end = other + 12;
    long sum = 0;
    for (int* p = other + (x & 3); p < end; p += 2) sum += *p * (end - p);
    int* either = x % 3 ? other : grid[1];
    *(either + 2) = 77; 1[either] -= 4;
    int* none = nullptr;
    if (x > 30) none = end - 1;
    const unsigned char* bytes = (const unsigned char*)other;
    return sum + grid[1][2] + grid[1][1] + other[2] + grid[x & 1][0] + (none ? *none : -5) + bytes[5] + *--end;
  })
// clang-format on
// NOLINTEND

TEST_F(Kernels, EveryThreadSeesItsOwnPosition) {
  const Kernel from_cuda = cuda(R"(__global__ void k(int* out) {
    int group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int i = ((group * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[i] += i; })");
  const Kernel from_opencl = opencl(R"(kernel void k(global int* out) {
    size_t i = 0;
    for (int d = 3; d >= 0; --d) i = i * get_global_size(d) + get_global_id(d);
    out[i] += i; })");
  for (const Geometry& geometry : {Geometry{{2, 3, 2}, {5, 3, 2}}, Geometry{{3, 2}, {16, 4}},
                                   Geometry{{1, 2}, {1, 37}}, Geometry{7, 1}}) {
    const Dim3 groups = geometry.groups;
    const Dim3 threads = geometry.threads;
    std::vector<int> expected(groups.x * groups.y * groups.z * threads.x * threads.y * threads.z);
    std::iota(expected.begin(), expected.end(), 0);
    for (const Kernel& kernel : {from_cuda, from_opencl}) {
      const Buffer<int> out = device.alloc<int>(expected.size());
      queue.launch(kernel, geometry, out);
      EXPECT_EQ(queue.read(out), expected);
    }
  }
}

TEST_F(Kernels, BarriersOrderSharedMemoryAndReturnedThreadsCountAsArrived) {
  const Kernel kernel = cuda(R"(__global__ void k(const int* in, int* out, int active) {
    extern __shared__ int sums[];
    __shared__ int base;
    int t = threadIdx.x;
    if (t >= active) return;
    if (t == 0) base = blockIdx.x * active;
    __syncthreads();
    sums[t] = in[base + t];
    for (int step = 1; step < active; step *= 2) {
      __syncthreads();
      int left = t >= step ? sums[t - step] : 0;
      __syncthreads();
      sums[t] += left;
    }
    out[base + t] = sums[t]; })");
  constexpr int kActive = 45;
  std::vector<int> values = random_values(size_t{3} * kActive, -99, 99);
  const Buffer<int> out = device.alloc<int>(values.size());
  queue.launch(kernel, {3, 64, kActive * sizeof(int)}, device.upload(values), out, kActive);
  for (auto row = values.begin(); row != values.end(); row += kActive)
    std::partial_sum(row, row + kActive, row);
  EXPECT_EQ(queue.read(out), values);
}

TEST_F(Kernels, AWarpRunsVolatileSharedAccessesInLockstep) {
  if (backend() == "cuda" || backend() == "hip")
    GTEST_SKIP() << "it is a data race, which this back end leaves to the hardware";
  const Kernel kernel = cuda(R"(__global__ void k(int* out) {
    __shared__ volatile int s[64];
    int t = threadIdx.x;
    s[t] = t;
    __syncthreads();
    if (t < 32) for (int step = 32; step > 0; step /= 2) s[t] += s[t + step];
    if (t == 0) *out = s[0]; })");
  const Buffer<int> out = device.alloc<int>(1);
  queue.launch(kernel, {1, 64}, out);
  EXPECT_THAT(queue.read(out), ElementsAre(63 * 64 / 2));
}

TEST_F(Kernels, AtomicsSeeEveryThread) {
  const Module module = load(device, R"(__global__ void k(int* r, float* real) {
    __shared__ int count;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (atomicAdd(&count, 1) == blockDim.x - 1) atomicSub(&r[0], 1);
    atomicMin(&r[1], 5 - i); atomicMax(&r[2], i); atomicOr(&r[3], 1 << i % 9); atomicXor(&r[4], i + 1);
    atomicAnd(&r[5], ~(1 << i % 3)); atomicInc((unsigned*)&r[6], 6); atomicDec((unsigned*)&r[7], 6);
    atomicAdd(&r[8], atomicExch(&r[9], 1));
    int old = 0, seen;
    do { seen = old; old = atomicCAS(&r[10], seen, seen + 2); } while (old != seen);
    atomicAdd(real, 0.5f); }
  __global__ void wide(unsigned long long* sum) { atomicAdd(sum, 1ull << 33); })");
  const Buffer<int> results = device.upload(std::array{0, 0, 0, 0, 0, 255, 0, 0, 0, 0, 0});
  const Buffer<uint64_t> wide = device.alloc<uint64_t>(1);
  const Buffer<float> real = device.alloc<float>(1);
  queue.launch(module["k"], {200, 100}, results, real);
  EXPECT_THAT(queue.read(results),
              ElementsAre(-200, -19994, 19999, 511, 20000, 248, 1, 6, 19999, 1, 40000));
  EXPECT_THAT(queue.read(real), ElementsAre(10000));
  if (!has_64_bit_atomics()) return;
  queue.launch(module["wide"], {200, 100}, wide);
  EXPECT_THAT(queue.read(wide), ElementsAre(uint64_t{20000} << 33));
}

TEST_F(Kernels, AnEarlyReturnFromTheLastHelperCountsAsArrived) {
  const Kernel kernel = cuda(R"(
    __device__ void work(int* x, int n) {
      if (threadIdx.x >= n) return;
      int other = x[n - 1 - threadIdx.x];
      __syncthreads();
      x[threadIdx.x] = other;
    }
    __global__ void k(int* x, int n) { work(x, n); })");
  const Buffer<int> data = device.upload(std::array{1, 2, 3});
  queue.launch(kernel, {1, 40}, data, 3);
  EXPECT_THAT(queue.read(data), ElementsAre(3, 2, 1));
}

TEST_F(Kernels, OpenClBuiltIns) {
  const std::vector<int> whole = {-300, -1, 0, 6, 300};
  EXPECT_THAT(map_opencl("int", "clamp(x, -2, 7) + abs(x) * 10", whole),
              ElementsAre(2998, 9, 0, 66, 3007));
  EXPECT_THAT(map_opencl("int", "convert_uchar_sat(x)", whole), ElementsAre(0, 0, 0, 6, 255));
  EXPECT_THAT(map_opencl("int", "popcount(x) * 100 + clz(x)", whole),
              ElementsAre(2700, 3200, 32, 229, 423));
  EXPECT_THAT(map_opencl("int", "rotate(x, 31) ^ mul_hi(x, 1 << 30)", whole),
              ElementsAre(-2147483425, 0, 0, 2, 221));
  EXPECT_THAT(map_opencl("int", "select(1, mad24(x, 2, 1), x > 0)", whole),
              ElementsAre(1, 1, 1, 13, 601));
  const std::vector<float> real = {-2.5, -0.5, 0.5, 1.5};
  EXPECT_THAT(map_opencl("float", "round(x) * 10 + rint(x)", real), ElementsAre(-32, -10, 10, 22));
  EXPECT_THAT(map_opencl("float", "floor(x) * 100 + ceil(x) * 10 + trunc(x)", real),
              ElementsAre(-322, -100, 10, 121));
  EXPECT_THAT(map_opencl("float", "mix(2.f, 4.f, x) + step(0.f, x) + sign(x)", real),
              ElementsAre(-4, 0, 5, 7));
  EXPECT_THAT(map_opencl("float", "convert_int_rtn(x) + isnan(sqrt(x)) * 10", real),
              ElementsAre(7, 9, 0, 1));
  EXPECT_THAT(map_opencl("float", "as_float(as_uint(x) ^ 0x80000000)", real),
              ElementsAre(2.5, 0.5, -0.5, -1.5));
  EXPECT_THAT(map_opencl("float", "({ float w; float f = fract(x, &w); f + 10 * w; })", real),
              ElementsAre(-29.5, -9.5, 0.5, 10.5));
  EXPECT_THAT(map_opencl("float", "({ float w; float f = modf(x, &w); f + 10 * w; })", real),
              ElementsAre(-20.5, -0.5, 0.5, 10.5));
  EXPECT_THAT(
      map_opencl("float", "({ float c; float s = sincos(x, &c); s == sin(x) && c == cos(x); })",
                 real),
      Each(1));
  EXPECT_THAT(map_opencl("float", "smoothstep(0.f, 1.f, x)", real), ElementsAre(0, 0, 0.5, 1));
  EXPECT_THAT(map_opencl("float", "({ while (sinh(x) < 9) x += 1; x; })", real), Each(3.5));
  // In half precision, 2048 + 1 is 2048.
  EXPECT_THAT(map_opencl<uint16_t>("half", "x + (half)1", {0x3c00, 0x6800}),
              ElementsAre(0x4000, 0x6800));
}

}  // namespace
}  // namespace sarek::test
