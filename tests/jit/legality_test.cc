// One test for each condition of a rule: a sequence that would be wrong, or race, without it.
#include "ir/text/text.h"
#include "runtime/tooling.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kHazards = R"(
#define ID (int)(blockIdx.x * blockDim.x + threadIdx.x)
#define EACH(i, n) for (int i = ID; i < (n); i += gridDim.x * blockDim.x)
#define KERNEL extern "C" __global__ void
KERNEL running(const float* x, float* out, int n) { float sum = 0; EACH(i, n) out[i] = sum += x[i]; }
KERNEL stamped(const float* x, float* out, int n) { int own = ID; EACH(i, n) out[i] = x[i] + own; }
KERNEL chained(const float* x, float* out, int n) { EACH(i, n) out[i + 64] = out[i] + x[i]; }
KERNEL skipping(const float* x, float* out, int n) { for (int i = ID; i < n; i += 2 * gridDim.x * blockDim.x) out[i] = x[i]; }
KERNEL hopping(const float* x, float* out, int n) { EACH(i, n) { out[i] = x[i]; if (x[i] > 0) i += 64; } }
KERNEL unguarded(const float* x, float* out, int n) { if (x[ID] > -0.5f) out[ID] += x[ID] + gridDim.x; }
KERNEL reusing(float* x, float* out, int n) {
  for (int j = 0; j < 2; ++j) { out[ID] += x[ID]; x[ID] = j + 2; }
  x[ID] = 0;
}
KERNEL halves(const float* x, float* out, int n) { if (ID < n) out[ID] = ((const short*)x)[ID / 4]; }
KERNEL late(const float* x, float* out, int n) { for (int i = ID + 3; i < n; i += gridDim.x * blockDim.x) out[i] = x[i]; }
KERNEL prefaced(const float* x, float* out, int n) { atomicAdd((int*)out + n, 1); EACH(i, n) out[i] = x[i]; }
KERNEL remembering(const float* x, float* out, int n) {
  float last[2];
  EACH(i, n) { out[i] = i >= 64 ? last[i & 1] : 0; last[i & 1] = x[i]; }
}
KERNEL leaving(const float* x, float* out, int n) {
  __shared__ float tile[64];
  if (ID >= n) return;
  tile[threadIdx.x] = x[ID]; __syncthreads(); out[ID] = tile[0];
}
KERNEL handed(float* kept, float* out, int n) {
  int t = threadIdx.x;
  if (t < n) { __syncthreads(); out[t] = kept[t]; } else { kept[t - n] = t; return; }
}
KERNEL bypassing(float* kept, float* out, int n) {
  int t = threadIdx.x;
  if (t < n) { __syncthreads(); out[t] = kept[t]; }
  if (t >= n) { kept[t - n] = t; return; }
}
KERNEL skewed(const float* x, float* out, int n) { out[(ID + threadIdx.y) * n + ID] = x[ID] + threadIdx.y; }
KERNEL square(const float* x, float* out, int n) { out[threadIdx.y * n + ID] = x[ID * n + threadIdx.y]; }
KERNEL pooled(const float* x, float* out, int n) {
  extern __shared__ float pool[];
  pool[threadIdx.x] = x[ID]; __syncthreads(); out[ID] = pool[threadIdx.x ^ 1];
}
KERNEL tallied(const float* x, float* out, int n) { out[ID] = x[ID]; atomicAdd((int*)out + n, 1); }
KERNEL patched(float* x, float* out, int n) { if (ID < n) { x[n + ID] = 5; out[ID] = x[n + ID] + x[n - 1 - ID]; } }
KERNEL shifted(const float* x, float* out, int n) { out[ID] = __shfl_xor_sync(~0u, x[ID], 1) + __popc(__ballot_sync(~0u, 1)); }
KERNEL voting(const float* x, float* out, int n) { if (ID >= n) return; out[ID] = __ballot_sync(~0u, x[ID] > 0); }
KERNEL striding(const float* x, float* out, int n) { EACH(i, n) out[i] = __ballot_sync(~0u, x[i] > 0); }
KERNEL askew(const float* x, float* out, int n) {
  if (ID < n) out[ID] = *(const int*)((const char*)x + 4 * (ID / 2) + 2);
}
)";

class Legality : public Fusion {
 protected:
  void SetUp() override {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    use(Device::open("interpreter"));
    hazards_.emplace(load(device, kHazards));
  }

  void hazard(const char* name, const Geometry& geometry, const Buffer<float>& from,
              const Buffer<float>& to, int n) {
    queue.launch(hazards_.value()[name], geometry, from, to, n);
  }

  // The last fused kernel that `program` makes, as IR text.
  std::string fused_text(const std::function<void()>& program) {
    std::string text;
    tooling::on_fused_kernel(device, [&](std::string made) { text = std::move(made); });
    expect(1, "", program);
    tooling::on_fused_kernel(device, nullptr);
    return text;
  }
  static int count(const std::string& text, const std::string& word) {
    int found = 0;
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1))
      ++found;
    return found;
  }

 private:
  std::optional<Module> hazards_;
};

TEST_F(Legality, ARefusalNamesTheDependenceItsLinesAndTwoThreads) {
  expect(2, "anti dependence: scale's store to 'out' (<source>:6) in thread (", [&] {
    map("strided", a, t, 1, 1, 1, 0, kN);
    map("scale", t, a, 2, kN);
  });
  EXPECT_THAT(decisions,
              ::testing::ContainsRegex("meets strided's load of 'x' \\(<source>:8\\) in thread "
                                       "\\([0-9]+\\), always at the distance \\(1\\)"));
}

TEST_F(Legality, EachKindOfDependenceBetweenGroupsForbidsSharingThreads) {
  const auto after = [&](const char* because, const std::function<void()>& second) {
    expect(2, because, [&] {
      map("positives", a, t, kN);
      second();
    });
  };
  after("flow dependence", [&] { map("strided", t, out, 2, 0, 1, 0, kN); });
  after("anti dependence", [&] { map("strided", b, a, 1, 0, 2, 0, kN); });
  after("output dependence", [&] { map("strided", b, t, 1, 0, 2, 0, kN); });
  after("since an index depends on data", [&] { map("gathered", t, b, out, kN); });
  after("since a pointer has several possible origins",
        [&] { map("either", b, t.view(500), u, kN); });
}

TEST_F(Legality, AMemberThatNeedsItsGroupsKeepsThem) {
  expect(2, "each needs its own groups", [&] {
    launch("mirrored", {10, 100}, a, t, kN);
    launch("mirrored", {20, 50}, t, out, kN);
  });
  expect(1, "fused positives + mirrored (thread)", [&] {
    map("positives", a, t, kN);
    launch("mirrored", {20, 50}, t, out, kN);
  });
}

TEST_F(Legality, AThreadThatReturnsBeforeABarrierEndsItsKernel) {
  expect(2, "has threads that return while others go on to a barrier", [&] {
    hazard("leaving", {16, 64}, a, t, kN);
    map("mirrored", t, out, kN);
  });
  expect(1, "fused mirrored + leaving", [&] {
    map("mirrored", a, t, kN);
    hazard("leaving", {16, 64}, t, out, kN);
  });
}

TEST_F(Legality, DynamicSharedMemoryHasOneUserInAGroup) {
  expect(2, "one of them dynamic shared memory", [&] {
    hazard("pooled", {4, 64, 256}, a, t, 0);
    hazard("pooled", {4, 64, 256}, t, out, 0);
  });
  expect(1, "(horizontal)", [&] {
    hazard("pooled", {4, 32, 128}, a, t, 0);
    hazard("pooled", {4, 64, 256}, a, out, 0);
    hazard("pooled", {2, 16, 64}, a, u, 0);
  });
}

TEST_F(Legality, ConstantMemoryIsNotWrittenDuringALaunch) {
  const Kernel constant = opencl(
      "kernel void k(constant float* x, global float* out) { out[get_global_id(0)] = "
      "x[get_global_id(0)]; }");
  expect(2, "takes it for constant memory", [&] {
    map("positives", a, t, kN);
    queue.launch(constant, cover(kN, 64), t, out);
  });
}

TEST_F(Legality, AGridStrideLoopIsFlattenedOnlyIfItsIterationsStandAlone) {
  const std::pair<const char*, uint64_t> launches[] = {
      {"running", 1}, {"stamped", 1}, {"chained", 2},  {"skipping", 2},
      {"late", 1},    {"hopping", 2}, {"prefaced", 1}, {"remembering", 1}};
  for (const auto& each : launches) {
    SCOPED_TRACE(each.first);
    expect_after(each.second, "", [&] { hazard(each.first, {2, 32}, a, t, kN); });
  }
  expect(1, "", [&] {
    hazard("prefaced", {2, 1}, a, t, 1);
    map("scale", t, out, 2, 1);
  });
  EXPECT_THAT(fused_text([&] {
                launch("looped", {2, 32}, a, t, kN);
                map("scale", t, out, 2, kN);
              }),
              Not(HasSubstr("while")));
}

TEST_F(Legality, ValuesAreForwardedAndSharedInputsLoadedOnce) {
  const std::string text = fused_text([&] {
    map("twice", a, t, kN);
    map("add", t, a, t, kN);
  });
  EXPECT_EQ(count(text, "load."), 1) << text;
  EXPECT_EQ(count(text, "store("), 1) << text;
}

TEST_F(Legality, AValueIsForwardedOnlyToThreadsThatHaveIt) {
  expect(1, "(thread)", [&] {
    map("twice", a, t, 600);
    map("add", t, a, out, kN);
  });
  expect(1, "(thread)", [&] {
    map("positives", a, t, kN);
    map("add", t, a, out, kN);
  });
  expect(1, "(thread)", [&] {  // Another store changes a part of the element.
    map("twice", a, t, kN);
    queue.launch(
        cuda("__global__ void k(float* x, float* out) { int i = blockIdx.x * 64 + threadIdx.x;"
             "if (i < 1000) { ((char*)x)[4 * i + 1] = 3; out[i] = x[i]; } }"),
        {16, 64}, t, out);
  });
  expect(1, "fused twice + k", [&] {  // Another thread has stored it since.
    map("twice", a, u, kN);
    queue.launch(cuda("__global__ void k(float* x, float* y, float* out) { int i = blockIdx.x * 64 "
                      "+ threadIdx.x;"
                      "float v = x[blockIdx.x] + y[i]; __syncthreads(); if (threadIdx.x == 0) "
                      "x[blockIdx.x] = v;"
                      "__syncthreads(); out[i] = x[blockIdx.x]; }"),
                 {15, 64}, t, u, out);
  });
}

TEST_F(Legality, MembersShareAParameterOnlyWhileTheirArgumentsAreEqual) {
  std::vector<size_t> parameters;
  tooling::on_fused_kernel(device, [&](const std::string& text) {
    parameters.push_back(ir::parse(text, "fused").value().front().parameters.size());
  });
  for (const auto& [count, shift] : {std::pair{900, 0}, {800, 0}, {900, 8}}) {
    expect(1, "fused mul + add", [&] {
      map("mul", a.view(0, kN), b, t, 900);
      map("add", t, a.view(shift, kN), out, count);
    });
  }
  tooling::on_fused_kernel(device, nullptr);
  EXPECT_THAT(parameters, ElementsAre(5, 6, 6));
}

TEST_F(Legality, EqualArgumentsMakeOnlyAFewFormsOfAKernel) {
  int forms = 0;
  tooling::on_fused_kernel(device, [&](const std::string&) { ++forms; });
  for (int partings = 0; partings < 16; ++partings) {
    expect(1, "fused scale + scale", [&] {
      const std::array chain = {a, t, u, out, b, temporary};
      for (int step = 0, count = kN; step < 5; count -= partings >> step++ & 1)
        map("scale", chain[step], chain[step + 1], 2, count);
    });
  }
  tooling::on_fused_kernel(device, nullptr);
  EXPECT_EQ(forms, 4);
}

TEST_F(Legality, AStoreGoesIfALaterLaunchRepeatsItUnseen) {
  // `first` stores to the scratch buffer. A fence keeps `second` out of its group.
  const auto is_removed = [&](const std::function<void()>& first,
                              const std::function<void()>& second) {
    expect(4, "fused ", [&] {
      temporary = device.alloc<float>(1 << 19);
      first();
      map("scale", temporary, u, 2, 500);
      map("fenced", a, b, 10);
      second();
      map("fenced", temporary, out, kN);
    });
    return decisions.find("that store is removed") != std::string::npos;
  };
  const auto scale = [&](const Buffer<float>& to, float by, int n, size_t threads = kN) {
    launch("scale", cover(threads, 64), a, to, by, n);
  };
  const auto usual = [&] { scale(temporary, 3, kN); };
  EXPECT_TRUE(is_removed(usual, [&] { scale(temporary, 5, kN); }));
  EXPECT_FALSE(is_removed(usual, [&] { scale(temporary, 5, 900); }));
  EXPECT_FALSE(is_removed(usual, [&] { scale(temporary, 5, kN, 600); }));
  EXPECT_FALSE(is_removed(usual, [&] { scale(temporary.view(8, 1 << 18), 5, kN); }));
  EXPECT_FALSE(is_removed(usual, [&] { scale(device.alloc<float>(1 << 19), 5, kN); }));
  EXPECT_FALSE(is_removed(usual, [&] { map("scale", temporary, temporary, 5, kN); }));
  EXPECT_FALSE(is_removed(usual, [&] { map("thirds", a, temporary, kN); }));
  expect(4, "fused positives + scale", [&] {  // Here data decides what is stored.
    temporary = device.alloc<float>(1 << 19);
    map("positives", a, temporary, kN);
    map("scale", b, b, 2, kN);
    map("fenced", t, a, kN);
    map("positives", a, temporary, kN);
    map("fenced", temporary, out, kN);
  });
}

TEST_F(Legality, AStoreGoesOnlyIfAllOfItIsOverwrittenUnseen) {
  expect(1, "(thread)", [&] {
    map("positives", a, t, kN);
    hazard("reusing", {15, 64}, t, out, 0);
  });
  expect(1, "(thread)", [&] {
    map("twice", a, t, 600);
    map("add", t, a, t, kN);
  });
  expect(1, "(thread)", [&] {
    map("twice", a, t, kN);
    map("scale", b, t, 2, 600);
  });
  expect(1, "(thread)", [&] {
    map("twice", a, t, kN);
    map("positives", b, t, kN);
  });
  expect(1, "(thread)", [&] {
    map("positives", a, t, kN);
    map("add", t, a, t, kN);
  });
  expect(1, "(group)", [&] {
    map("twice", a, t, kN);
    queue.launch(cuda("__global__ void k(float* x) { int i = blockIdx.x * 64 + threadIdx.x;"
                      "float v = x[i + 63 - 2 * threadIdx.x]; __syncthreads(); x[i] = v; }"),
                 {16, 64}, t);
  });
}

TEST_F(Legality, ADiscardedStoreStaysIfTheFusedKernelReadsIt) {
  expect(1, "(group)", [&] {
    launch("scale", {10, 64}, a, temporary, 2, 640);
    launch("reread", {10, 64}, temporary, other_temporary, out, 640);
    map("swapped", other_temporary, u, 640);
    queue.discard(temporary);
    queue.discard(other_temporary);
  });
  expect(1, "", [&] {  // In a later iteration.
    map("positives", a, t, kN);
    queue.launch(cuda("__global__ void k(float* x, float* kept, float* out) { int i = blockIdx.x * "
                      "64 + threadIdx.x;"
                      "for (int j = 0; j < 2; ++j) { out[i] = kept[i]; kept[i] = x[i]; } }"),
                 {15, 64}, t, temporary, out);
    queue.discard(temporary);
  });
}

TEST_F(Legality, AThreadThatLeavesCanStoreForALoadThatStandsBeforeIt) {
  for (const char* name : {"handed", "bypassing"}) {
    expect(1, "(horizontal)", [&] {
      hazard(name, {1, 64}, temporary, out, 32);
      map("scale", a, t, 2, kN);
      queue.discard(temporary);
    });
    expect(2, "has threads that return", [&] {
      hazard(name, {1, 64}, t, u, 32);
      launch("swapped", {1, 64}, t, out, 64);
    });
  }
}

TEST_F(Legality, APlacementAddsNoThread) {
  for (const size_t from : {0, 70, 140}) {
    expect(1, "(thread)", [&] {
      hazard("unguarded", {8, 64}, a, t.view(70), 0);
      hazard("unguarded", {from == 70 ? 11 : 9, 50}, t.view(from), out, 0);
    });
  }
  expect(1, "(thread)", [&] {
    hazard("unguarded", {20, 50}, a, t, 0);
    launch("transposed", {{3, 2}, {16, 16}}, t, out, 40, 25);
  });
}

TEST_F(Legality, APlacementMustSeatEveryThread) {
  expect(2, "", [&] {
    hazard("skewed", {2, {4, 8}}, a, t, 16);
    hazard("square", {2, {4, 8}}, t, out, 16);
  });
}

TEST_F(Legality, AProducerIsRecomputedOnlyFromInputsThatStay) {
  expect(2, "may overwrite the bytes of", [&] {
    map("scale", a, t, 2, kN);
    map("smoothed", t, a, kN);
  });
  expect(2, "may overwrite the bytes of", [&] {
    map("scale", t, t, 2, kN);
    map("smoothed", t, out, kN);
  });
}

TEST_F(Legality, AProducerIsRecomputedOnlyWhereItCertainlyStored) {
  const auto before_stencil = [&](const char* because, const std::function<void()>& producer) {
    expect(2, because, [&] {
      producer();
      map("smoothed", t.view(0, kN), out, kN);
    });
  };
  before_stencil("has not put there", [&] { map("scale", a, t, 2, kN - 1); });
  before_stencil("has not put there", [&] { map("rectified", a, t, kN); });
  before_stencil("has not put there", [&] { map("twice", a, t, kN); });
  before_stencil("has not put there", [&] { map("strided", a, t, 1, 0, -1, kN - 1, kN); });
  before_stencil("is not element-wise", [&] { map("mirrored", a, t, kN); });
  before_stencil("is not element-wise", [&] { hazard("tallied", {20, 50}, a, t, 2 * kN); });
  for (const char* name : {"askew", "halves"}) {
    expect(2, "has not put there", [&] {
      map("scale", a, t, 2, kN);
      hazard(name, cover(kN, 64), t, out, kN);
    });
  }
  expect(2, "may overwrite the bytes of scale's store", [&] {
    map("scale", a, t, 2, kN);
    hazard("patched", cover(500, 64), t, out, 500);
  });
}

TEST_F(Legality, ALaunchMovesOnlyPastThoseThatItDoesNotDependOn) {
  const auto with_obstacle = [&](const std::function<void()>& last) {
    expect(3, "", [&] {
      map("positives", a, t, kN);
      map("gathered", t, b, u, kN);
      last();
    });
  };
  with_obstacle([&] { map("scale", t, t, 2, kN); });
  with_obstacle([&] { map("strided", t, b, 1, 0, 2, 0, kN); });
  expect(3, "lets its groups talk", [&] {
    map("scale", a, t, 2, kN);
    map("fenced", b, u, kN);
    map("scale", t, out, 2, kN);
  });
}

TEST_F(Legality, AStoreStaysForALaunchThatWasMovedPast) {
  expect(2, "fused twice + rectified", [&] {
    map("twice", a, temporary, kN);
    map("gathered", temporary, b, u, kN);
    map("rectified", temporary, out, kN);
    queue.discard(temporary);
  });
}

TEST_F(Legality, ASubmitTakesBackAMoveThatANewBindingForbids) {
  a = device.upload(random_values(kN, 0.1F, 1.0F));
  for (Buffer<float>* fresh : {&t, &u, &out}) *fresh = device.alloc<float>(kN);
  queue = Queue(device);
  SubmissionBuilder builder(device);
  const Slot<float> result = builder.slot(out);
  builder.capture(queue, [&] {
    map("positives", a, t, kN);
    map("gathered", t, a, u, kN);
    map("scale", t, out, 2, kN);
  });
  const RunGuard run(builder.finish());
  queue.submit(run);
  EXPECT_EQ(queue.statistics().issued, 2U);
  queue.submit(run, {{result, u}});
  EXPECT_EQ(queue.statistics().issued, 4U);
  EXPECT_EQ(queue.read(u), queue.read(a));
}

// With nobody listening, a group that repeats exactly is recalled without its verdicts' conditions.
TEST_F(Legality, ARecalledGroupServesOnlyTheVerySameLaunches) {
  struct Last {
    int step = 1;
    size_t offset = 0;
    size_t threads = 64;
    bool goes_on = false;
  };
  const std::pair<Last, uint64_t> changes[] = {
      {{.step = 2}, 2}, {{.offset = 1}, 2}, {{.threads = 50}, 1}, {{.goes_on = true}, 1}};
  for (const auto& change : changes) {
    expect(4 + change.second, "", [&] {
      device.on_decision(nullptr);
      for (const Last& last : {Last(), Last(), Last(), Last(), change.first}) {
        map("positives", a, t, kN);
        for (int i = 0; i < 2; ++i) map("twice", t, t, kN);
        launch("strided", cover(kN, last.threads), t, a.view(last.offset), last.step, 0, 1, 0, kN);
        if (last.goes_on) map("add", a, out, out, kN);
        queue.flush();
      }
    });
  }
}

TEST_F(Legality, AWarpKeepsItsLanes) {
  expect(1, "fused scale + shifted", [&] {
    launch("scale", cover(960, 20), a, t, 2, 960);
    hazard("shifted", {15, 64}, t, out, 960);
  });
  expect(2, "", [&] {
    hazard("shifted", {10, 48}, a, t, 480);
    hazard("shifted", {15, 32}, t, out, 480);
  });
  expect(2, "has a warp operation that only some lanes may reach", [&] {
    hazard("voting", cover(kN - 5, 64), a, t, kN - 5);
    hazard("shifted", cover(kN - 5, 64), t, out, kN);
  });
  expect(2, "", [&] {
    map("positives", a, t, 960);
    hazard("striding", {2, 40}, t, out, 960);
  });
}

TEST_F(Legality, LargeIndependentLaunchesShareThreadsOnlyIfTheyAreAlike) {
  constexpr int kLarge = 1 << 20;
  const auto pair = [&](size_t threads) {
    launch("scale", cover(kLarge), a, t, 2, kN);
    launch("scale", cover(kLarge, threads), a, u, 2, kN);
  };
  use(Device::open("cpu"));
  expect(1, "and they share threads", [&] { pair(256); });
  expect(2, "a launch this large gains nothing", [&] { pair(128); });
}

}  // namespace
}  // namespace sarek::test
