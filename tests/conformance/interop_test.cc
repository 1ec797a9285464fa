// Living inside another program. A second Sarek device plays that program: it adopts the first
// one's handles, and the first knows nothing of what it does.
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kGuestKernels = R"(
  __global__ void twice(const int* x, int* out) { out[blockIdx.x] = 2 * x[blockIdx.x]; }
  __global__ void bump(int* x) { x[blockIdx.x] += 1; })";

class Interop : public DeviceTest {
 protected:
  void SetUp() override {
    if (backend() == "vulkan") GTEST_SKIP() << "the Vulkan back end shares no handles";
    guest = is_host() ? Device::open() : Device::adopt(backend(), device.native_context());
    queue = Queue(device, {.max_delay = std::chrono::hours(1)});
  }

  Queue guest_queue(void* stream) const {
    return is_host() ? Queue(*guest) : Queue::adopt(*guest, stream);
  }

  // Adds 1, as a library would, and does not wait.
  void bump_outside(const Buffer<int>& buffer) {
    queue.external({.writes = {buffer}}, [&](const ExternalStep& step) {
      Queue& outside = outside_queues.emplace_back(guest_queue(step.stream()));
      outside.launch(load(*guest, kGuestKernels)["bump"], four,
                     guest->adopt<int>(step.memory(buffer), 4));
      outside.flush();
    });
  }

  uint64_t issued() const { return queue.statistics().issued; }

  const Module module = load(device, kGuestKernels);
  const Kernel twice = module["twice"];
  const Geometry four{4, 1};
  const Buffer<int> x = device.upload(std::array{1, 2, 3, 4, 5, 6, 7, 8});
  const Buffer<int> t = device.alloc<int>(8);
  const Buffer<int> y = device.alloc<int>(4);
  std::optional<Device> guest;
  std::vector<Queue> outside_queues;
};

TEST_F(Interop, AnExternalStepRunsBetweenFusedKernels) {
  const Buffer<int> part = t.view(3, 4);
  queue.launch(twice, four, x, part);
  queue.launch(twice, four, part, part);
  bump_outside(part);
  EXPECT_EQ(issued(), 1U);
  queue.launch(twice, four, part, y);
  queue.launch(twice, four, y, y);
  queue.discard(t);
  EXPECT_THAT(queue.read(y), ElementsAre(20, 36, 52, 68));
  EXPECT_EQ(issued(), 2U);
}

TEST_F(Interop, AnExternalStepIssuesOnlyWhatItDependsOnAndOtherQueuesFollowIt) {
  queue.launch(twice, four, x, y);
  bump_outside(t.view(0, 4));
  bump_outside(t.view(0, 4));
  EXPECT_EQ(issued(), 0U);
  EXPECT_THAT(Queue(device).read(t.view(3, 2)), ElementsAre(2, 0));
}

TEST_F(Interop, AnExternalStepsMistakesReachItsCaller) {
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] {
                         queue.external({.reads = {x.view(1)}},
                                        [&](const ExternalStep& step) { step.memory(x); });
                       }),
              HasSubstr("did not declare this buffer"));
  EXPECT_THROW(queue.external({}, [](const ExternalStep&) { throw std::logic_error("oops"); }),
               std::logic_error);
  queue.launch(twice, four, x, y);
  EXPECT_THAT(queue.read(y), ElementsAre(2, 4, 6, 8));
}

TEST_F(Interop, AHandleComesWithItsDataAndKeepsLaterStores) {
  Queue other(device, {.max_delay = std::chrono::hours(1)});
  other.launch(twice, four, x, t);
  const Buffer<int> seen = guest->adopt<int>(queue.native_memory(t), 4);
  EXPECT_THAT(Queue(*guest).read(seen), ElementsAre(2, 4, 6, 8));
  queue.launch(twice, four, x.view(4), t);
  queue.launch(twice, four, t, y);
  queue.discard(t);
  queue.finish();
  EXPECT_EQ(issued(), 1U);
  EXPECT_THAT(Queue(*guest).read(seen), ElementsAre(10, 12, 14, 16));
}

TEST_F(Interop, AStreamComesWithAllEarlierWorkOnIt) {
  const Buffer<int> seen = guest->adopt<int>(queue.native_memory(y), 4);
  queue.launch(twice, four, x, y);
  EXPECT_THAT(guest_queue(queue.native_stream()).read(seen), ElementsAre(2, 4, 6, 8));
}

// If the prover took these for two allocations, it would fuse, and group 0 would overwrite what
// group 1 has yet to read.
TEST_F(Interop, OverlappingAdoptionsAreOneAllocation) {
  const Kernel own = load(*guest, kGuestKernels)["twice"];
  const Buffer<int> early = guest->adopt<int>(queue.native_memory(x), 4);
  const Buffer<int> late = guest->adopt<int>(queue.native_memory(x.view(1)), 4);
  const Buffer<int> apart = guest->adopt<int>(queue.native_memory(x.view(4)), 4);
  const Buffer<int> between = guest->alloc<int>(4);
  Queue outside(*guest, {.max_delay = std::chrono::hours(1)});
  outside.launch(own, four, early, between);
  outside.launch(own, four, between, late);
  EXPECT_THAT(Queue(*guest).read(apart), ElementsAre(16, 6, 7, 8));
  EXPECT_EQ(outside.statistics().issued, 2U);
  outside.launch(own, four, early, between);
  outside.launch(own, four, between, apart);
  EXPECT_THAT(outside.read(apart), ElementsAre(4, 16, 32, 48));
  EXPECT_EQ(outside.statistics().issued, 3U);
}

TEST_F(Interop, AdoptingAnExportedHandleGivesAViewOfItsBuffer) {
  const Buffer<int> again = device.adopt<int>(queue.native_memory(x.view(1)), 4);
  queue.launch(twice, four, x, y);
  queue.launch(twice, four, y, again);
  EXPECT_THAT(queue.read(x.view(0, 6)), ElementsAre(1, 4, 8, 12, 16, 6));
  EXPECT_EQ(issued(), 2U);
}

TEST_F(Interop, WrongHandlesAreRefused) {
  const auto refusal = [&](NativeMemory memory, size_t count) {
    return error_of(ErrorCode::kInvalidArgument, [&] { device.adopt<int>(memory, count); });
  };
  const NativeMemory start = queue.native_memory(x);
  EXPECT_THAT(refusal({nullptr}, 1), HasSubstr("null handle"));
  EXPECT_THAT(refusal({start.handle, 2}, 1), HasSubstr("not aligned to 4"));
  EXPECT_THAT(refusal(start, 9), HasSubstr("overlaps one of Sarek's buffers, and leaves it"));
}

TEST_F(DeviceTest, ABackEndWithoutHandlesSaysSo) {
  if (backend() != "vulkan") GTEST_SKIP() << "this back end has them";
  EXPECT_THAT(
      error_of(ErrorCode::kUnsupported, [&] { queue.external({}, [](const ExternalStep&) {}); }),
      HasSubstr("cannot run an external step on 'vulkan"));
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { queue.native_memory(device.alloc<int>(1)); }),
              HasSubstr("cannot export memory"));
}

}  // namespace
}  // namespace sarek::test
