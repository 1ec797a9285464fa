// What the cost model refuses. The CPU device also stands in for a GPU.
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kHeavyKernels = R"(
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
template <int N> __device__ void mix(const float* x, float* out) {
  float held[N];
  for (int i = 0; i < N; ++i) held[i] = x[ID] + i;
  out[ID] = held[ID % N];
  if (x[ID] > 2) out[ID + gridDim.x * blockDim.x] = held[ID % 7];
}
__global__ void hold40(const float* x, float* out) { mix<40>(x, out); }
__global__ void hold100(const float* x, float* out) { mix<100>(x, out); }
__global__ void lead40(const float* x, float* out, float* more) {
  float held[40];
  for (int i = 0; i < 40; ++i) held[i] = x[ID] + i;
  out[ID] = held[ID % 40];
  more[ID] = held[ID % 7];
}
)";

class CostModel : public Fusion {
 protected:
  void open(bool is_gpu) {
    const auto faults = std::make_shared<Faults>();
    faults->is_gpu = is_gpu;
    use(open_faulty("cpu", faults, policy::Policy::of_process()));
    module.emplace(load(device, kHeavyKernels));
  }
};

TEST_F(CostModel, AGpuRefusesAFusionThatWouldSpill) {
  const auto pair = [&](uint64_t launches, const char* because, uint32_t threads,
                        const char* consumer) {
    expect(launches, because, [&] {
      launch("lead40", {1024 / threads, threads}, a, t, u);
      launch(consumer, {1024 / threads, threads}, t, out);
    });
  };
  open(true);
  pair(1, "(epilogue)", 256, "hold40");
  // One after the other, the two need fewer than one within the other.
  pair(1, "(thread)", 1024, "hold40");
  pair(1, "(epilogue)", 1024, "hold100");
  open(false);
  pair(1, "(epilogue)", 1024, "hold40");
}

// As an epilogue, the second would hold its values while the first still does.
TEST_F(CostModel, AGpuRefusesRegistersThatCostALargeLaunchItsParallelism) {
  const auto pair = [&](uint64_t launches, const char* because, uint32_t groups) {
    expect(launches, because, [&] {
      const Buffer<float> x = device.upload(random_values(size_t{groups} * 256, -1.0F, 1.0F, 1));
      const Buffer<float> y = device.alloc<float>(x.size());
      u = device.alloc<float>(x.size());
      out = device.alloc<float>(2 * x.size());
      launch("lead40", {groups, 256}, x, y, u);
      launch("hold40", {groups, 256}, y, out);
    });
  };
  open(true);
  pair(1, "(epilogue)", 8);
  pair(1, "(thread)", 4096);
}

TEST_F(Fusion, OnAProcessorAShortRowStaysOutOfTheCodeOfALargeGrid) {
  module.emplace(load(device, R"(
    #define X (int)(blockIdx.x * blockDim.x + threadIdx.x)
    __global__ void grid(float* x, int width) { x[(blockIdx.y * blockDim.y + threadIdx.y) * width + X] += X; }
    __global__ void row(float* x) { x[X] *= x[X ^ 1 ^ 1] > 3; }
  )"));
  const auto pair = [&](uint64_t launches, const char* because, int side) {
    expect(launches, because, [&] {
      const Buffer<float> x = device.alloc<float>(static_cast<size_t>(side) * side);
      launch("row", {side / 32, 32}, x);
      launch("grid", {{side / 32, side / 8}, {32, 8}}, x, side);
      queue.finish();
      Queue(device).copy(x.view(0, kN), out.view(0, kN));
    });
  };
  pair(1, "fused row + grid", 32);
  pair(2, "a short row of threads would slow down the code of a large grid", 512);
}

TEST_F(Fusion, OnTheCpuIndependentLaunchesShareARegionAndNoCode) {
  const auto program = [&] {
    map("scale", a, t, 2, kN);
    launch("transposed", {{4, 4}, {8, 8}}, b, u, 32, 32);
    map("mirrored", a, out, kN);
  };
  const uint64_t before = builds();
  expect(1, "(horizontal)", program);
  EXPECT_EQ(builds() - before, 3U);
}

}  // namespace
}  // namespace sarek::test
