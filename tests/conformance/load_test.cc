// Many threads, large sizes, and the end of the process.
#include <unistd.h>

#include <future>
#include <thread>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kLoadKernels = R"(
  __global__ void step(int* x, int by) { x[threadIdx.x] += by; }
  __global__ void tell(const int* x) { printf("the sum is %d\n", x[0]); }
  __global__ void last(unsigned char* bytes, size_t first) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= first) bytes[i - first] = i >> 31;
  }
  __global__ void far(unsigned char* bytes, size_t at) { bytes[at] += 1; })";

class Load : public DeviceTest {
 protected:
  bool is_slow() const {
    return backend() == "interpreter" || std::getenv("SAREK_TEST_CHECKER") != nullptr ||
           (is_described_as("llvmpipe") && rounds(1) == 1);
  }

  const Module module = load(device, kLoadKernels);
};

TEST_F(Load, ThreadsShareDevicesBuffersModulesAndThePolicy) {
  if (is_described_as("Oclgrind")) GTEST_SKIP() << "it runs one kernel at a time";
  constexpr int kThreads = 6;
  constexpr int kRounds = 30;
  const std::array devices = {device, Device::open({}, {.compilation = Compilation::kBackground})};
  const std::array modules = {module, load(devices[1], kLoadKernels)};
  const std::array ones = {device.upload(std::vector(4, 1)), devices[1].upload(std::vector(4, 1))};
  std::array shared = {Queue(devices[0], {.max_delay = {}}), Queue(devices[1], {.window = 3})};
  const std::array totals = {device.alloc<int>(4), devices[1].alloc<int>(4)};
  const auto work = [&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      const int side = (thread + round) % 2;
      const Kernel step = modules[side]["step"];
      const Buffer<int> sum = devices[side].alloc<int>(4);
      {
        Queue own(devices[side]);
        own.copy(ones[side], sum);
        own.launch(step, {1, 4}, sum, thread);
        shared[side].launch(step, {1, 4}, sum, round);
        shared[side].launch(step, {1, 4}, totals[side], 1);
        own.launch(step, {1, 4}, sum, 100);
      }
      if (thread == 0) set_fusion_enabled(backend(), round % 3 != 0);
      if (thread == 1) step.grant(Deviation::kCrossKernelContraction, "a test");
      if (thread == 2) devices[side].on_decision([](const Decision&) {});
      EXPECT_THAT(shared[side].read(sum), Each(101 + thread + round));
    }
  };
  std::vector<std::future<void>> results(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    results[thread] = std::async(std::launch::async, work, thread);
  for (std::future<void>& result : results) result.get();
  for (const int side : {0, 1})
    EXPECT_THAT(shared[side].read(totals[side]), Each(kThreads * kRounds / 2));
}

TEST_F(Load, ABufferMayExceed4GiB) {
  if (is_slow()) GTEST_SKIP() << "this device would take minutes";
  if (sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) < int64_t{16} << 30)
    GTEST_SKIP() << "this machine has under 16 GiB";
  constexpr size_t kBytes = (size_t{1} << 32) + 1001;
  const Buffer<uint8_t> bytes = device.alloc<uint8_t>(kBytes);
  queue.fill(bytes.view(1, kBytes - 2), 7);
  queue.launch(module["far"], {1, 1}, bytes, kBytes - 3);
  queue.launch(module["far"], {1, 1}, bytes.view(kBytes - 4), 1);
  try {
    queue.finish();
  } catch (const Error& error) {
    ASSERT_FALSE(is_host()) << error.what();
    EXPECT_THAT(error.what(), HasSubstr("'fill' did not run: cannot allocate 4294968297 bytes"));
    return;
  }
  EXPECT_THAT(queue.read(bytes.view(kBytes - 4)), ElementsAre(7, 9, 7, 0));
  EXPECT_THAT(queue.read(bytes.view(kBytes / 2 - 1024, 2048)), Each(7));
  EXPECT_THAT(queue.read(bytes.view(0, 2)), ElementsAre(0, 7));
}

TEST_F(Load, ALaunchMayExceed2To31Threads) {
  if (is_slow()) GTEST_SKIP() << "this device would take minutes";
  constexpr size_t kHalf = size_t{1} << 31;
  const Buffer<uint8_t> bytes = device.upload(std::vector<uint8_t>(257, 9));
  queue.launch(module["last"], cover(kHalf + 256), bytes, kHalf - 1);
  const std::vector<uint8_t> got = queue.read(bytes);
  EXPECT_EQ(got[0], 0);
  EXPECT_THAT(std::vector(got.begin() + 1, got.end()), Each(1));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument,
                       [&] { queue.launch(module["last"], {size_t{1} << 32, 1}, bytes, 0); }),
              HasSubstr("exceed the device's limit"));
}

// Nothing has been compiled by then, and static objects go in the worst order.
void exit_with_work_pending(std::chrono::microseconds delay, bool from_another_thread) {
  setenv("SAREK_CACHE_MIB", "0", 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  static const Device device = Device::open({}, {.compilation = Compilation::kBackground});
  static Queue queue(device, {.max_delay = delay});
  static const Module module = load(device, kLoadKernels);
  static const Buffer<int> sum = device.alloc<int>(4);
  for (int i = 0; i < 2; ++i) queue.launch(module["step"], {1, 4}, sum, 21);
  queue.launch(module["tell"], {1, 1}, sum);
  if (from_another_thread) std::thread([] { std::exit(3); }).join();
  std::exit(3);
}

TEST(Exit, FinishesWhatIsPending) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_pending(std::chrono::hours(1), false), ::testing::ExitedWithCode(3),
              "the sum is 42");
  EXPECT_EXIT(exit_with_work_pending({}, false), ::testing::ExitedWithCode(3), "the sum is 42");
  EXPECT_EXIT(exit_with_work_pending(std::chrono::hours(1), true), ::testing::ExitedWithCode(3),
              "the sum is 42");
}

}  // namespace
}  // namespace sarek::test
