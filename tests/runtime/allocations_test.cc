// Counts the calls of malloc, on every thread.
#include <atomic>
#include <cstdlib>

#include "tests/support/decoder.h"
#include "tests/support/testing.h"

namespace {

std::atomic<int> allocations = 0;

template <typename Function>
int allocations_in(const Function& function) {
  const int before = allocations;
  function();
  return allocations - before;
}

}  // namespace

// glibc's own names for its allocator. operator new goes through these two.
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" void* __libc_malloc(size_t bytes);
extern "C" void* __libc_memalign(size_t alignment, size_t bytes);

extern "C" SAREK_API void* malloc(size_t bytes) noexcept {
  ++allocations;
  return __libc_malloc(bytes);
}

extern "C" SAREK_API void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  ++allocations;
  return __libc_memalign(alignment, bytes);
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace sarek::test {
namespace {

class Allocations : public ::testing::Test {
 protected:
  const Device device = Device::open("cpu");
  const Decoder decoder{device, Decoder::load_kernels(device)};
  const Submission submission = decoder.record(device);
  const std::vector<Block>& blocks = submission.blocks();
  Queue queue{device};
};

TEST_F(Allocations, TheLibrarysAreCounted) {
  EXPECT_GT(allocations_in([&] { device.alloc<int>(1); }), 0);
}

TEST(WarmLaunches, AllocateNothing) {
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  const Kernel scale = device.load_source(
      "__global__ void k(float* x, float by) { x[threadIdx.x] = x[threadIdx.x] * by + 1; }",
      Language::kCuda)["k"];
  std::vector<Buffer<float>> buffers(20);
  for (Buffer<float>& buffer : buffers) buffer = device.alloc<float>(16);
  Queue queue(device);
  const Batch batch = queue.batch();
  float by = 0;
  const auto passes = [&] {
    for (int pass = 0; pass < 3; ++pass) {
      for (int i = 0; i < 40; ++i) queue.launch(scale, {1, 16}, buffers[i / 2], by += 0.125F);
      queue.finish();
    }
  };
  passes();
  EXPECT_EQ(allocations_in(passes), 0);
  EXPECT_EQ(queue.statistics().issued, 12U);
}

TEST_F(Allocations, NoneInTakeSettersOrRelease) {
  const auto use_two_runs = [&] {
    const RunGuard first(submission);
    const RunGuard run(submission);
    Decoder::move_to(run, blocks, 7);
    run.set_threads(blocks[0], {4, 2});
    run.set_shared_bytes(blocks[0], 64);
    run.set_int32(blocks[0], blocks[0].offset_of("position"), 1);
    run.set_int64(blocks[0], 16, 1);
    run.set_float32(blocks[0], 16, 1);
    run.set_float64(blocks[0], 16, 1);
  };
  EXPECT_EQ(allocations_in(use_two_runs), 0);  // These are new.
  EXPECT_EQ(allocations_in(use_two_runs), 0);
}

TEST_F(Allocations, NoneInAWarmSubmitAtANewPosition) {
  const auto decode = [&](int first, int end) {
    for (int position = first; position < end; ++position) {
      const RunGuard run(submission);
      Decoder::move_to(run, blocks, position);
      queue.submit(run);
      if (position % 100 == 0) queue.finish();
    }
  };
  decode(0, 200);
  const uint64_t warm = queue.statistics().issued;
  EXPECT_EQ(allocations_in([&] { decode(200, 1200); }), 0);
  EXPECT_EQ(queue.statistics().issued - warm, 3000U);
}

TEST_F(Allocations, NoneInAWarmSubmitThatSwapsBuffersAndWakesThePool) {
  constexpr size_t kCount = 1 << 18;
  const std::array buffers = {device.alloc<float>(kCount), device.alloc<float>(kCount)};
  const Buffer<float> temporary = device.alloc<float>(kCount);
  int callbacks = 0;
  SubmissionBuilder builder(device);
  const Slot<float> from = builder.slot(buffers[0]);
  const Slot<float> to = builder.slot(buffers[1]);
  builder.temporary(temporary);
  builder.copy(buffers[0], temporary);
  builder.copy(temporary, buffers[1]);
  builder.external({.reads = {buffers[1]}}, [&](const ExternalStep&) { ++callbacks; });
  const Block fill = builder.fill(buffers[0], 1);
  const RunGuard run(builder.finish());
  const auto submit = [&] {
    for (int i = 0; i < 100; ++i) {
      run.set(fill, "value", i);
      queue.submit(run, {{from, buffers[i % 2]}, {to, buffers[1 - i % 2]}});
    }
  };
  submit();
  EXPECT_EQ(allocations_in(submit), 0);
  EXPECT_EQ(callbacks, 200);
  EXPECT_EQ(queue.read(buffers[1]).back(), 99);
}

}  // namespace
}  // namespace sarek::test
