// Fusion in submissions: which plan a submit takes, and what that costs in proofs and code.
#include "tests/support/decoder.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Replay : public Fusion {
 protected:
  Replay() {
    unsigned seed = 0;
    for (Buffer<float>* buffer : {&a, &b, &t, &out})
      *buffer = device.upload(random_values(size_t{2} * kN, -1.0F, 1.0F, ++seed));
    temporary = device.alloc<float>(kN);
  }

  std::vector<float> contents() {
    std::vector<float> all;
    for (const Buffer<float>* buffer : {&a, &b, &t, &out})
      std::ranges::copy(queue.read(*buffer), std::back_inserter(all));
    return all;
  }

  // `submit` must issue `launches`, and leave the bytes that `unfused` does from the same start.
  void expect_like(uint64_t launches, const std::function<void()>& submit,
                   const std::function<void()>& unfused) {
    const std::vector<float> start = contents();
    queue = Queue(device, {.window = 0});
    unfused();
    const std::vector<float> expected = contents();
    std::span<const float> rest = start;
    for (const Buffer<float>* buffer : {&a, &b, &t, &out}) {
      queue.upload(*buffer, rest.first(buffer->size()));
      rest = rest.subspan(buffer->size());
    }
    queue = Queue(device);
    submit();
    EXPECT_TRUE(same_bytes(contents(), expected));
    EXPECT_EQ(queue.statistics().issued, launches) << decisions;
  }

  // t = a * b; out = 3 * t.
  void pair(const Buffer<float>& product, const Buffer<float>& input, const Buffer<float>& result,
            int produced = kN) {
    map("mul", a, b, product, produced);
    map("scale", input, result, 3, kN);
  }

  SubmissionBuilder builder{device};
};

// The consumer reads the even elements, and overwrites the input. That is legal while all that the
// producer touches lies in one group.
TEST_F(Replay, AChangedSizeTurnsAFusionIllegalAndBack) {
  const auto program = [&](int groups, int n) {
    launch("positives", {groups, 64}, a, t, n);
    launch("strided", {1, 64}, t, a, 2, 0, 1, 0, 64);
  };
  const Block producer = builder.capture(queue, [&] { program(16, 64); })[0];
  const RunGuard run(builder.finish());
  const uint64_t otherwise = has_last_group_rule() ? 1 : 2;
  uint64_t proofs = 0;
  for (const int round : {0, 1}) {
    for (const int n : {64, 65, kN, 50, 64}) {
      run.set(producer, "n", n);
      expect_like(n > 64 ? otherwise : 1, [&] { queue.submit(run); }, [&] { program(16, n); });
    }
    if (round == 0) proofs = device.statistics().proofs;
  }
  EXPECT_EQ(device.statistics().proofs, proofs);
  EXPECT_THAT(decisions, AllOf(HasSubstr("fused positives + strided (group)"),
                               HasSubstr(otherwise == 1 ? "(last-group)" : "flow dependence")));

  run.set(producer, "n", kN);
  for (const int groups : {1, 16}) {
    run.set_groups(producer, groups);
    expect_like(
        groups == 1 ? 1 : otherwise, [&] { queue.submit(run); }, [&] { program(groups, kN); });
  }
}

TEST_F(Replay, AChangedOffsetTurnsAFusionIllegalAndBack) {
  const std::vector<Block> blocks = builder.capture(queue, [&] { pair(t, t, a); });
  const RunGuard run(builder.finish());
  for (const std::array<size_t, 2> at :
       {std::array<size_t, 2>{0, 0}, {0, 1}, {7, 7}, {8, 7}, {0, 0}}) {
    run.set_offset(blocks[0], "out", at[0]);
    run.set_offset(blocks[1], "x", at[1]);
    expect_like(
        at[0] == at[1] ? 1 : 2, [&] { queue.submit(run); },
        [&] { pair(t.view(at[0]), t.view(at[1]), a); });
  }
}

TEST_F(Replay, AChangedBindingTurnsAFusionIllegalAndBack) {
  const Slot<float> result = builder.slot(out);
  builder.capture(queue, [&] { pair(t, t, out); });
  const RunGuard run(builder.finish());
  // The consumer would overwrite what other threads of the producer still read.
  const std::pair<Buffer<float>, uint64_t> cases[] = {
      {out, 1}, {a.view(1), 2}, {a, 1}, {a.view(kN), 1}, {b.view(kN - 1), 2}, {out, 1}};
  for (const auto& each : cases) {
    expect_like(
        each.second, [&] { queue.submit(run, {{result, each.first}}); },
        [&] { pair(t, t, each.first); });
  }
}

TEST_F(Replay, AnIntermediateCanBeReadAfterwardsUnlessItIsTemporary) {
  builder.temporary(temporary);
  builder.capture(queue, [&] {
    pair(temporary, temporary, t);
    map("scale", t, out, 2, kN);
  });
  const RunGuard run(builder.finish());
  const uint64_t before = device.statistics().allocated_bytes;
  expect_like(
      2, [&] { queue.submit(run), queue.submit(run); },
      [&] {
        pair(t, t, t);
        map("scale", t, out, 2, kN);
      });
  EXPECT_EQ(device.statistics().allocated_bytes, before);
}

TEST_F(Replay, AStoreThatALaterLaunchRepeatsComesBackWhenThatOneShrinks) {
  const auto program = [&](int groups, int n) {
    pair(temporary, temporary, t);
    map("fenced", out, b, 10);
    launch("mul", {groups, 64}, a, a, temporary, n);
    map("fenced", temporary, out, kN);
  };
  builder.temporary(temporary);
  const Block repeat = builder.capture(queue, [&] { program(16, kN); })[3];
  const Submission submission = builder.finish();
  for (const auto& change : {std::pair(16, 500), {8, kN}, {0, kN}}) {
    const RunGuard run(submission);
    run.set(repeat, "n", kN);
    run.set_groups(repeat, 16);
    hear_decisions_afresh();
    expect_like(4, [&] { queue.submit(run); }, [&] { program(16, kN); });
    EXPECT_THAT(decisions, HasSubstr("that store is removed"));
    run.set(repeat, "n", change.second);
    run.set_groups(repeat, change.first);
    expect_like(
        change.first == 0 ? 3 : 4, [&] { queue.submit(run); },
        [&] { program(change.first, change.second); });
  }
}

TEST_F(Replay, AStoreComesBackWhenABindingGivesItAReader) {
  const Slot<float> input = builder.slot(b);
  const auto program = [&](const Buffer<float>& later) {
    map("scale", a, temporary, 2, kN);
    map("scale", temporary, t, 3, kN);
    map("fenced", later, out, kN);
    queue.discard(temporary);
  };
  builder.capture(queue, [&] { program(b); });
  const RunGuard run(builder.finish());
  queue.submit(run);
  EXPECT_FALSE(temporary.has_storage());
  queue.submit(run, {{input, temporary}});
  const std::vector<float> replayed = contents();
  queue = Queue(device, {.window = 0});
  program(temporary);
  EXPECT_TRUE(same_bytes(replayed, contents()));
}

TEST_F(Replay, APlanForAnEmptyBindingKeepsTheStoresThatALargerOneNeeds) {
  if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end has no external steps";
  // Its index is data, so no proof depends on the size of its output.
  const Kernel scatter = cuda(R"(__global__ void k(const float* x, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i + (int)(x[i] / 100)] = x[i];
  })");
  const Slot<float> slot = builder.slot(temporary);
  const auto program = [&] {
    map("scale", a, t, 2, kN);
    queue.launch(scatter, cover(kN, 64), t, temporary, kN);
    queue.external({}, [](const ExternalStep&) {});
    map("gathered", temporary, a, out, kN);
    queue.discard(temporary);
  };
  builder.capture(queue, program);
  const RunGuard run(builder.finish());
  queue.prepare(run, {{slot, temporary.view(0, 0)}});
  queue.submit(run);
  const std::vector<float> replayed = contents();
  EXPECT_EQ(queue.statistics().issued, 2U) << decisions;
  queue = Queue(device, {.window = 0});
  program();
  EXPECT_TRUE(same_bytes(replayed, contents()));
}

TEST_F(Replay, AStoreComesBackOnceAHandleIsOut) {
  if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end shares no handles";
  builder.capture(queue, [&] {
    queue.fill(temporary, 4);
    map("scale", temporary, out, 2, kN);
    queue.discard(temporary);
  });
  const RunGuard run(builder.finish());
  queue.submit(run);
  EXPECT_FALSE(temporary.has_storage());
  queue.native_memory(temporary);
  queue.submit(run);
  EXPECT_THAT(queue.read(temporary), Each(4));
  EXPECT_EQ(queue.statistics().issued, 2U);
}

TEST_F(Replay, ASwitchCountsAtTheNextSubmit) {
  builder.capture(queue, [&] { pair(t, t, out); });
  const RunGuard run(builder.finish());
  for (const bool enabled : {true, false, true}) {
    set_fusion_enabled(backend(), enabled);
    expect_like(enabled ? 1 : 2, [&] { queue.submit(run); }, [&] { pair(t, t, out); });
  }
}

TEST_F(Replay, PrepareRunsNothingAndLeavesNothingToCompile) {
  const Block consumer = builder.capture(queue, [&] { pair(temporary, temporary, a); })[1];
  const RunGuard run(builder.finish());
  const std::vector<float> before = contents();
  queue.prepare(run);
  EXPECT_TRUE(same_bytes(contents(), before));
  const DeviceStatistics prepared = device.statistics();
  const uint64_t prepared_builds = builds();
  queue.submit(run);
  EXPECT_EQ(device.statistics().proofs, prepared.proofs);
  run.set_offset(consumer, "out", 1);
  queue.submit(run);
  EXPECT_EQ(queue.statistics().issued, 3U);
  EXPECT_EQ(builds(), prepared_builds);
  EXPECT_EQ(device.statistics().allocated_bytes, prepared.allocated_bytes);
}

// Warm-up takes the scores through one group and several, full and not.
TEST_F(Replay, AThousandNewPositionsNeedNoProofAndNoCode) {
  constexpr int kWarmUp = 2 * Decoder::kGroupSize + 2;
  const int end = kWarmUp + (is_described_as("Oclgrind") ? 20 : 1000);
  const Module kernels = Decoder::load_kernels(device);
  const auto decode = [&](const Decoder& decoder, const std::function<void(int)>& step) {
    const uint64_t before = queue.statistics().issued;
    for (int position = 0; position < kWarmUp; ++position) step(position);
    const uint64_t proofs = device.statistics().proofs;
    const uint64_t warm_builds = builds();
    for (int position = kWarmUp; position < end; ++position) step(position);
    EXPECT_EQ(device.statistics().proofs, proofs);
    EXPECT_EQ(builds(), warm_builds);
    return std::pair(queue.statistics().issued - before, queue.read(decoder.cache));
  };

  const Decoder replayed(device, kernels);
  const Submission submission = replayed.record(device);
  const RunGuard run(submission);
  const auto by_replay = decode(replayed, [&](int position) {
    Decoder::move_to(run, submission.blocks(), position);
    queue.submit(run);
  });
  // While the scores fit one group, a step takes one launch, or two on some drivers.
  const double launches = has_last_group_rule() ? 2 : 3;
  EXPECT_NEAR(by_replay.first, launches * end - (launches - 1.5) * Decoder::kGroupSize,
              0.5 * Decoder::kGroupSize + 4);

  for (const size_t window : {size_t{256}, size_t{0}}) {
    queue = Queue(device, {.window = window});
    const Decoder queued(device, Decoder::load_kernels(device));  // With no verdicts yet.
    const auto [issued, cache] = decode(queued, [&](int position) {
      const Batch batch = queue.batch();
      queued.step(queue, position);
      queue.flush();
    });
    EXPECT_EQ(issued, window != 0 ? by_replay.first : uint64_t{Decoder::kLaunches} * end);
    EXPECT_TRUE(same_bytes(cache, by_replay.second));
  }
}

}  // namespace
}  // namespace sarek::test
