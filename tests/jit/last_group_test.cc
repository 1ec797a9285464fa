// The last-group rule: what it takes, each condition, and whose counter a launch gets.
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kReductionKernels = R"(
#define KERNEL(name) extern "C" __global__ void name(const float* __restrict__ x, float* __restrict__ out, int n)
#define LANE (threadIdx.y * blockDim.x + threadIdx.x)
#define SIZE (blockDim.x * blockDim.y)
#define GROUP (blockIdx.y * gridDim.x + blockIdx.x)
__device__ float total(float* part, float own) {
  part[LANE] = own;
  for (int step = 64; step > 0; step /= 2) {
    __syncthreads();
    if (LANE < step && LANE + step < SIZE) part[LANE] += part[LANE + step];
  }
  return part[LANE];
}
__device__ void sum_groups(float* part, const float* x, float* out, int n) {
  const float sum = total(part, GROUP * SIZE + LANE < n ? x[GROUP * SIZE + LANE] : 0);
  if (LANE == 0) out[GROUP] = sum;
}
__device__ void sum_all(float* part, const float* x, float* out, int n) {
  float own = threadIdx.y + blockIdx.x + gridDim.x * blockDim.x;
  for (int i = LANE; i < n; i += SIZE) own += __ldg(x + i);
  own = total(part, own);
  if (LANE == 0) *out = own;
}
KERNEL(partial) { __shared__ float part[128]; sum_groups(part, x, out, n); }
KERNEL(finish) { __shared__ float part[128]; sum_all(part, x, out, n); }
KERNEL(dynamic_partial) { extern __shared__ float pool[]; sum_groups(pool, x, out, n); }
KERNEL(dynamic_finish) { extern __shared__ float pool[]; sum_all(pool, x, out, n); }
KERNEL(roomy_finish) { __shared__ float part[4096]; sum_all(part + n % 7, x, out, n); }
KERNEL(heavy_finish) {
  float held[80];
  for (int i = 0; i < 80; ++i) held[i] = x[i + LANE];
  out[LANE] = held[(LANE + n) % 80];
}
KERNEL(warp_finish) {
  float own = LANE < n ? x[LANE] : 0;
  for (int step = 16; step > 0; step /= 2) own += __shfl_xor_sync(~0u, own, step);
  out[LANE] = own;
}
KERNEL(pick) { if (LANE % 3 == 1) return; out[LANE] = x[(LANE * 37 + 5) % n] + blockDim.x; }
KERNEL(choosy) { const int i = GROUP * SIZE + LANE; if (i >= n || x[i] < 0) return; out[i] = x[i]; }
KERNEL(leaving) {
  __shared__ float part[128];
  if (GROUP * SIZE + LANE >= n) return;
  part[LANE] = x[GROUP * SIZE + LANE];
  __syncthreads();
  if (LANE == 0) out[GROUP] = part[1];
}
)";

class LastGroup : public Fusion {
 protected:
  void SetUp() override { open({.is_gpu = true, .orders_groups = true}); }

  void open(Faults claims) {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    faults = std::make_shared<Faults>(std::move(claims));
    use(open_faulty("interpreter", faults, policy::Policy::of_process()));
    module.emplace(load(device, kReductionKernels));
  }

  void reduce(const Buffer<float>& from, const Buffer<float>& by, const Buffer<float>& to) {
    launch("partial", {16, 64}, from, by, kN);
    launch("finish", {1, 64}, by, to, 16);
  }

  void expect_pair(uint64_t launches, const char* because, const char* first, const Geometry& many,
                   const char* second, const Geometry& one) {
    SCOPED_TRACE(second);
    expect(launches, because, [&] {
      launch(first, many, a, t, kN);
      launch(second, one, t, out, 16);
    });
  }

  std::shared_ptr<Faults> faults;
};

constexpr const char* kRunsLast = "(last-group): the last group of";

TEST_F(LastGroup, RunsTheFinalSumAndLeavesItsCounterAtZero) {
  expect(3, kRunsLast, [&] {
    for (const int i : {0, 1, 2}) {
      launch("partial", {16 - i, 64}, a, t, kN);
      launch("finish", {1, 64}, t, out.view(i), 16 - i);
      queue.flush();
    }
  });
}

TEST_F(LastGroup, NeedsAGpuWhoseFencesOrderGroups) {
  for (const bool is_gpu : {false, true}) {
    open({.is_gpu = is_gpu, .orders_groups = !is_gpu});
    expect(2, "not fused partial + finish", [&] { reduce(a, t, out); });
  }
}

TEST_F(LastGroup, TheConsumerHasOneGroup) {
  expect_pair(2, "flow dependence", "partial", {16, 64}, "partial", {2, 8});
}

TEST_F(LastGroup, TheConsumerKeepsItsOwnGeometry) {
  expect_pair(1, kRunsLast, "partial", {{4, 4}, {16, 4}}, "finish", {1, 64});
  expect_pair(1, kRunsLast, "partial", {16, 64}, "finish", {1, {5, 3}});
  expect_pair(1, kRunsLast, "partial", {16, 64}, "warp_finish", {1, 32});
  // Threads that never meet can take turns.
  expect_pair(1, kRunsLast, "partial", {16, 64}, "pick", {1, {50, 3}});
  expect_pair(2, "finish needs 128 threads together, and that group has 64", "partial", {16, 64},
              "finish", {1, 128});
}

TEST_F(LastGroup, AThreadThatReturnsStillLetsItsGroupTakeATicket) {
  expect(1, kRunsLast, [&] {
    launch("choosy", {20, 64}, a, t, kN);
    launch("finish", {1, 64}, t, out, kN);
  });
  expect_pair(2, "leaving has threads that return", "leaving", {16, 64}, "finish", {1, 32});
}

TEST_F(LastGroup, BothMayHaveDynamicSharedMemory) {
  expect_pair(1, kRunsLast, "dynamic_partial", {16, 64, 256}, "dynamic_finish", {1, 32, 128});
  expect_pair(2, "dynamic shared memory", "dynamic_partial", {16, 64, 256}, "finish", {1, 64});
}

TEST_F(LastGroup, NothingIsReadAsConstantMemory) {
  const Kernel last = opencl(
      "kernel void k(constant float* x, global float* out) { out[get_local_id(0)] = x[15]; }");
  expect(2, "constant memory", [&] {
    launch("partial", {16, 64}, a, t, kN);
    queue.launch(last, {1, 8}, t.view(0, 16), out);
  });
}

TEST_F(LastGroup, OnlyLaunchesOfOneGroupFollow) {
  expect(1, "to finish runs pick", [&] {
    reduce(a, t, u);
    launch("warp_finish", {1, 32}, u, b, 1);
    launch("pick", {1, 100}, b, a, 32);
  });
  // Even where each of its threads depends only on the one in its place.
  expect(2, "only a launch of one group can follow", [&] {
    reduce(a, t, u);
    launch("choosy", {16, 64}, u, out, kN);
  });
  expect(2, "finish needs 64 threads together, and that group has 32", [&] {
    launch("partial", {16, 64}, a, t, kN);
    launch("warp_finish", {1, 32}, t, u, 16);
    launch("finish", {1, 64}, u, out, 32);
  });
}

TEST_F(LastGroup, ReductionsSideBySideCountApart) {
  expect(1, "(horizontal)", [&] {
    reduce(a, t, out.view(0, 1));
    reduce(b, u, out.view(1));
  });
}

TEST_F(LastGroup, ThePartialSumsAreStoredAlthoughTheyAreDiscarded) {
  expect(1, kRunsLast, [&] {
    reduce(a, temporary, out);
    queue.discard(temporary);
  });
}

TEST_F(LastGroup, ALargeProducerPaysNothingForItsConsumer) {
  use(open_as_gpu("cpu"));
  module.emplace(load(device, kReductionKernels));
  const auto pair = [&](uint64_t launches, const char* because, int groups, const char* second) {
    SCOPED_TRACE(second);
    expect(launches, because, [&] {
      const Buffer<float> sums = device.alloc<float>(groups);
      launch("partial", {groups, 128}, a, sums, kN);
      launch(second, {1, 128}, sums, out, groups);
    });
  };
  pair(1, kRunsLast, 1 << 14, "finish");
  pair(2, "counting so many groups", (1 << 14) + 1, "finish");
  pair(1, kRunsLast, 1 << 12, "roomy_finish");
  pair(2, "its shared memory would cost parallelism", 1 << 13, "roomy_finish");
  pair(1, kRunsLast, 1 << 12, "heavy_finish");
  pair(2, "its registers would cost parallelism", 1 << 13, "heavy_finish");
}

TEST_F(LastGroup, ARefusedLaunchTakesNoTicket) {
  expect(3, kRunsLast, [&] {
    faults->of_fused_kernels = Failure::kSubmit;
    reduce(a, t, out);
    queue.flush();
    faults->of_fused_kernels = Failure::kNone;
    launch("partial", {16, 64}, b, u, kN);
    launch("warp_finish", {1, 32}, u, a, 16);
  });
}

TEST_F(LastGroup, AReplayCountsOnTheQueueThatItGoesTo) {
  expect(1, kRunsLast, [&] { reduce(a, t, out); });
  const float sum = queue.read(out).front();
  SubmissionBuilder builder(device);
  builder.launch(module.value()["partial"], {16, 64}, a, t, kN);
  builder.launch(module.value()["finish"], {1, 64}, t, u, 16);
  const RunGuard run(builder.finish());
  std::vector<const backends::Memory*> counters;
  faults->on_dispatch = [&](const backends::Dispatch& dispatch) {
    counters.push_back(dispatch.bindings.back().memory);
  };
  std::array queues = {Queue(device), Queue(device)};
  for (const int which : {0, 1, 0}) {
    queues[which].upload(u.view(0, 1), std::array{0.0F});
    queues[which].submit(run);
    EXPECT_EQ(queues[which].read(u).front(), sum);
  }
  ASSERT_EQ(counters.size(), 3U);
  EXPECT_NE(counters[0], counters[1]);
  EXPECT_EQ(counters[0], counters[2]);
}

}  // namespace
}  // namespace sarek::test
