// What only the doubles of CUDA's and HIP's drivers can show.
#include <dlfcn.h>

#include "tests/doubles/controls.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kSource = "__global__ void k(int* x) { x[threadIdx.x] += 1; }";

constexpr int kOutOfMemory = 2;
constexpr int kNoDevice = 100;
constexpr int kIllegalAddress = 700;
constexpr int kUnknown = 999;

struct Driver {
  const char* backend;
  const char* library;
  const char* init;
  const char* allocate;
  const char* load;
  const char* launch;
  const char* record;
  const char* wait;
  const char* wait_on_device;
  const char* graph;  // What the names of those calls start with.
};

constexpr Driver kDrivers[] = {
#if SAREK_HAS_CUDA
    {"cuda", "libcuda.so.1", "cuInit", "cuMemAlloc", "cuModuleLoadData", "cuLaunchKernel",
     "cuEventRecord", "cuEventSynchronize", "cuStreamWaitEvent", "cuGraph"},
#endif
#if SAREK_HAS_HIP
    {"hip", "libamdhip64.so.7", "hipInit", "hipMalloc", "hipModuleLoadData",
     "hipModuleLaunchKernel", "hipEventRecord", "hipEventSynchronize", "hipStreamWaitEvent",
     "hipGraph"},
#endif
};

#define SAREK_CONTROL(function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

class Drivers : public ::testing::TestWithParam<Driver> {
 protected:
  void SetUp() override {
    ASSERT_TRUE(library != nullptr && fail != nullptr)
        << "LD_LIBRARY_PATH must lead to the doubles, as it does under ctest";
  }

  struct Opened {
    explicit Opened(const std::string& name) : device(Device::open(name)) {}
    void bump() { queue.launch(kernel, {1, 2}, x); }

    Device device;
    Kernel kernel = load(device, kSource)["k"];
    Buffer<int> x = device.alloc<int>(2);
    Queue queue{device, {.max_delay = std::chrono::hours(1)}};
  };

  const Driver& driver = GetParam();
  void* const library = dlopen(driver.library, RTLD_NOW);
  decltype(&sarek_double_fail) fail = SAREK_CONTROL(sarek_double_fail);
  decltype(&sarek_double_count) count = SAREK_CONTROL(sarek_double_count);
  decltype(&sarek_double_begin_capture) begin_capture = SAREK_CONTROL(sarek_double_begin_capture);
  decltype(&sarek_double_end_capture) end_capture = SAREK_CONTROL(sarek_double_end_capture);
};
INSTANTIATE_TEST_SUITE_P(Doubles, Drivers, ::testing::ValuesIn(kDrivers),
                         [](const auto& named) { return named.param.backend; });

class Graphs : public Drivers {
 protected:
  static constexpr int kLaunches = 5;

  // A fence keeps them from fusing.
  Submission record() const {
    const Kernel kernel =
        load(device, "__global__ void k(int* x, int by) { *x += by; __threadfence(); }")["k"];
    SubmissionBuilder builder(device);
    for (int i = 0; i < kLaunches; ++i) builder.launch(kernel, {1, 1}, x.view(i, 1), 1);
    return builder.finish();
  }
  std::string call(const char* name) const { return driver.graph + std::string(name); }
  int calls(const char* name) const { return count(call(name).c_str()); }

  const Device device = Device::open(driver.backend);
  const Buffer<int> x = device.alloc<int>(kLaunches);
  Queue queue{device};
  const Submission submission = record();
  const RunGuard run{submission};
};
INSTANTIATE_TEST_SUITE_P(Doubles, Graphs, ::testing::ValuesIn(kDrivers),
                         [](const auto& named) { return named.param.backend; });

TEST_P(Graphs, OneServesAllSubmitsAndOnlyAChangedNodeIsUpdated) {
  queue.prepare(run);
  const int launches = count(driver.launch);
  for (int by = 1; by <= 10; ++by) {
    run.set(submission.blocks()[2], "by", by);
    queue.submit(run);
  }
  EXPECT_THAT(queue.read(x), ElementsAre(10, 10, 55, 10, 10));
  EXPECT_EQ(count(driver.launch), launches);
  EXPECT_EQ(calls("InstantiateWithFlags"), 1);
  EXPECT_EQ(calls("Launch"), 10);
  EXPECT_EQ(calls("ExecKernelNodeSetParams"), 9);
}

TEST_P(Graphs, HipsIsMadeAnewBeforeItsUpdatesPileUp) {
  constexpr int kSubmits = 1030;
  queue.prepare(run);
  for (int submit = 0; submit < kSubmits; ++submit) {
    for (const Block& block : submission.blocks()) run.set(block, "by", submit % 2);
    queue.submit(run);
  }
  EXPECT_THAT(queue.read(x), Each(kSubmits / 2));
  EXPECT_EQ(calls("Launch"), kSubmits);
  EXPECT_EQ(calls("InstantiateWithFlags"), device.info().name.starts_with("hip") ? 2 : 1);
}

TEST_P(Graphs, WhereOneCannotBeMadeOrUpdatedTheLaunchesRunOneByOne) {
  int total = 0;
  for (const char* name :
       {"Create", "AddKernelNode", "InstantiateWithFlags", "ExecKernelNodeSetParams"}) {
    fail(call(name).c_str(), kUnknown);
    queue.prepare(run);
    run.set(submission.blocks()[0], "by", total + 2);
    total += total + 2;
    queue.submit(run);
  }
  EXPECT_THAT(queue.read(x), ElementsAre(total, 4, 4, 4, 4));
  EXPECT_EQ(calls("Launch"), 0);
  for (int i = 0; i < 100; ++i) queue.submit(run);
  EXPECT_EQ(queue.read(x)[1], 104);
  EXPECT_GT(calls("Launch"), 0);
}

TEST_P(Graphs, ALaunchThatFailsIsReportedAndNeverRetried) {
  queue.prepare(run);
  fail(call("Launch").c_str(), kUnknown);
  queue.submit(run);
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { queue.finish(); }),
              HasSubstr("a submission may not have run: " + call("Launch")));
  EXPECT_THAT(queue.read(x), Each(0));
  queue.submit(run);
  EXPECT_THAT(queue.read(x), Each(1));
}

TEST_P(Graphs, OneOutlivesItsSubmissionUntilItHasRun) {
  {
    const RunGuard brief(record());
    queue.prepare(brief);
    queue.submit(brief);
  }
  EXPECT_EQ(calls("ExecDestroy"), 0);
  EXPECT_THAT(queue.read(x), Each(1));
  EXPECT_EQ(calls("ExecDestroy"), 1);
}

TEST_P(Drivers, AnUnavailableDriverSaysWhy) {
  fail(driver.init, kNoDevice);
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { Device::open(driver.backend); }),
              AllOf(HasSubstr(driver.init), ::testing::ContainsRegex("NO_DEVICE|NoDevice")));
  EXPECT_THAT(
      error_of(ErrorCode::kNotFound, [&] { Device::open(std::string(driver.backend) + ":2"); }),
      HasSubstr("its last index is 1"));
}

// The second device takes only PTX under CUDA, and has wavefronts of 32 under HIP.
TEST_P(Drivers, TwoDevicesWorkInTurnsOnOneThread) {
  Opened first(driver.backend);
  Opened second(std::string(driver.backend) + ":1");
  for (Opened* each : {&first, &second, &first}) {
    each->bump();
    each->queue.flush();
  }
  EXPECT_THAT(second.queue.read(second.x), Each(1));
  EXPECT_THAT(first.queue.read(first.x), Each(2));
  EXPECT_THAT(second.device.info().description,
              ::testing::ContainsRegex("sm_990|wavefronts of 32"));
}

TEST_P(Drivers, AnImageThatDoesNotLoadGivesWayToPtxOrToACompilation) {
  Opened(driver.backend).bump();
  Opened opened(driver.backend);
  fail(driver.load, kUnknown);
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(1));
  EXPECT_EQ(opened.device.statistics().compilations,
            std::string(driver.backend) == "cuda" ? 0U : 1U);
}

TEST_P(Drivers, ARefusedLaunchNamesTheCallAndAFusedOneFallsBack) {
  Opened opened(driver.backend);
  fail(driver.launch, kUnknown);
  opened.bump();
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { opened.queue.finish(); }),
              HasSubstr(std::string("'k' did not run: ") + driver.launch));
  fail(driver.launch, kUnknown);
  opened.bump();
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(2));
  EXPECT_EQ(opened.queue.statistics().issued, 2U);
  EXPECT_EQ(opened.queue.statistics().fallbacks, 1U);
}

TEST_P(Drivers, AFaultIsReportedAtTheWaitAndNeverRetried) {
  Opened opened(driver.backend);
  fail("kernel", kIllegalAddress);
  const int launches = count(driver.launch);
  opened.bump();
  opened.bump();
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { opened.queue.finish(); }),
              ::testing::ContainsRegex("ILLEGAL_ADDRESS|IllegalAddress"));
  EXPECT_EQ(count(driver.launch), launches + 1);
}

TEST_P(Drivers, WithoutAnEventTheWorkIsAwaitedAllTheSame) {
  Opened opened(driver.backend);
  opened.bump();
  opened.queue.flush();
  fail(driver.record, kUnknown);
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { opened.queue.finish(); }),
              HasSubstr(driver.record));
  EXPECT_THAT(opened.queue.read(opened.x), Each(1));
}

TEST_P(Drivers, ReleasedMemoryIsReusedAndGivenBackUnderPressure) {
  Opened opened(driver.backend);
  const auto touch = [&](size_t elements) {
    opened.queue.launch(opened.kernel, {1, 2}, opened.device.alloc<int>(elements));
    opened.queue.finish();
  };
  touch(1000);
  const int allocations = count(driver.allocate);
  for (const size_t elements : {1000, 990, 1020}) touch(elements);
  EXPECT_EQ(count(driver.allocate), allocations);
  fail(driver.allocate, kOutOfMemory);
  touch(5000);
  touch(1000);
  EXPECT_EQ(count(driver.allocate), allocations + 3);
}

TEST_P(Drivers, MemoryThatAnotherQueueStillHoldsIsReclaimed) {
  Opened opened(driver.backend);
  constexpr size_t kMoreThanHalf = 140 << 20;
  Queue other(opened.device, {.window = 0});
  other.launch(opened.kernel, {1, 2}, opened.device.alloc<int>(kMoreThanHalf));
  opened.x = opened.device.alloc<int>(kMoreThanHalf);
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x.view(1, 2)), ElementsAre(1, 0));
}

TEST_P(Drivers, AFailureToLoadIsNotForever) {
  setenv("SAREK_CACHE_MIB", "0", 1);  // From there, a failure would lead on to the compiler.
  Opened opened(driver.backend);
  unsetenv("SAREK_CACHE_MIB");
  fail(std::string(driver.backend) == "cuda" ? "cuModuleGetFunction" : "hipModuleGetFunction",
       kUnknown);
  opened.bump();
  EXPECT_THAT(error_of(ErrorCode::kInternal, [&] { opened.queue.finish(); }),
              HasSubstr("ModuleGetFunction"));
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(1));
}

TEST_P(Drivers, QueuesWaitForEachOtherOnTheDevice) {
  Opened opened(driver.backend);
  Queue other(opened.device, {.window = 0});
  opened.bump();
  opened.queue.finish();
  const int waits = count(driver.wait);
  opened.bump();
  other.launch(opened.kernel, {1, 2}, opened.x);
  EXPECT_EQ(count(driver.wait), waits);
  EXPECT_EQ(count(driver.wait_on_device), 1);
  EXPECT_THAT(other.read(opened.x), Each(3));
}

TEST_P(Drivers, TheProgramsCaptureOfAnotherStreamSurvives) {
  Opened opened(driver.backend);
  Queue programs(opened.device);
  begin_capture(programs.native_stream());
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(1));
  EXPECT_EQ(end_capture(programs.native_stream()), 0);
}

TEST_P(Drivers, ACapturedStreamTakesNoLaunch) {
  Opened opened(driver.backend);
  opened.bump();
  void* const stream = opened.queue.native_stream();
  begin_capture(stream);
  opened.bump();
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { opened.queue.finish(); }),
              HasSubstr("'k' did not run: its stream is being captured"));
  EXPECT_THAT(
      error_of(ErrorCode::kInvalidArgument,
               [&] { opened.queue.external({}, [](const ExternalStep&) { ADD_FAILURE(); }); }),
      HasSubstr("being captured"));
  const Buffer<int> fresh = opened.device.alloc<int>(2);
  error_of(ErrorCode::kInvalidArgument, [&] { opened.queue.upload(fresh, std::array{1, 2}); });
  EXPECT_THAT(Queue(opened.device).read(fresh), Each(0));
  EXPECT_EQ(end_capture(stream), 0);
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(2));
}

TEST_P(Drivers, TheDefaultStreamCanBeAdoptedButNotHostMemory) {
  Opened opened(driver.backend);
  opened.queue = Queue::adopt(opened.device, nullptr);
  opened.bump();
  EXPECT_THAT(opened.queue.read(opened.x), Each(1));
  int on_host = 0;
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { opened.device.adopt<int>(&on_host, 1); }),
              HasSubstr("is not device memory"));
}

}  // namespace
}  // namespace sarek::test
