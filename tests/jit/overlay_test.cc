// On a GPU, members' shared arrays start at one address, and the cost model counts what is left.
#include "ir/fold.h"
#include "tests/support/gpu_fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kRoomyKernels = R"(
template <typename T, int N> __device__ float turn(float value) {
  __shared__ T tile[N];
  tile[threadIdx.x] = tile[N - 1 - threadIdx.x] = value * 50;
  __syncthreads();
  return tile[threadIdx.x ^ 33] + tile[N - 1 - (threadIdx.x ^ 1)];
}
KERNEL roomy(const float* x, float* out) { out[ID] = turn<float, 6000>(x[ID]); }
KERNEL roomier(const float* x, float* out) { out[ID] = turn<float, 6008>(x[ID]); }
KERNEL slim(const float* x, float* out) { out[ID] = turn<float, 128>(x[ID]); }
KERNEL mixed(const float* x, float* out) {
  __shared__ signed char odd[67];
  __shared__ __align__(128) float4 fours[64];
  odd[threadIdx.x] = threadIdx.x;
  fours[threadIdx.x] = {x[ID], 1, 2, 3};
  const float turned = turn<short, 3001>(x[ID]);
  out[ID] = turned + odd[threadIdx.x ^ 35] * fours[threadIdx.x ^ 34].x +
            ((unsigned long long)fours & 15);
}
KERNEL wide_sums(const float* x, float* out) {
  __shared__ unsigned long long sums[3000];
  sums[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&sums[threadIdx.x % 7], (unsigned long long)(x[ID] * x[ID] * 1e3f));
  __syncthreads();
  out[ID] = sums[threadIdx.x];
}
KERNEL across(const float* x, float* out) { out[ID] = turn<float, 6008>(x[ID ^ 5]); }
KERNEL ends(const float* x, float* out) { out[ID] = turn<float, 6008>(x[255 - threadIdx.x]); }
KERNEL starts(const float* x, float* out) { out[ID] = turn<float, 6008>(x[63 - threadIdx.x]); }
)";

constexpr uint64_t kRoomy = 24'000;
constexpr uint64_t kRoomier = 24'032;

class Overlay : public GpuFusion {
 protected:
  void SetUp() override { open(kRoomyKernels); }

  // Returns the shared memory of the fused kernel.
  uint64_t chain(const char* because, const char* first, const char* second, int first_groups = 4,
                 int second_groups = 4) {
    expect(1, because, [&] {
      launch(first, {first_groups, 64}, a, t);
      launch(second, {second_groups, 64}, t, out);
    });
    return fused().static_bytes(ir::AddressSpace::kShared);
  }
  size_t barriers() const {
    return ir::fold(fused().body, size_t{0}, [](size_t& count, const ir::Stmt& stmt) {
      count += stmt.is<ir::Barrier>() ? 1 : 0;
    });
  }
};

TEST_F(Overlay, MembersInOneThreadTakeTurnsWithABarrierBetween) {
  EXPECT_EQ(chain("(thread)", "roomy", "roomier"), kRoomier);
  EXPECT_EQ(barriers(), 3U);
}

TEST_F(Overlay, EveryRuleThatJoinsTwoUsersOfSharedMemoryHasIt) {
  EXPECT_EQ(chain("(group)", "roomy", "across"), kRoomier);
  EXPECT_EQ(barriers(), 3U);
  EXPECT_EQ(chain("(last-group)", "roomy", "ends", 4, 1), kRoomier + 4);
  EXPECT_EQ(chain("each group of", "roomy", "starts", 1, 4), kRoomier + 256);
  expect(1, "(horizontal)", [&] {
    launch("roomy", {4, 64}, a, t);
    launch("roomier", {3, 64}, b, u);
    launch("roomy", {2, 64}, a, out);
  });
  EXPECT_EQ(fused().static_bytes(ir::AddressSpace::kShared), kRoomier);
  EXPECT_EQ(barriers(), 2U);
}

TEST_F(Overlay, ALongChainNeedsWhatItsLargestMemberDoes) {
  expect(1, "(thread)", [&] {
    launch("roomy", {4, 64}, a, t);
    launch("mixed", {4, 64}, t, u);
    launch("roomier", {4, 64}, u, b);
    launch("slim", {4, 64}, b, out);
  });
  EXPECT_EQ(fused().static_bytes(ir::AddressSpace::kShared), kRoomier);
  EXPECT_EQ(fused().arrays.at(0).alignment, 128U);
}

TEST_F(Overlay, ItIsLeftOutWhereItGainsNothing) {
  EXPECT_EQ(chain("(thread)", "slim", "slim"), 1024U);
  EXPECT_EQ(barriers(), 2U);
  open(kRoomyKernels, {});
  EXPECT_EQ(chain("(thread)", "roomy", "roomier"), kRoomy + kRoomier);
}

TEST_F(Overlay, TheLimitOnStaticSharedMemoryCountsWhatIsLeft) {
  open(kRoomyKernels,
       {.is_gpu = true, .multiprocessor = {64, 1 << 20}, .static_shared_bytes = 32 << 10});
  EXPECT_EQ(chain("(thread)", "roomy", "roomier"), kRoomier);
  expect(2, "together they need too much shared memory", [&] {
    launch("wide_sums", {4, 64}, a, t);
    launch("roomy", {4, 64}, t, out);
  });
  EXPECT_EQ(queue.statistics().fallbacks, 0U);
}

TEST_F(Overlay, ALargeLaunchFusesOnlyIfAMultiprocessorStillHoldsEnoughOfIt) {
  open(kRoomyKernels, {.is_gpu = true, .multiprocessor = {2048, 228 << 10}}, "cpu");
  const auto pair = [&](uint64_t launches, const char* because, const char* first, int groups) {
    expect(launches, because, [&] {
      const Buffer<float> x = device.upload(random_values(size_t{256} * groups, -1.0F, 1.0F, 1));
      const Buffer<float> y = device.alloc<float>(x.size());
      out = device.alloc<float>(x.size());
      launch(first, {groups, 256}, x, y);
      launch("roomier", {groups, 256}, y, out);
    });
  };
  pair(1, "(thread)", "roomy", 4096);
  // The target of a 64-bit atomic keeps an array of its own.
  pair(1, "(thread)", "wide_sums", 8);
  EXPECT_EQ(fused().static_bytes(ir::AddressSpace::kShared), kRoomy + kRoomier);
  pair(2,
       "shared memory would cost parallelism: a multiprocessor would hold 1024 threads in place of "
       "2048",
       "wide_sums", 4096);
}

#if SAREK_HAS_OPENCL && SAREK_HAS_VULKAN
TEST_F(Overlay, ArraysOfSeveralTypesSurviveOtherCompilers) {
  for (const char* backend : {"opencl", "vulkan"}) {
    open(kRoomyKernels, {.is_gpu = true}, backend);
    EXPECT_EQ(chain("(thread)", "mixed", "roomy"), kRoomy) << backend;
  }
}
#endif

}  // namespace
}  // namespace sarek::test
