#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

TEST_F(Fusion, AStoredProductIsNotContractedWithTheNextSum) {
  expect(1,
         "fused mul + add (epilogue): add's load of 'a' (<source>:5) takes only its own element of "
         "mul's store to 'out' (<source>:4)",
         [&] {
           map("mul", a, b, t, kN);
           map("add", t, a, out, kN);
         });
}

TEST_F(Fusion, AChainNeitherStoresNorAllocatesItsTemporaries) {
  expect(1, "that store is removed", [&] {
    map("mul", a, b, temporary, kN);
    map("scale", temporary, other_temporary, 2, kN);
    map("add", temporary, other_temporary, temporary, kN);
    map("add", temporary, a, out, kN);
    queue.discard(temporary);
    queue.discard(other_temporary);
  });
  EXPECT_FALSE(temporary.has_storage() || other_temporary.has_storage());
}

TEST_F(Fusion, AReleasedBufferIsNeverAllocated) {
  uint64_t before = 0;
  expect(1, "that store is removed", [&] {
    before = device.statistics().allocated_bytes;
    const Buffer<float> scoped = device.alloc<float>(kN);
    map("mul", a, b, scoped, kN);
    map("scale", scoped, out, 2, kN);
  });
  EXPECT_EQ(device.statistics().allocated_bytes, before);
}

TEST_F(Fusion, AStoreStaysWhileAnythingCanSeeIt) {
  const auto pair = [&](const Buffer<float>& between) {
    map("mul", a, b, between, kN);
    map("scale", between, out, 2, kN);
  };
  expect(2, "lets its groups talk", [&] {  // A later reader.
    pair(temporary);
    map("fenced", temporary, u, kN);
    queue.discard(temporary);
  });
  expect(2, "", [&] {  // A view that outlives the buffer.
    pair(temporary);
    const Buffer<float> view = std::exchange(temporary, {}).view(10, 20);
    queue.flush();
    queue.copy(view, u.view(0, 20));
  });
  expect(2, "", [&] {  // A discard of only a part.
    pair(temporary);
    queue.discard(temporary.view(20));
    queue.flush();
    queue.copy(temporary.view(0, 20), u.view(0, 20));
  });
  expect(1, "", [&] {  // A discard that comes before the store.
    map("scale", a, t, 2, kN);
    map("scale", t, u, 2, kN);
    queue.discard(t.view(0, kN));
    map("scale", u, t, 2, kN);
  });
  expect(1, "", [&] {  // A load that cannot be forwarded.
    map("scale", a, t, 2, kN);
    map("thirds", t, temporary, kN);
    map("scale", temporary, out, 2, kN);
    queue.discard(temporary);
  });
}

TEST_F(Fusion, ProducersOfManyShapesLead) {
  expect_after(1, "fused row_sums + scale", [&] { launch("row_sums", {125, 256}, a, t, kN, 4); });
  expect_after(1, "fused transposed + scale",
               [&] { launch("transposed", {{3, 2}, {16, 16}}, a, t, 40, 25); });
  expect_after(1, "fused looped + scale", [&] { launch("looped", {3, 32}, a, t, kN); });
  expect_after(1, "fused pairs + scale", [&] { map("pairs", a, t, kN); });
  expect_after(1, "fused strided + scale", [&] { map("strided", a, t, 1, 0, -1, kN - 1, kN); });
  expect_after(1, "fused leaky + scale", [&] { map("leaky", a, t, kN); });
  expect_after(1, "fused fill + scale", [&] { queue.fill(t, 2.5); });
  expect_after(1, "fused copy + scale", [&] { queue.copy(a, t); });
  expect_after(1, "fused gathered + scale", [&] { map("gathered", a, b, t, kN); });
  expect_after(1, "fused add + scale", [&] { map("add", t, a, t, kN); });
}

TEST_F(Fusion, AConsumerKeepsItsOwnGeometryAndBounds) {
  expect(1, "fused mul + placed", [&] {
    map("mul", a, b, t, kN);
    launch("placed", {7, 50}, t, out, kN);
  });
  expect(1, "fused mul + scale", [&] {
    map("mul", a, b, t.view(3), kN);
    map("scale", t.view(10), out, 2, 900);
  });
}

TEST_F(Fusion, AForwardedValueKeepsItsBits) {
  expect(1, "fused as_bits + scale", [&] {
    map("scale", a, t, -0.0F, kN);
    map("as_bits", t.as<int>(), u.as<int>(), kN);
    map("scale", u, out, 1, kN);
  });
}

TEST_F(Fusion, ALongChainIsCutAtTheLimit) {
  if (backend() == "opencl") GTEST_SKIP() << "OpenCL's limit on parameters may cut it sooner";
  expect(3, "too many members", [&] {
    for (int i = 0; i < 70; ++i) map("add", t, a.view(i), t, kN);
  });
}

TEST_F(Fusion, OnlyAChangeThatTheProofReadIsProvedAgain) {
  const auto step = [&](int position, int from_step) {
    map("strided", a.view(position), t, from_step, position, 1, 0, kN);
    map("scale", t, u, position, kN);
    map("strided", u, out, 1, 0, 1, position, kN);
    queue.flush();
  };
  expect(1, "", [&] { step(0, 1); });
  const DeviceStatistics warm = device.statistics();
  const uint64_t warm_builds = builds();
  expect(50, "", [&] {
    for (int position = 0; position < 50; ++position) step(position, 2);
  });
  EXPECT_EQ(device.statistics().proofs, warm.proofs);
  EXPECT_EQ(builds(), warm_builds);

  const auto with_counts = [&](int first, int rest) {
    map("strided", a, t, 1, 0, 1, 0, first);
    map("scale", t, u, 2, rest);
    map("strided", u, out, 1, 0, 1, 0, rest);
  };
  expect(1, "", [&] { with_counts(kN - 1, kN - 1); });
  EXPECT_EQ(device.statistics().proofs, warm.proofs);
  EXPECT_EQ(builds(), warm_builds);
  // Counts that differ need a proof, and code in which they are two parameters.
  for (const int rest : {kN - 1, kN - 2, 500}) expect(1, "", [&] { with_counts(kN, rest); });
  EXPECT_GT(device.statistics().proofs, warm.proofs);
  EXPECT_EQ(builds(), warm_builds + 1);
}

// A compiler that saw the constant would compute these otherwise than the hardware does.
TEST_F(Fusion, AForwardedConstantStaysOpaque) {
  const Module pair = load(device, R"(
    __global__ void set(float* t) { t[threadIdx.x] = threadIdx.x & 1 ? 0.7f : 41.f; }
    __global__ void put(float* t) { t[threadIdx.x] = 0.3f; }
    __global__ void use(const float* t, const float* a, float* out) {
      int i = threadIdx.x; float x = t[i];
      out[i] = __sinf(x); out[i + 64] = expf(x) + powf(a[i] + 2, x); out[i + 128] = a[i] / x;
      out[i + 192] = sqrtf(x) + 1 / x; out[i + 256] = x * 1e-39f * 0.9f; out[i + 320] = sinf(blockDim.x);
    })");
  for (const char* producer : {"set", "put"}) {
    expect(1, "+ use (epilogue)", [&] {
      queue.launch(pair[producer], {1, 64}, t);
      queue.launch(pair["use"], {1, 64}, t, a, out);
    });
  }
}

TEST_F(Fusion, AChainMayHaveMoreBuffersThanFitThePushConstants) {
  expect(1, "fused add + add", [&] {
    for (int i = 0; i < 12; ++i) map("add", t, a.view(i), t, kN);
  });
}

TEST_F(Fusion, TheBackEndSwitchRestrictsAndIsUndone) {
  const auto producer = [&] { map("mul", a, b, t, kN); };
  set_fusion_enabled(backend(), false);
  EXPECT_FALSE(device.fusion_available());
  expect_after(2, "the program switched fusion off", producer);
  set_fusion_enabled(backend(), true);
  EXPECT_TRUE(device.fusion_available());
  expect_after(1, "fused mul + scale", producer);
}

TEST_F(Fusion, AStoreStaysIfAFloatDecidesWhetherItIsOverwritten) {
  constexpr int kLarge = 1 << 18;
  const Kernel mask = cuda(R"(__global__ void k(float* x, float below, float value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < below) x[i] = value;
  })");
  const Buffer<float> x = device.alloc<float>(kLarge);
  out = device.alloc<float>(kN);
  const Batch batch = queue.batch();
  for (const float below : {200.0F, 200.0F, 10.0F}) {
    queue.launch(mask, cover(kLarge), x, 200, below + 1);
    queue.fill(out, 0);
    launch("fenced", {1, 1}, out, out, 1);
    queue.launch(mask, cover(kLarge), x, below, -1);
    queue.finish();
  }
  EXPECT_THAT(queue.read(x.view(9, 2)), ElementsAre(-1, 11));
  EXPECT_EQ(queue.statistics().issued, 9U);
}

}  // namespace
}  // namespace sarek::test
