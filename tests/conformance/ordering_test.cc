// The order of work among queues, threads and the host, and how much of a window a call issues.
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Ordering : public Fusion {
 protected:
  void SetUp() override {
    Fusion::SetUp();
    a = device.upload(std::vector<float>(kN, 1));
    t = device.alloc<float>(kN);
    out = device.alloc<float>(kN);
  }

  void scale(Queue& on, const Buffer<float>& from, const Buffer<float>& to, float by) {
    on.launch(module.value()["scale"], cover(kN, 64), from, to, by, kN);
  }

  Queue other{device};
};

TEST_F(Ordering, ThreadsWithAQueueEachLoseNoUpdate) {
  const Kernel add = module.value()["add"];
  constexpr int kUpdates = 300;
  const auto work = [&](size_t window) {
    Queue own(device, {.window = window});
    for (int i = 0; i < kUpdates; ++i) own.launch(add, cover(kN, 64), a, out, out, kN);
    own.finish();
  };
  {
    const std::array threads = {std::jthread(work, 0), std::jthread(work, 0),
                                std::jthread(work, 2)};
  }
  EXPECT_THAT(queue.read(out), Each(3 * kUpdates));
}

TEST_F(Ordering, AReadIssuesOnlyWhatItDependsOn) {
  const Buffer<float> unrelated = device.alloc<float>(kN);
  const Batch batch = queue.batch();
  scale(queue, a, t, 2);
  scale(queue, a, unrelated, 7);
  EXPECT_THAT(queue.read(unrelated), Each(7));
  EXPECT_EQ(queue.statistics().issued, 1U);
  scale(queue, t, out, 3);
  queue.discard(t);
  EXPECT_THAT(queue.read(out), Each(6));
  EXPECT_EQ(queue.statistics().issued, 2U);
  EXPECT_FALSE(t.has_storage());
}

TEST_F(Ordering, InterleavedChainsEachFuse) {
  if (backend() == "opencl") GTEST_SKIP() << "OpenCL's limit on parameters cuts groups sooner";
  constexpr int kChains = 40;  // More than one group has room for.
  constexpr int kWords = 64;
  std::vector<Buffer<float>> between;
  expect(3, "(epilogue)", [&] {
    between.clear();
    for (int chain = 0; chain < kChains; ++chain) {
      between.push_back(device.alloc<float>(kWords));
      launch("scale", {1, kWords}, a.view(chain), between.back(), 2, kWords);
    }
    for (size_t chain = 0; chain < kChains; ++chain)
      launch("scale", {1, kWords}, between[chain], out.view(chain * kWords, kWords), 3, kWords);
    for (const Buffer<float>& each : between) queue.discard(each);
  });
  EXPECT_EQ(std::ranges::count_if(between, &Buffer<float>::has_storage), 0);
}

TEST_F(Ordering, ViewsThatReachTheEndOfAnArenaConflictOnlyWhereTheyAreUsed) {
  const Batch batch = queue.batch();
  const Buffer<float> arena = device.alloc<float>(size_t{2} * kN);
  scale(queue, a, arena, 2);
  scale(queue, a, arena.view(kN), 3);
  EXPECT_THAT(queue.read(arena.view(kN + 1)), Each(3));
  scale(queue, arena, out, 5);
  EXPECT_THAT(queue.read(out), Each(10));
  EXPECT_EQ(queue.statistics().issued, 2U);
}

TEST_F(Ordering, ATransferDoesNotOvertakeALaunchOnItsHostSide) {
  if (!is_host()) GTEST_SKIP() << "The test adopts the host's memory.";
  std::vector<float> host(kN, 1);
  const Buffer<float> adopted = device.adopt<float>(host.data(), kN);
  const Batch batch = queue.batch();
  scale(queue, adopted, adopted, 2);
  queue.upload(t, host);
  EXPECT_THAT(queue.read(t), Each(2));
  scale(queue, adopted, adopted, 2);
  queue.read(a, host);
  queue.finish();
  EXPECT_THAT(host, Each(1));
}

TEST_F(Ordering, WorkWaitsForAHostEvent) {
  const HostEvent gate(device);
  std::vector<float> host(kN);
  scale(queue, a, t, 2);
  queue.wait(gate.event());
  scale(queue, t, out, 3);
  const Event read = queue.read_async(out, host);
  scale(other, out, out, 5);
  queue.flush();
  other.flush();
  EXPECT_FALSE(gate.event().done());
  EXPECT_FALSE(read.done());
  EXPECT_EQ(queue.statistics().issued, 1U);
  EXPECT_EQ(other.statistics().issued, 0U);
  const std::jthread opener([&] { gate.complete(); });
  read.wait();
  EXPECT_THAT(host, Each(6));
  EXPECT_THAT(other.read(out), Each(30));
  EXPECT_TRUE(gate.event().done());
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { gate.complete(); }),
              HasSubstr("already"));
}

TEST_F(Ordering, AHostEventThatFailsOrIsDroppedIsAnError) {
  const HostEvent gate(device);
  queue.wait(gate.event());
  gate.fail("no input");
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("no input"));
  queue.wait(HostEvent(device).event());
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("dropped"));
  scale(queue, a, out, 2);
  EXPECT_THAT(queue.read(out), Each(2));
}

TEST_F(Ordering, AQueueWaitsForAnEventOfAnyQueueOrDevice) {
  Queue foreign(Device::open("interpreter"));
  for (Queue* first : {&other, &foreign}) {
    const HostEvent gate(device);
    std::vector<int> order;
    first->wait(gate.event());
    first->call([&] { order.push_back(1); });
    queue.wait(first->record());
    queue.call([&] { order.push_back(2); });
    EXPECT_FALSE(queue.record().done());
    gate.complete();
    queue.finish();
    EXPECT_THAT(order, ElementsAre(1, 2));
  }
}

TEST_F(Ordering, AHostCallLiesBetweenItsNeighbours) {
  std::vector<float> host(kN);
  scale(queue, a, t, 2);
  queue.read_async(t, host);
  queue.call([&, caller = std::this_thread::get_id()] {
    EXPECT_NE(std::this_thread::get_id(), caller);
    for (float& value : host) value += 1;
  });
  queue.upload_async(t, host);
  scale(queue, t, out, 5);
  EXPECT_THAT(queue.read(out), Each(15));
  queue.call([] { throw std::runtime_error("no luck"); });
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { queue.finish(); }), HasSubstr("no luck"));
  queue.call([&] { queue.finish(); });
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { queue.finish(); }),
              HasSubstr("would wait for itself"));
}

TEST_F(Ordering, AnEventDoesNotEndAFusion) {
  const Batch batch = queue.batch();
  for (const uint64_t round : {1, 2}) {
    scale(queue, a, t, 2);
    const Event between = queue.record();
    scale(queue, t, out, round);
    other.wait(between);
    round == 1 ? between.wait() : other.finish();
    EXPECT_THAT(queue.read(out), Each(2 * round));
    EXPECT_EQ(queue.statistics().issued, round);
  }
}

TEST_F(Ordering, AnErrorReachesAnotherDevicesQueueAndStaysWithItsOwn) {
  Queue foreign(Device::open("interpreter"));
  queue.launch(cuda("__global__ void k(float* x) { assert(x[0] == 7); }"), {1, 1}, a);
  foreign.wait(queue.record());
  for (Queue* each : {&foreign, &queue})
    EXPECT_THAT(error_of(ErrorCode::kFault, [&] { each->finish(); }), HasSubstr("x[0] == 7"));
}

TEST_F(Ordering, ACallbackOnTheQueuesOwnThreadMayWaitBehindAHostCall) {
  std::promise<void> ended;
  bool was_called = false;
  device.on_decision([&](const Decision&) {
    queue.finish();
    ended.set_value();
  });
  const Batch batch = queue.batch();
  scale(queue, a, t, 2);
  scale(queue, t, out, 3);
  queue.call([&] { was_called = true; });
  ended.get_future().wait();
  EXPECT_TRUE(was_called);
  queue = Queue(device);
}

TEST_F(Ordering, AHostCallMayDestroyItsQueue) {
  for (const bool resets : {false, true}) {
    const HostEvent gate(device);
    auto owned = std::make_shared<Queue>(device);
    owned->wait(gate.event());
    owned->call([owned, resets]() mutable {
      if (resets) owned = nullptr;
    });
    scale(*owned, a, a, 2);
    owned = nullptr;
    gate.complete();
    EXPECT_THAT(queue.read(a), Each(resets ? 4 : 2));
  }
}

TEST_F(Ordering, AReleaseCallbackMayCompleteWhatItsThreadWaitsFor) {
  if (!is_host()) GTEST_SKIP() << "The test adopts the host's memory.";
  std::vector<float> host(kN, 1);
  const HostEvent released(device);
  const Batch batch = queue.batch();
  scale(queue, device.adopt<float>(host.data(), kN, [&] { released.complete(); }), t, 2);
  queue.wait(released.event());
  scale(queue, t, out, 3);
  EXPECT_THAT(queue.read(out), Each(6));
}

TEST_F(Ordering, ADecisionCallbackMayUseTheQueueAndTakeALock) {
  std::mutex lock;
  std::promise<void> called;
  std::once_flag once;
  device.on_decision([&](const Decision&) {
    std::call_once(once, [&] {
      called.set_value();
      const std::scoped_lock held(lock);
      EXPECT_THAT(queue.read(out), Each(30));
    });
  });
  std::unique_lock held(lock);
  std::jthread issuer([&] {
    const Batch batch = queue.batch();
    scale(queue, a, t, 2);
    scale(queue, t, out, 3);
    queue.flush();
  });
  called.get_future().wait();
  scale(queue, out, out, 5);
  queue.finish();
  held.unlock();
  issuer.join();
  device.on_decision(nullptr);
}

TEST_F(Ordering, AKernelOrASubmissionCanBeKeptFromFusing) {
  SubmissionBuilder builder(device);
  builder.capture(queue, [&] {
    scale(queue, a, t, 2);
    scale(queue, t, out, 3);
  });
  builder.keep_unfused();
  queue.submit(RunGuard(builder.finish()));
  EXPECT_THAT(queue.read(out), Each(6));
  EXPECT_EQ(queue.statistics().issued, 2U);

  const auto program = [&] {
    map("scale", a, t, 2, kN);
    map("scale", t, u, 2, kN);
    map("mul", u, b, out, kN);
  };
  expect(1, "fused scale + mul", program);
  module.value()["mul"].keep_unfused();
  expect(2, "keeps 'mul' from fusing", program);
}

TEST_F(Ordering, BlocksShareANamedParameter) {
  SubmissionBuilder builder(device);
  const std::vector<Block> blocks = builder.capture(queue, [&] {
    scale(queue, a, t, 2);
    scale(queue, t, t, 2);
    scale(queue, t, out, 2);
  });
  builder.share("n");
  builder.share("outer", blocks[0], "by");
  builder.share("outer", blocks[2], "by");
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { builder.share("x"); }),
              HasSubstr("no block has a number of that name"));
  const RunGuard run(builder.finish());
  run.set("n", 2);
  run.set("outer", 3);
  error_of(ErrorCode::kInvalidArgument, [&] { run.set("by", 1); });
  error_of(ErrorCode::kInvalidArgument, [&] { run.set("n", 0.5); });
  queue.submit(run);
  EXPECT_THAT(queue.read(out.view(0, 3)), ElementsAre(18, 18, 0));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

}  // namespace
}  // namespace sarek::test
