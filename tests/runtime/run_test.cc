// Taking and releasing runs, their layout, and what their setters refuse.
#include <thread>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kRunKernels = R"(
  __global__ void __launch_bounds__(64) k(int* out, char small, double real, int whole, float part) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = small + real + whole + part;
  })";

class Runs : public DeviceTest {
 protected:
  Submission record() {
    SubmissionBuilder builder(device);
    builder.launch(kernel, {1, 2}, out, 1, 20, 300, 4000);
    builder.fill(out.view(60), -1);
    builder.external({}, [this](const ExternalStep&) { during_submit(); });
    return builder.finish();
  }

  std::vector<std::byte> bytes() const {
    const std::span<const std::byte> own = run.parameters(block);
    return {own.begin(), own.end()};
  }

  std::vector<std::function<void()>> every_setter(const Block& of) const {
    return {[&] { run.set_groups(of, 2); },       [&] { run.set_threads(of, 4); },
            [&] { run.set_shared_bytes(of, 8); }, [&] { run.set_int32(of, 24, 0); },
            [&] { run.set_int64(of, 24, 0); },    [&] { run.set_float32(of, 28, 0); },
            [&] { run.set_float64(of, 16, 0); },  [&] { run.set(of, "whole", 0); },
            [&] { run.set_offset(of, "out", 1); }};
  }

  static void expect_refusal(const std::function<void()>& call, const char* cause) {
    EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, call), HasSubstr(cause));
  }

  void expect_recorded_values() {
    during_submit = [] {};
    queue.submit(run);
    EXPECT_THAT(queue.read(out.view(0, 5)), ElementsAre(4321, 4321, 0, 0, 0));
    EXPECT_THAT(queue.read(out.view(60)), Each(-1));
  }

  const Kernel kernel = cuda(kRunKernels);
  const Buffer<int> out = device.alloc<int>(64);
  std::function<void()> during_submit = [] {};
  const Submission submission = record();
  const Block block = submission.blocks()[0];
  const Block fill = submission.blocks()[1];
  const sarek::Run run = submission.take();
};

TEST_F(Runs, ParametersLieInOrderEachAlignedToItsSize) {
  std::vector<size_t> offsets;
  for (const Parameter& parameter : block.parameters()) offsets.push_back(parameter.offset);
  EXPECT_THAT(offsets, ElementsAre(0, 8, 16, 24, 28));
  EXPECT_EQ(block.parameter_bytes(), 32U);
  EXPECT_EQ(block.offset_of("whole"), 24U);
  EXPECT_EQ(block.parameters()[0].kind, Parameter::Kind::kBufferRef);
  EXPECT_EQ(fill.name(), "fill");
  EXPECT_EQ(fill.offset_of("count"), 16U);
  expect_refusal([&] { block.offset_of("hole"); }, "no parameter 'hole'; it has out, small, real");
}

TEST_F(Runs, SettersStoreTheirBytes) {
  run.set_int32(block, 24, (int64_t{5} << 32) + 700);
  run.set_float32(block, 28, 8000.00000001);
  run.set_float64(block, 16, 60);
  run.set_int64(block, 0, 4);
  run.set(block, "small", 5);
  run.set_groups(block, 2);
  run.set_threads(block, 1);
  run.set(fill, "value", -2);
  run.set(fill, "count", 1);
  run.set_offset(fill, "to", 2);
  queue.submit(run);
  EXPECT_THAT(queue.read(out.view(0, 4)), ElementsAre(0, 8765, 8765, 0));
  EXPECT_THAT(queue.read(out.view(60)), ElementsAre(0, 0, -2, 0));
  run.set_int32(block, 9, 0x04030201);  // A store need not be aligned.
  EXPECT_EQ(bytes()[12], std::byte{4});
}

TEST_F(Runs, AReleasedRunKeepsItsBytesAndANewOneHasTheRecordedOnes) {
  const std::vector<std::byte> recorded = bytes();
  run.set(block, "whole", 7);
  const std::byte* const place = run.parameters(block).data();
  EXPECT_TRUE(std::ranges::equal(RunGuard(submission).parameters(block), recorded));
  run.release();
  run.release();
  const RunGuard again(submission);
  EXPECT_EQ(again.parameters(block).data(), place);
  EXPECT_EQ(again.parameters(block)[24], std::byte{7});
  EXPECT_TRUE(again.submission() == submission);
  EXPECT_FALSE(again.submission() == record());
}

TEST_F(Runs, AThreadThatHasNotTakenItCanDoNothing) {
  const auto try_all = [&] {
    for (const auto& setter : every_setter(block)) expect_refusal(setter, "has not taken the run");
    expect_refusal([&] { queue.submit(run); }, "has not taken the run");
    expect_refusal([&] { queue.prepare(run); }, "has not taken the run");
    expect_refusal([&] { run.parameters(block); }, "has not taken the run");
    run.release();
  };
  std::thread(try_all).join();
  expect_recorded_values();
  run.release();
  try_all();
  submission.take();
  expect_recorded_values();
}

TEST_F(Runs, ALaterThreadDoesNotInheritTheRunOfOneThatEnded) {
  run.release();
  std::thread([&] { submission.take(); }).join();
  std::thread([&] { expect_refusal([&] { run.set_groups(block, 2); }, "has not taken"); }).join();
}

TEST_F(Runs, NothingChangesWhileASubmitIsUnderWay) {
  int calls = 0;
  during_submit = [&] {
    for (const auto& setter : every_setter(block)) expect_refusal(setter, "under way");
    expect_refusal([&] { queue.submit(run); }, "under way");
    ++calls;
  };
  queue.submit(run);
  EXPECT_EQ(calls, 1);
  expect_recorded_values();
}

TEST_F(Runs, AReleaseDuringItsSubmitTakesEffectAfterwards) {
  const std::byte* const place = run.parameters(block).data();
  during_submit = [&] {
    run.release();
    EXPECT_NE(RunGuard(submission).parameters(block).data(), place);
  };
  queue.submit(run);
  EXPECT_EQ(RunGuard(submission).parameters(block).data(), place);
}

TEST_F(Runs, ABlockOfAnotherSubmissionIsRefused) {
  const Block foreign = record().blocks()[0];
  for (const auto& setter : every_setter(foreign)) expect_refusal(setter, "another submission");
  expect_recorded_values();
}

TEST_F(Runs, ValuesOutOfRangeAreRefused) {
  constexpr int64_t kLimit = 0xffffffff;
  for (const int64_t bad : {int64_t{-1}, kLimit + 1, INT64_MIN}) {
    for (const Dim3 extents : {Dim3(bad, 1, 1), Dim3(0, bad, 1), Dim3(1, 1, bad)}) {
      expect_refusal([&] { run.set_groups(block, extents); }, "negative or above 2^32 - 1");
      expect_refusal([&] { run.set_threads(block, extents); }, "negative or above 2^32 - 1");
    }
    expect_refusal([&] { run.set_shared_bytes(block, bad); }, "negative or above 2^32 - 1");
  }
  for (const Dim3 threads :
       {Dim3(65), Dim3(4, 4, 5), Dim3(kLimit, kLimit, kLimit), Dim3(1 << 16, 1 << 16)})
    expect_refusal([&] { run.set_threads(block, threads); }, "its kernel's limit of 64");
  expect_refusal([&] { run.set_groups(fill, 1); }, "only a launch has a geometry");
  expect_refusal([&] { run.set(block, "small", 300); }, "300 is out of range");
  expect_refusal([&] { run.set(block, "whole", 1.5); }, "it takes an integer");
  expect_refusal([&] { run.set(block, "whole", out); }, "it takes a number");
  expect_refusal([&] { run.set(block, "out", 4); }, "set_offset()");
  expect_refusal([&] { run.set_offset(block, "whole", 4); }, "refers to no buffer");
  expect_refusal([&] { run.set_offset(block, "out", -1); }, "is in no buffer");
  expect_recorded_values();
  run.set_groups(block, {kLimit, kLimit, kLimit});
  run.set_threads(block, {4, 4, 4});
  run.set_shared_bytes(block, kLimit);
}

TEST_F(Runs, BytesOutsideTheParametersAreRefused) {
  const std::vector<std::byte> before = bytes();
  for (const size_t at : {size_t{29}, size_t{32}, SIZE_MAX, SIZE_MAX - 3}) {
    expect_refusal([&] { run.set_int32(block, at, 1); }, "outside its 32 bytes");
    expect_refusal([&] { run.set_float32(block, at, 1); }, "outside its 32 bytes");
    expect_refusal([&] { run.set_int64(block, at - 4, 1); }, "outside its 32 bytes");
    expect_refusal([&] { run.set_float64(block, at - 4, 1); }, "outside its 32 bytes");
  }
  EXPECT_EQ(bytes(), before);
  expect_recorded_values();
}

TEST_F(Runs, ASubmitChecksWhatASetterCannotAndThenRunsNothing) {
  const auto refused = [&](const char* cause) {
    expect_refusal([&] { queue.submit(run); }, cause);
  };
  run.set_int64(block, 0, 257);
  refused("block 0 ('k'): 'out' starts at byte 257, outside its buffer of 256 bytes");
  run.set_int64(block, 0, -4);
  refused("outside its buffer");
  run.set_int64(block, 0, 2);
  refused("not aligned to 4 bytes");
  run.set_int64(block, 0, 0);
  run.set_shared_bytes(block, 1 << 30);
  refused("dynamic shared memory");
  run.set_shared_bytes(block, 0);
  run.set(fill, "count", 5);
  refused("block 1 ('fill'): its count is 5, but 'to' has only 4 elements");
  run.set(fill, "count", 4);
  expect_refusal([&] { Queue(Device::open()).submit(run); }, "another device");
  EXPECT_EQ(queue.statistics().submitted, 0U);
  expect_recorded_values();
}

}  // namespace
}  // namespace sarek::test
