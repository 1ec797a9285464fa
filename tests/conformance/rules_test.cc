// The rules but the epilogue's and the boundary's, once each on every back end.
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

TEST_F(Fusion, ThreadsKeepConditionalAndRepeatedStoresAndEarlyReturns) {
  expect(1, "fused positives + twice (thread)", [&] {
    launch("positives", cover(300, 64), a, t, 300);
    map("twice", t, t, kN);
    launch("placed", {21, 50}, t, out, kN);
  });
}

TEST_F(Fusion, APartitionShiftsReversesAndReshapes) {
  expect(1, "once their threads are placed by an affine partition", [&] {
    map("positives", a, t, kN);
    map("strided", t, out, 1, 30, 1, 0, kN);
  });
  expect(1, "fused positives + strided (thread)", [&] {
    map("positives", a, t, 500);
    map("strided", t, out, -1, kN - 1, 1, 0, kN);
  });
  expect(1, "fused positives + transposed (thread)", [&] {
    map("positives", a, t, kN);
    launch("transposed", {{3, 2}, {16, 16}}, t, out, 40, 25);
  });
}

TEST_F(Fusion, GridStrideLoopsMergeWhateverTheirGeometry) {
  expect(1, "fused looped + looped", [&] {
    launch("looped", {3, 32}, a, temporary, kN);
    launch("looped", {5, 20}, temporary, out, kN);
    queue.discard(temporary);
  });
  EXPECT_FALSE(temporary.has_storage());
}

TEST_F(Fusion, AMapJoinsTheReductionThatFollowsIt) {
  expect(1, "fused scale + row_sums (thread)", [&] {
    launch("scale", {4, 256}, a, t, 2, 1024);
    launch("row_sums", {4, 256}, t, out, 32, 32);
  });
}

TEST_F(Fusion, ABarrierGoesWhereADependenceStaysInItsGroup) {
  expect(1, "fused add + swapped (group)", [&] {
    map("add", a, t, t, kN);
    map("swapped", t, out, kN);
    map("swapped", out, t, kN);
  });
}

TEST_F(Fusion, IndependentLaunchesKeepTheirOwnGeometry) {
  expect(1, "fused placed + transposed (horizontal)", [&] {
    launch("placed", {7, 50}, a, t, kN);
    launch("transposed", {{3, 2}, {16, 16}}, a, u, 40, 25);
    launch("placed", {{11, 1}, 96}, b, out, kN);
  });
}

TEST_F(Fusion, IndependentLaunchesMayHaveBarriersAndUnequalGroups) {
  const bool is_pocl = is_described_as("Portable Computing Language");
  expect(is_pocl ? 2 : 1, is_pocl ? "which this driver runs slowly" : "(horizontal)", [&] {
    launch("mirrored", {10, 100}, a, t, kN);
    launch("row_sums", {13, 256}, a, u, 100, 9);
  });
}

TEST_F(Fusion, LaunchesOfOneKernelShareABodyAndATableOfArguments) {
  expect(1, "fused row_sums + row_sums (horizontal)", [&] {
    for (int i = 0; i < 5; ++i)
      launch("row_sums", {i + 1, 256}, a.view(i), out.view(size_t{50} * i, 50), 8 * i + 3, 20 + i);
  });
}

TEST_F(Fusion, ACheapProducerIsRecomputedInAStencil) {
  expect(1, "fused mul + smoothed (prologue)", [&] {
    map("mul", a, b, temporary, kN);
    map("smoothed", temporary, out, kN);
    queue.discard(temporary);
  });
  EXPECT_FALSE(temporary.has_storage());
}

TEST_F(Fusion, TheLastGroupToFinishRunsALaunchOfOneGroup) {
  const bool fuses = has_last_group_rule();
  expect(fuses ? 2 : 4, fuses ? "fused row_sums + row_sums (last-group)" : "flow dependence", [&] {
    for (const int rows : {104, 160}) {
      launch("row_sums", {rows / 8, 256}, a, t, rows, 9);
      launch("row_sums", {1, 256}, t, out.view(rows), 1, rows);
      queue.flush();
    }
  });
}

TEST_F(Fusion, ALaunchMovesPastThoseThatItDoesNotDependOn) {
  expect(2, "fused positives + scale", [&] {
    map("positives", a, t, kN);
    map("gathered", t, b, u, kN);
    map("scale", t, out, 2, kN);
  });
}

}  // namespace
}  // namespace sarek::test
