// Kernels whose warps exchange shared memory without a barrier, as shipped programs do.
#include <numeric>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kExchanges = R"(
  template <int kHalf> __device__ void fold(int* part, int* out) {
    if constexpr (kHalf == 0) {
      out[blockIdx.x] = part[0];
    } else {
      if (kHalf >= 32) __syncthreads();
      if (threadIdx.x < kHalf) {
        part[threadIdx.x] += part[threadIdx.x + kHalf];
        fold<kHalf / 2>(part, out);
      }
    }
  }
  __global__ void nested(const int* x, int* out) {
    __shared__ int part[128];
    part[threadIdx.x] = x[blockIdx.x * 128 + threadIdx.x];
    fold<64>(part, out);
  }
  __global__ void by_argument(const int* x, int* out, int n, int mode) {
    extern __shared__ int part[];
    const int t = threadIdx.x;
    part[t] = x[blockIdx.x * n + t];
    if (mode != 3) return;
    for (int half = n / 2; half > 0; half /= 2) {
      if (half >= 32) __syncthreads();
      if (t < half) part[t] += part[t + half];
    }
    if (t == 0) out[blockIdx.x] = part[0];
  }
  // A warp is two rows of 16.
  __global__ void scan(const int* x, int* out) {
    __shared__ volatile int sums[4][48];
    const int t = threadIdx.y * 16 + threadIdx.x;
    volatile int* own = &sums[t / 32][16 + t % 32];
    own[-16] = 0;
    *own = x[t];
    for (int step = 1; step < 32; step *= 2) *own += own[-step];
    out[t] = *own;
  }
  __global__ void broadcast(const int* x, int* out) {
    __shared__ int cell[8];
    const int t = threadIdx.x;
    if (t % 32 == 31 || t == blockDim.x - 1) cell[t / 32] = x[t];
    out[t] = cell[t / 32];
  }
  __global__ void twice(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; })";

class Lockstep : public DeviceTest {
 protected:
  void SetUp() override {
    if (backend() == "interpreter" || backend() == "cuda" || backend() == "hip")
      GTEST_SKIP() << "it is a data race, which this back end reports or leaves to the hardware";
  }

  int sum(int first, int count) const {
    return std::accumulate(&values[first], &values[first] + count, 0);
  }

  const Module module = load(device, kExchanges);
  const std::vector<int> values = random_values(256, -99, 99);
  const Buffer<int> x = device.upload(values);
  const Buffer<int> out = device.alloc<int>(256);
};

TEST_F(Lockstep, ATreeSumMayLeaveOutItsLastBarriers) {
  queue.launch(module["nested"], {2, 128}, x, out);
  EXPECT_THAT(queue.read(out.view(0, 2)), ElementsAre(sum(0, 128), sum(128, 128)));
  queue.launch(module["by_argument"], {2, 64, 256}, x, out, 64, 3);
  EXPECT_THAT(queue.read(out.view(0, 2)), ElementsAre(sum(0, 64), sum(64, 64)));
}

TEST_F(Lockstep, AWarpScansAcrossTheRowsOfItsGroup) {
  queue.launch(module["scan"], {1, {16, 8}}, x, out);
  const std::vector<int> got = queue.read(out);
  for (int t = 0; t < 128; ++t) ASSERT_EQ(got[t], sum(t & -32, t % 32 + 1)) << t;
}

TEST_F(Lockstep, AWarpScansAVolatileBuffer) {
  queue.launch(cuda(R"(__global__ void k(volatile int* x) {
    const int t = blockIdx.x * blockDim.x + threadIdx.x;
    for (int step = 1; step < 32; step *= 2) if (t % 32 >= step) x[t] += x[t - step];
  })"),
               {2, 128}, x);
  const std::vector<int> got = queue.read(x);
  for (int t = 0; t < 256; ++t) ASSERT_EQ(got[t], sum(t & -32, t % 32 + 1)) << t;
}

// The CPU has code for eight sizes, and then one that suits all.
TEST_F(Lockstep, HoldsForGroupsOfAnySize) {
  for (int threads = 3; threads < (backend() == "cpu" ? 130 : 50); threads += 13) {
    queue.launch(module["broadcast"], {1, threads}, x, out);
    const std::vector<int> got = queue.read(out);
    for (int t = 0; t < threads; ++t)
      ASSERT_EQ(got[t], values[std::min(t | 31, threads - 1)]) << t << " of " << threads;
  }
}

TEST_F(Lockstep, FollowsAWidthThatChangesFromLaunchToLaunch) {
  const Kernel kernel =
      cuda(R"(__global__ void k(const int* x, int* out, int log_width, int count) {
    __shared__ int s[32];
    const int t = threadIdx.x;
    if (t < count) s[t] = x[t];
    __syncthreads();
    for (int d = 1 << log_width >> 1; d > 0; d /= 2) if (t < d) s[t] += s[t + d];
    if (t == 0) *out = s[0];
  })");
  // The first launches use up the searches.
  for (int n = 32; n < 64; ++n) queue.launch(kernel, {1, 32}, x, out, 0, n);
  for (const int log_width : {1, 5, 3}) {
    queue.launch(kernel, {1, 32}, x, out, log_width, 32);
    EXPECT_EQ(queue.read(out)[0], sum(0, 1 << log_width)) << log_width;
  }
}

TEST_F(Lockstep, SurvivesFusion) {
  const Batch batch = queue.batch();
  queue.launch(module["twice"], {1, 64}, x);
  queue.launch(module["broadcast"], {1, 64}, x, out);
  const std::vector<int> got = queue.read(out);
  for (int t = 0; t < 64; ++t) ASSERT_EQ(got[t], 2 * values[t | 31]) << t;
  EXPECT_EQ(queue.statistics().issued, 1U);
}

}  // namespace
}  // namespace sarek::test
