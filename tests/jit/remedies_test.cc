// A refusal names the member at fault and both lines, and its remedy works.
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kRemedyKernels = R"(#define I (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void twice(const float* x, float* out, int n) { if (I < n) out[I] = 2 * x[I]; }
__global__ void rows(const float* x, float* sums, int width) {
  __shared__ float kept[512];
  for (int i = threadIdx.x; i < width; i += blockDim.x) kept[i] = x[blockIdx.x * width + i];
  __syncthreads();
  for (int i = threadIdx.x; i < width; i += blockDim.x) sums[blockIdx.x * width + i] = kept[width - 1 - i];
}
__global__ void bump(float* x, int n) { if (I < n) x[I] = x[I] * x[I] + 1; }
__global__ void fixed(float* x) { x[blockIdx.x * 256 + threadIdx.x] += 1; }
__global__ void mirror(const float* x, float* out, int n) { if (I < n) out[I] = x[I] + x[n - 1 - I]; }
__global__ void one_warp(const float* x, float* out, int n) {
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) sum += x[i];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x == 0) *out = sum;
}
__global__ void heavy(const float* x, float* out, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i] * I;
  out[I] = sum;
})";

class Remedy : public DeviceTest {
 protected:
  static constexpr int kCount = 1024;

  // Returns the launches that it took. The bytes are those of a run without a window.
  uint64_t launches_of(const std::function<void()>& program) {
    std::array<std::vector<float>, 2> results;
    for (const bool fuses : {false, true}) {
      refusal = {};
      device.on_decision([this](const Decision& made) { refusal = made.fused ? refusal : made; });
      queue = Queue(device, {.window = fuses ? size_t{256} : 0});
      for (Buffer<float>* buffer : {&x, &y, &z})
        *buffer = device.upload(random_values(kCount, -1.0F, 1.0F));
      const Batch batch = queue.batch();
      program();
      queue.finish();
      for (const Buffer<float>* buffer : {&x, &y, &z})
        std::ranges::copy(queue.read(*buffer), std::back_inserter(results[fuses]));
    }
    EXPECT_TRUE(same_bytes(results[0], results[1]));
    return queue.statistics().issued;
  }

  Module module = device.load_source(kRemedyKernels, Language::kCuda);
  Buffer<float> x, y, z;
  Decision refusal;
};

TEST_F(Remedy, NamesTheMemberAtFaultAndAGeometryThatFuses) {
  const auto with = [&](const Geometry& first, const Geometry& last) {
    return launches_of([&] {
      queue.launch(module["bump"], first, x, 500);
      queue.launch(module["twice"], {1, 32}, z, z, 32);
      queue.launch(module["rows"], last, x, y, 500);
    });
  };
  EXPECT_EQ(with({2, 256}, {1, 256}), 2U);
  EXPECT_THAT(refusal.kernels, ElementsAre("bump", "rows"));
  EXPECT_EQ(refusal.reason,
            "rows reads 'x' (<source>:5), which another group of bump writes (<source>:9)");
  EXPECT_THAT(refusal.detail, HasSubstr("flow dependence"));
  EXPECT_THAT(
      refusal.remedy,
      HasSubstr("Launch bump as 1 group of 512 threads and rows as 1 group of 512 threads"));
  EXPECT_EQ(with({1, 512}, {1, 512}), 1U);
}

TEST_F(Remedy, LeavesTheGeometryOfAKernelThatAssumesIt) {
  EXPECT_EQ(launches_of([&] {
              queue.launch(module["fixed"], {2, 256}, x);
              queue.launch(module["rows"], {1, 256}, x, y, 500);
            }),
            2U);
  const auto& [kernels, fused, rule, reason] = refusal;  // As released programs may.
  EXPECT_THAT(kernels, ElementsAre("fixed", "rows"));
  EXPECT_EQ(refusal.remedy, "");
}

TEST_F(Remedy, NeitherAddsWarpsToAReductionNorTakesGroupsFromRealWork) {
  EXPECT_EQ(launches_of([&] {
              queue.launch(module["bump"], {4, 256}, x, kCount);
              queue.launch(module["one_warp"], {1, 32}, x, y, kCount);
            }),
            2U);
  EXPECT_EQ(refusal.remedy, "");
  EXPECT_EQ(launches_of([&] {
              queue.launch(module["heavy"], {8, 64}, z, x, kCount);
              queue.launch(module["rows"], {1, 256}, x, y, 500);
            }),
            2U);
  EXPECT_EQ(refusal.remedy, "");
}

TEST_F(Remedy, IsAnotherBufferWhereAStoreWouldOverwriteAnInput) {
  const auto into = [&](const Buffer<float>& target) {
    return launches_of([&] {
      queue.launch(module["mirror"], {16, 64}, x, y, kCount);
      queue.launch(module["twice"], {16, 64}, y, target, kCount);
    });
  };
  EXPECT_EQ(into(x), 2U);
  EXPECT_EQ(refusal.remedy, "Give twice another buffer for 'out', and they fuse");
  EXPECT_EQ(into(z), 1U);
}

}  // namespace
}  // namespace sarek::test
