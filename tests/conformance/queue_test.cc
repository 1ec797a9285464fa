#include <future>
#include <thread>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kQueueKernels = R"(
  __global__ void bump(int* x, int by) { x[threadIdx.x] += by; }
  // Its fence keeps it from fusing.
  __global__ void reverse(const int* x, int* out) { out[threadIdx.x] = x[3 - threadIdx.x]; __threadfence(); }
  __global__ void scalars(float* out, const float* maybe, signed char a, unsigned long b, float c, bool d) {
    out[0] = a; out[1] = b; out[2] = c; out[3] = d; out[4] = maybe ? *maybe : -1;
  }
  __global__ void dynamic(int* x) { extern __shared__ int s[]; s[0] = *x; *x = s[0]; })";

constexpr std::chrono::hours kNever{1};

class Queues : public DeviceTest {
 protected:
  void SetUp() override { queue = Queue(device, {.max_delay = kNever}); }

  Buffer<int> counting() const { return device.upload(std::array{1, 2, 3, 4}); }
  uint64_t issued() const { return queue.statistics().issued; }

  Module module = load(device, kQueueKernels);
  Kernel bump = module["bump"];
  Kernel reverse = module["reverse"];
  Buffer<int> x = counting();
  Buffer<int> y = device.alloc<int>(4);
  const Geometry four{1, 4};
};

TEST_F(Queues, AReadIssuesOnlyWhatItDependsOn) {
  queue.launch(bump, four, x, 10);
  queue.launch(reverse, four, x, y);
  EXPECT_EQ(issued(), 0U);
  EXPECT_THAT(queue.read(x), ElementsAre(11, 12, 13, 14));
  EXPECT_EQ(issued(), 1U);
  EXPECT_THAT(queue.read(y.view(1, 2)), ElementsAre(13, 12));
}

TEST_F(Queues, AnUploadWaitsForEarlierReadersAndWriters) {
  queue.launch(reverse, four, x, y);
  queue.upload(x, std::array{5, 6, 7, 8});
  queue.launch(bump, four, x, 1);
  queue.upload(x.view(3), std::array{0});
  EXPECT_THAT(queue.read(y), ElementsAre(4, 3, 2, 1));
  EXPECT_THAT(queue.read(x), ElementsAre(6, 7, 8, 0));
}

TEST_F(Queues, FillsAndCopiesWorkOnViewsOfAnyElement) {
  struct Triple {
    uint8_t bytes[3];
  };
  const Buffer<uint8_t> bytes = device.alloc<uint8_t>(9);
  queue.fill(bytes.view(1, 2), 7);
  queue.copy(bytes.as<Triple>().view(0, 1), bytes.as<Triple>().view(2));
  queue.fill(x.as<double>().view(1), 0);
  queue.fill(x.view(4), 1);
  EXPECT_THAT(queue.read(bytes), ElementsAre(0, 7, 7, 0, 0, 0, 0, 7, 7));
  EXPECT_THAT(queue.read(x), ElementsAre(1, 2, 0, 0));
  EXPECT_EQ(queue.statistics().submitted, 3U);
}

TEST_F(Queues, AFullWindowIssuesItsOldestGroup) {
  queue = Queue(device, {.window = 3, .max_delay = kNever});
  queue.launch(bump, four, x, 1);
  queue.launch(bump, four, x, 1);
  queue.launch(reverse, four, x, y);
  EXPECT_EQ(issued(), 0U);
  queue.launch(reverse, four, y, x);
  EXPECT_EQ(issued(), 1U);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
  EXPECT_EQ(issued(), 3U);
}

TEST_F(Queues, TimeIssuesAHalfFullWindowButNotWithinABatch) {
  queue = Queue(device, {.max_delay = std::chrono::microseconds(10)});
  const auto await_issue = [&](uint64_t count) {
    while (issued() < count) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  };
  queue.launch(bump, four, x, 1);
  await_issue(1);
  {
    std::optional<Batch> batch = queue.batch();
    *batch = queue.batch();
    const Batch moved = std::move(*batch);
    batch.reset();
    queue.launch(bump, four, x, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    EXPECT_EQ(issued(), 1U);
  }
  await_issue(2);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
}

TEST_F(Queues, LaunchesGoOnWhileTheBackgroundFusesAndTimesThem) {
  const Device own = Device::open({}, {.compilation = Compilation::kBackground});
  const Kernel kernel = load(own, kQueueKernels)["bump"];
  const auto work = [&] {
    constexpr int kPasses = 24;
    Queue mine(own);
    const Buffer<int> data = own.alloc<int>(4);
    for (int pass = 0; pass < kPasses; ++pass) {
      const Batch batch = mine.batch();
      for (int by = 1; by <= 4; ++by) mine.launch(kernel, four, data, by);
      mine.finish();
      if (pass % 3 == 2) own.wait_for_background();
    }
    EXPECT_THAT(mine.read(data), Each(10 * kPasses));
    const QueueStatistics counts = mine.statistics();
    // After a lost trial, fewer than all four are fused.
    EXPECT_GE(counts.issued, counts.submitted - 3 * counts.fused);
    EXPECT_LE(counts.issued, counts.submitted - counts.fused);
    return counts.fused;
  };
  std::future<uint64_t> other = is_described_as("Oclgrind")
                                    ? std::async(std::launch::deferred, work)
                                    : std::async(std::launch::async, work);
  const uint64_t fused = work();
  EXPECT_GT(fused + other.get(), 0U);
}

TEST_F(Queues, AnEventIssuesTheWorkBeforeIt) {
  queue.launch(reverse, four, x, y);
  const Event first = queue.record();
  queue.launch(reverse, four, y, x);
  const Event second = queue.record();
  while (!first.done()) std::this_thread::yield();
  EXPECT_EQ(issued(), 1U);
  second.wait();
  EXPECT_EQ(issued(), 2U);
}

TEST_F(Queues, PendingLaunchesKeepWhatTheyUseAlive) {
  std::optional<Event> event;
  {
    Queue scoped(device, {.max_delay = kNever});
    scoped.launch(load(device, kQueueKernels)["reverse"], four, counting(), y);
    event = scoped.record();
  }
  EXPECT_TRUE(event->done());
  EXPECT_THAT(queue.read(y), ElementsAre(4, 3, 2, 1));
}

TEST_F(Queues, StorageComesWithTheFirstRealUseAndHoldsZeros) {
  queue.launch(bump, {0, 4}, y, 1);
  queue.launch(bump, {1, 0}, y, 1);
  queue.discard(y);
  queue.finish();
  EXPECT_FALSE(y.has_storage());
  EXPECT_EQ(queue.statistics().submitted, 0U);
  const Buffer<int> fresh = device.alloc<int>(4);
  queue.launch(bump, four, fresh, 1);
  EXPECT_THAT(queue.read(fresh), Each(1));
  EXPECT_TRUE(fresh.has_storage());
}

TEST_F(Queues, ConflictingUsesOfTwoQueuesAreOrdered) {
  Queue other(device, {.max_delay = kNever});
  queue.launch(bump, four, x, 10);
  other.launch(reverse, four, x, y);
  queue.launch(bump, four, x, 100);
  queue.discard(x);
  EXPECT_THAT(queue.read(y), ElementsAre(14, 13, 12, 11));
}

TEST_F(Queues, ThreadsShareQueuesModulesAndInputs) {
  Queue shared(device, {.window = 8, .max_delay = std::chrono::microseconds(20)});
  const auto work = [&] {
    Queue own(device, {.window = 5});
    const Buffer<int> sum = device.alloc<int>(4);
    const Buffer<int> reversed = device.alloc<int>(4);
    for (int i = 0; i < 300; ++i) {
      (i % 7 < 3 ? shared : own).launch(bump, four, sum, 1);
      own.launch(reverse, four, x, reversed);
    }
    return shared.read(sum)[0] + own.read(reversed)[0];
  };
  std::vector<std::future<int>> results(4);
  for (std::future<int>& result : results) result = std::async(std::launch::async, work);
  for (std::future<int>& result : results) EXPECT_EQ(result.get(), 304);
}

TEST_F(Queues, ACallbackMayUseTheQueueAndMayThrow) {
  uint64_t seen = 0;
  device.on_decision([&](const Decision&) {
    seen = issued();
    throw std::runtime_error("oops");
  });
  queue.launch(bump, four, x, 1);
  queue.launch(bump, four, x, 1);
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { queue.finish(); }),
              HasSubstr("the decision callback threw: oops"));
  EXPECT_EQ(seen, 1U);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
}

TEST_F(Queues, NumbersConvertAndNullIsAPointer) {
  const Buffer<float> out = device.alloc<float>(5);
  queue.launch(module["scalars"], {1, 1}, out, nullptr, -128, uint64_t{1} << 63, 3, true);
  EXPECT_THAT(queue.read(out), ElementsAre(-128, 0x1p63, 3, 1, -1));
}

TEST_F(Queues, AWrongLaunchIsRefusedInTheCallAndChangesNothing) {
  const auto refusal = [&](const Kernel& kernel, const Geometry& geometry,
                           const auto&... arguments) {
    return error_of(ErrorCode::kInvalidArgument,
                    [&] { queue.launch(kernel, geometry, arguments...); });
  };
  const Device other = Device::open();
  const Buffer<float> out = device.alloc<float>(5);
  queue.launch(bump, four, x, 1);
  EXPECT_EQ(refusal(bump, four, x),
            "cannot launch 'bump': it takes 2 arguments (x, by), but got 1");
  EXPECT_EQ(refusal(bump, four, 1, 1),
            "cannot launch 'bump': argument 1 ('x'): it takes a buffer, not a number");
  EXPECT_THAT(refusal(bump, four, x, x),
              HasSubstr("argument 2 ('by'): it takes a number (i32), not a buffer"));
  EXPECT_THAT(refusal(bump, four, x, 1.5), HasSubstr("takes an integer (i32), not the float 1.5"));
  EXPECT_THAT(refusal(bump, four, x, 1U << 31), HasSubstr("2147483648 is out of range for i32"));
  EXPECT_THAT(refusal(module["scalars"], four, out, nullptr, 0, -1, 0, 0),
              HasSubstr("-1 is out of range for u64"));
  EXPECT_THAT(refusal(module["scalars"], four, out, nullptr, 0, 0, 1e39, 0),
              HasSubstr("out of range for f32"));
  EXPECT_THAT(refusal(bump, four, x.as<float>(), 1),
              HasSubstr("it points to i32, but the buffer holds 32-bit floats"));
  EXPECT_THAT(refusal(bump, four, x.as<std::byte>().view(2), 1), HasSubstr("not aligned for i32"));
  EXPECT_THAT(refusal(bump, four, Buffer<int>(), 1), HasSubstr("never allocated"));
  EXPECT_THAT(refusal(bump, four, other.alloc<int>(4), 1), HasSubstr("belongs to another device"));
  EXPECT_THAT(refusal(load(other, kQueueKernels)["bump"], four, x, 1),
              HasSubstr("loaded on another device"));
  EXPECT_THAT(refusal(bump, {1, {128, 1025}}, x, 1),
              HasSubstr("128 x 1025 x 1 threads exceeds the device's limit of "));
  EXPECT_THAT(refusal(bump, {-1, 4}, x, 1), HasSubstr("negative"));
  EXPECT_THAT(refusal(bump, {int64_t{1} << 32, 4}, x, 1), HasSubstr("groups exceed"));
  EXPECT_THAT(refusal(module["dynamic"], four, x), HasSubstr("gives it no bytes"));
  EXPECT_THAT(refusal(module["dynamic"], {1, 1, 1 << 30}, x),
              HasSubstr("dynamic shared memory exceed"));
  EXPECT_THAT(queue.read(x), ElementsAre(2, 3, 4, 5));
  EXPECT_EQ(queue.statistics().submitted, 1U);
}

TEST_F(Queues, WrongTransfersAndViewsAreRefused) {
  const auto refusal = [](const auto& call) { return error_of(ErrorCode::kInvalidArgument, call); };
  std::vector<int> three(3);
  EXPECT_EQ(refusal([&] { queue.read(x, three); }), "cannot read 4 elements into a range of 3");
  EXPECT_EQ(refusal([&] { queue.upload(x, three); }), "cannot upload 3 elements into a range of 4");
  EXPECT_THAT(refusal([&] { queue.copy(x.view(0, 2), x.view(1, 2)); }), HasSubstr("overlapping"));
  EXPECT_THAT(refusal([&] { x.view(2, ~size_t{0}); }), HasSubstr("does not fit a buffer of 4"));
  EXPECT_THAT(refusal([&] { x.view(1, 2).as<double>(); }), HasSubstr("aligned"));
  EXPECT_THAT(error_of(ErrorCode::kOutOfMemory, [&] { device.alloc<double>(~size_t{0} / 2); }),
              HasSubstr("exceeds the limit"));
}

TEST_F(Queues, ReusedMemoryHoldsZerosForEveryQueue) {
  Queue other(device);
  for (int round = 0; round < 3; ++round) {
    const Buffer<int> fresh = device.alloc<int>(4);
    queue.launch(reverse, four, fresh, y);
    queue.flush();
    EXPECT_THAT(other.read(fresh), Each(0));
    EXPECT_THAT(queue.read(y), Each(0));
    queue.fill(fresh, 7);
    queue.finish();
  }
  const Buffer<int> partly = device.alloc<int>(4);
  queue.upload(partly.view(1, 1), std::array{5});
  EXPECT_THAT(queue.read(partly), ElementsAre(0, 5, 0, 0));
}

TEST_F(Queues, AsynchronousTransfersKeepTheirPlaceAmongLaunches) {
  Queue copies(device);
  const PinnedBuffer<int> back = device.alloc_pinned<int>(9);
  std::vector<int> pageable(4);
  {
    // The transfer keeps it alive.
    const PinnedBuffer<int> there = device.alloc_pinned<int>(4);
    std::ranges::copy(std::array{5, 6, 7, 8}, there.begin());
    copies.upload_async(x, there);
  }
  queue.launch(reverse, four, x, y);
  const Event first = copies.read_async(y, std::span(back).subspan(1, 4));
  queue.launch(bump, four, y, 10);
  const Event second = queue.read_async(y, std::span(back).subspan(5));
  queue.read_async(x, pageable).wait();
  while (!first.done()) std::this_thread::yield();
  second.wait();
  EXPECT_THAT(std::vector(back.begin(), back.end()), ElementsAre(0, 8, 7, 6, 5, 18, 17, 16, 15));
  EXPECT_THAT(pageable, ElementsAre(5, 6, 7, 8));
}

TEST_F(Queues, ALargeTransferArrivesWholeAtAnOddOffset) {
  std::vector<uint8_t> bytes((70 << 20) + 3);
  for (size_t i = 0; i < bytes.size(); i += 1021)
    bytes[i] = static_cast<uint8_t>(i / 1021 % 255 + 1);
  const Buffer<uint8_t> buffer = device.alloc<uint8_t>(bytes.size() + 1);
  queue.upload(buffer.view(1), bytes);
  EXPECT_TRUE(queue.read(buffer.view(1)) == bytes);
  EXPECT_THAT(queue.read(buffer.view(0, 2)), ElementsAre(0, 1));
}

TEST_F(Queues, EmptyBuffersTransferAndBind) {
  const Buffer<int> none = device.upload(std::vector<int>());
  queue.launch(cuda("__global__ void k(int* x, int n) { if (n > 0) *x = 1; }"), four, none, 0);
  EXPECT_TRUE(queue.read(none).empty());
  EXPECT_EQ(device.alloc_pinned<int>(0).size(), 0U);
}

TEST_F(Queues, ManyLaunchesInFlightKeepTheirReleasedBuffers) {
  queue = Queue(device, {.window = 0});
  for (int i = 0; i < 300; ++i) {
    const Buffer<int> passing = device.alloc<int>(4);
    queue.launch(reverse, four, x, passing);
    queue.launch(bump, four, passing, 1);
    queue.launch(reverse, four, passing, x);
  }
  EXPECT_THAT(queue.read(x), ElementsAre(301, 302, 303, 304));
}

TEST_F(Queues, TimestampsAreOrderedAndNothingFusesAcrossThem) {
  queue.launch(bump, four, x, 1);
  const Event start = queue.timestamp();
  queue.launch(bump, four, x, 1);
  const Event end = queue.timestamp();
  EXPECT_EQ(issued(), 2U);
  // Its clock stands still.
  if (!is_described_as("rusticl 22.")) {
    EXPECT_GT(end.since(start).count(), 0);
  }
  EXPECT_EQ(start.since(start).count(), 0);
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { queue.record().since(start); }),
              HasSubstr("only events from Queue::timestamp()"));
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
}

TEST_F(Queues, AMarkBehindAWaitEndsNoFusion) {
  const HostEvent gate(device);
  const Batch batch = queue.batch();
  queue.wait(gate.event());
  queue.launch(bump, four, x, 1);
  const Event middle = queue.mark();
  queue.launch(bump, four, x, 1);
  const Event end = queue.mark();
  gate.complete();
  EXPECT_GE(end.since(middle).count(), 0);
  EXPECT_EQ(issued(), device.fusion_available() ? 1U : 2U);
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
}

TEST_F(Queues, MarksEndNoFusionAndShareItsTime) {
  const Batch batch = queue.batch();
  const Event start = queue.mark();
  queue.launch(bump, four, x, 1);
  EXPECT_FALSE(queue.has_visible_work());
  const Event middle = queue.mark();
  queue.launch(bump, four, x, 1);
  const Event end = queue.mark();
  EXPECT_EQ(issued(), 0U);
  const double whole = end.since(start).count();
  EXPECT_EQ(issued(), device.fusion_available() ? 1U : 2U);
  EXPECT_NEAR(middle.since(start).count() + end.since(middle).count(), whole, 1e-5 + whole / 1000);
  if (!is_described_as("rusticl 22.")) {
    EXPECT_GT(middle.since(start).count(), 0);
    EXPECT_GT(end.since(middle).count(), 0);
  }
  EXPECT_THAT(queue.read(x), ElementsAre(3, 4, 5, 6));
}

TEST_F(Queues, AnEventMayBeTheLastOwnerOfItsDevice) {
  const auto make = [] { return Queue(Device::open()).timestamp(); };
  Event event = make();
  event = make();
  EXPECT_TRUE(event.done());
}

TEST_F(Queues, ABufferThatTheDeviceCannotHoldIsAnErrorAndNothingIsLost) {
  if (is_host() || is_described_as("Oclgrind"))
    GTEST_SKIP() << "the system may promise the host any amount";
  const Buffer<int> huge = device.alloc<int>(size_t{1} << 37);
  queue.launch(bump, four, huge, 1);
  queue.launch(bump, four, x, 1);
  EXPECT_THAT(error_of(ErrorCode::kOutOfMemory, [&] { queue.finish(); }),
              HasSubstr("'bump' did not run: cannot allocate 549755813888 bytes"));
  EXPECT_THAT(queue.read(x), ElementsAre(2, 3, 4, 5));
}

}  // namespace
}  // namespace sarek::test
