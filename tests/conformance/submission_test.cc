// Building, capturing, binding and ordering.
#include <thread>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kRecordedKernels = R"(
  __global__ void add(const int* x, int* out, int by) { out[threadIdx.x] = x[threadIdx.x] + by; }
  // Its fence keeps it from fusing.
  __global__ void flip(const int* x, int* out) { out[threadIdx.x] = x[blockDim.x - 1 - threadIdx.x]; __threadfence(); }
  __global__ void keep(unsigned long long* out, unsigned long long value, const int* unused) { *out = value; }
  __global__ void many(int* out, long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l) {
    *out += a + b + c + d + e + f + g + h + i + j + k + l;
  })";

class Submissions : public DeviceTest {
 protected:
  static std::string refusal(const std::function<void()>& call) {
    return error_of(ErrorCode::kInvalidArgument, call);
  }

  const Module module = load(device, kRecordedKernels);
  const Kernel add = module["add"];
  const Kernel flip = module["flip"];
  const Geometry four{1, 4};
  const Buffer<int> x = device.upload(std::array{1, 2, 3, 4});
  const Buffer<int> t = device.alloc<int>(4);
  const Buffer<int> y = device.alloc<int>(4);
  SubmissionBuilder builder{device};
};

TEST_F(Submissions, AreOrderedWithTheQueuesOtherWork) {
  builder.launch(flip, four, x, y);
  const RunGuard run(builder.finish());
  const Batch batch = queue.batch();
  queue.launch(add, four, x, x, 10);
  queue.submit(run);
  queue.launch(add, four, y, x, 100);
  Queue other(device);
  other.submit(run);
  queue.launch(add, four, y, y, 1000);
  EXPECT_THAT(other.read(y), ElementsAre(1111, 1112, 1113, 1114));
}

TEST_F(Submissions, ARunCanBeReusedWithoutWaiting) {
  const Buffer<int> rows = device.alloc<int>(200);
  const Buffer<int> sum = device.alloc<int>(1);
  builder.launch(flip, four, x, t);
  const Block moving = builder.launch(add, four, t, rows, 0);
  builder.launch(flip, four, t, y);
  builder.launch(module["many"], {1, 1}, sum, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1);
  const RunGuard run(builder.finish());
  std::vector<int> expected;
  for (int row = 0; row < 50; ++row) {
    // It starts to move only after the device has been given its own form of the sequence.
    const int by = row < 5 ? 0 : row;
    run.set(moving, "by", by);
    run.set_offset(moving, "out", size_t{4} * by);
    queue.submit(run);
    for (const int value : {4, 3, 2, 1}) expected.push_back(row == by ? value + by : 0);
  }
  EXPECT_EQ(queue.read(rows), expected);
  EXPECT_THAT(queue.read(sum), ElementsAre(600));
  EXPECT_THAT(queue.read(y), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(queue.statistics().issued, 200U);
}

TEST_F(Submissions, ASlotIsBoundAtEachSubmit) {
  const Slot<int> from = builder.slot(x);
  const Slot<int> to = builder.slot(y);
  builder.launch(add, {1, 2}, x.view(1, 2), y.view(2), 10);
  const RunGuard run(builder.finish());
  const Buffer<int> wide = device.alloc<int>(8);
  queue.submit(run, {{to, wide.view(3)}});
  queue.submit(run, {{from, device.upload(std::array{5, 6, 7})}, {to, wide}});
  queue.submit(run);
  EXPECT_THAT(queue.read(wide), ElementsAre(0, 0, 16, 17, 0, 12, 13, 0));
  EXPECT_THAT(queue.read(y), ElementsAre(0, 0, 12, 13));

  EXPECT_THAT(refusal([&] { queue.submit(run, {{to, y}, {to, t}}); }), HasSubstr("bound twice"));
  EXPECT_THAT(refusal([&] { queue.submit(run, {{to, Buffer<int>()}}); }),
              HasSubstr("never allocated"));
  EXPECT_THAT(refusal([&] { queue.submit(run, {{to, y.view(3)}}); }),
              HasSubstr("outside its buffer"));
  EXPECT_THAT(refusal([&] { queue.submit(run, {{SubmissionBuilder(device).slot(y), y}}); }),
              HasSubstr("another submission"));
}

TEST_F(Submissions, AFreshBufferForEachSubmitIsNeverTakenForTheLast) {
  const Slot<int> from = builder.slot(x);
  for (int i = 0; i < 4; ++i) builder.launch(flip, four, x, y);
  const RunGuard run(builder.finish());
  for (int value = 0; value < 20; ++value) {
    queue.submit(run, {{from, device.upload(std::vector<int>(size_t{4} << value % 3 * 4, value))}});
    EXPECT_THAT(queue.read(y), Each(value));
  }
}

TEST_F(Submissions, AnEntryRefGetsItsKernelsValueAtEachSubmit) {
  const Buffer<uint64_t> out = device.alloc<uint64_t>(2);
  const Block block = builder.launch(module["keep"], {1, 1}, out, flip, nullptr);
  EXPECT_THAT(refusal([&] { builder.launch(add, four, x, y, flip); }), HasSubstr("64-bit integer"));
  const RunGuard run(builder.finish());
  EXPECT_EQ(block.parameters()[1].kind, Parameter::Kind::kEntryRef);
  EXPECT_THAT(refusal([&] { run.set(block, "value", 1); }), HasSubstr("an entry ref"));
  run.set_int64(block, block.offset_of("value"), 0);
  queue.submit(run);
  queue.launch(module["keep"], {1, 1}, out.view(1), add, nullptr);
  EXPECT_THAT(queue.read(out), ElementsAre(flip.entry_value(), add.entry_value()));
  EXPECT_NE(flip.entry_value(), add.entry_value());
  EXPECT_NE(flip.entry_value(), 0U);
}

TEST_F(Submissions, ACaptureRecordsInPlaceOfRunning) {
  queue.launch(add, four, x, x, 10);
  const std::vector<Block> blocks = builder.capture(queue, [&] {
    queue.fill(t, 5);
    queue.launch(add, {1, 2}, x, t, 100);
    queue.flush();
    queue.copy(t, y);
    EXPECT_THAT(refusal([&] { queue.read(y); }), HasSubstr("while the queue is being captured"));
    EXPECT_THAT(refusal([&] { queue.finish(); }), HasSubstr("being captured"));
    EXPECT_THAT(refusal([&] { builder.capture(queue, [] {}); }), HasSubstr("already"));
  });
  const auto fails = [&] {
    queue.fill(y, 9);
    queue.discard(t);
    queue.launch(add, four, x);
  };
  EXPECT_THAT(refusal([&] { builder.capture(queue, fails); }), HasSubstr("takes 3 arguments"));
  EXPECT_THAT(queue.read(y), Each(0));
  const Submission submission = builder.finish();
  ASSERT_EQ(submission.blocks().size(), 3U);
  EXPECT_EQ(blocks[2].name(), "copy");
  queue.submit(RunGuard(submission));
  EXPECT_THAT(queue.read(y), ElementsAre(111, 112, 5, 5));
  EXPECT_THAT(refusal([&] { builder.fill(y, 0); }), HasSubstr("has finished"));
}

TEST_F(Submissions, DeclaredBuffersMustNotBeStraddled) {
  builder.temporary(t.view(2));
  EXPECT_THAT(refusal([&] { builder.slot(t); }), HasSubstr("overlaps a slot or a temporary"));
  builder.fill(t, 1);
  EXPECT_THAT(refusal([&] { builder.finish(); }), HasSubstr("'to' lies partly within"));
}

TEST_F(Submissions, ABlockWithNoThreadsOrElementsDoesNothing) {
  queue.submit(RunGuard(SubmissionBuilder(device).finish()));
  const Block launch = builder.launch(add, {0, 4}, x, t, 1);
  const Block copy = builder.copy(t, y);
  const RunGuard run(builder.finish());
  run.set(copy, "count", 0);
  queue.submit(run);
  EXPECT_EQ(queue.statistics().submitted, 0U);
  run.set_groups(launch, 1);
  run.set(copy, "count", 3);
  queue.submit(run);
  EXPECT_THAT(queue.read(y), ElementsAre(2, 3, 4, 0));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Submissions, AnExternalBlockSeesWhatItsRefsAreBoundTo) {
  if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end shares no handles";
  const Device guest =
      is_host() ? Device::open() : Device::adopt(backend(), device.native_context());
  const Kernel guest_add = load(guest, kRecordedKernels)["add"];
  const Slot<int> slot = builder.slot(y);
  builder.temporary(t);
  builder.launch(add, four, x, t, 10);
  builder.launch(add, four, t, t, 10);
  const Block block = builder.external({{t}, {y}}, [&](const ExternalStep& step) {
    Queue outside = is_host() ? Queue(guest) : Queue::adopt(guest, step.stream());
    outside.launch(guest_add, four, guest.adopt<int>(step.memory(t), 4),
                   guest.adopt<int>(step.memory(y), 4), 100);
  });
  builder.launch(add, four, y, y, 1000);
  const RunGuard run(builder.finish());
  const Buffer<int> wide = device.alloc<int>(6);
  run.set_offset(block, "writes[0]", 2);
  queue.submit(run, {{slot, wide}});
  EXPECT_THAT(queue.read(wide), ElementsAre(1000, 1000, 1121, 1122, 123, 124));
  EXPECT_EQ(queue.statistics().issued, 2U);
}

TEST_F(Submissions, ACallbackMayDestroyTheQueue) {
  if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end shares no handles";
  builder.launch(add, four, x, t, 10);
  builder.external({{t}, {}}, [&](const ExternalStep&) { queue = Queue(device); });
  builder.launch(add, four, x, y, 10);
  const RunGuard run(builder.finish());
  EXPECT_THAT([&] { queue.submit(run); },
              ::testing::ThrowsMessage<Error>(HasSubstr("destroyed during the submit")));
  EXPECT_THAT(queue.read(t), ElementsAre(11, 12, 13, 14));
  EXPECT_THAT(queue.read(y), Each(0));
}

TEST_F(Submissions, AnExternalBlockRefusesABufferThatStandsForTwoViews) {
  if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end shares no handles";
  const Block block =
      builder.external({{t}, {t}}, [&](const ExternalStep& step) { step.memory(t); });
  const RunGuard run(builder.finish());
  queue.submit(run);
  run.set_offset(block, "writes[0]", 1);
  EXPECT_THAT(refusal([&] { queue.submit(run); }), HasSubstr("differ in their offset"));
}

TEST_F(Submissions, ManyThreadsTakeSubmitAndRelease) {
  constexpr int kThreads = 4;
  const int rounds = is_host() ? 400 : 20;
  const Slot<int> slot = builder.slot(y);
  builder.temporary(t);
  const Block first = builder.launch(add, four, y, t, 0);
  builder.launch(add, four, t, t, 1);
  builder.launch(flip, four, t, y);
  const Submission submission = builder.finish();
  const auto work = [&](int id) {
    Queue own(device);
    const Buffer<int> data = device.alloc<int>(4);
    for (int round = 0; round < rounds; ++round) {
      const RunGuard run(submission);
      run.set(first, "by", id);
      (round % 3 == 0 ? queue : own).submit(run, {{slot, data}});
      std::this_thread::yield();
    }
    EXPECT_THAT(own.read(data), Each(rounds * (id + 1)));
    EXPECT_EQ(own.statistics().issued, own.statistics().submitted / 3 * 2);
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int id = 0; id < kThreads; ++id) threads.emplace_back(work, id);
  threads.clear();
  EXPECT_FALSE(t.has_storage());
}

}  // namespace
}  // namespace sarek::test
