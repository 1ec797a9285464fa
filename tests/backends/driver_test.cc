// What only the doubles of CUDA's and HIP's drivers can show.
#include <dlfcn.h>

#include "tests/doubles/controls.h"
#include "tests/support/command.h"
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

TEST_P(Drivers, ConstantMemoryIsRenewedOnlyAfterAWrite) {
  if (driver.backend != std::string("cuda")) GTEST_SKIP() << "only NVIDIA has constant memory";
  Opened on(driver.backend);
  const Module module =
      load(on.device, "__constant__ int step; __global__ void k(int* x) { *x += step; }");
  const auto copies_for_three_launches = [&] {
    const int before = count("cuMemcpyDtoDAsync");
    for (int i = 0; i < 3; ++i) {
      on.queue.launch(module["k"], {1, 1}, on.x);
      on.queue.finish();
    }
    return count("cuMemcpyDtoDAsync") - before;
  };
  EXPECT_EQ(copies_for_three_launches(), 1);
  EXPECT_EQ(copies_for_three_launches(), 0);
  on.queue.upload(module.variable<int>("step"), std::array{5});
  EXPECT_EQ(copies_for_three_launches(), 1);
  on.queue.native_memory(module.variable<int>("step"));
  EXPECT_EQ(copies_for_three_launches(), 3);
  EXPECT_THAT(on.queue.read(on.x), ElementsAre(30, 0));
}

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

// Between a library's calls, few launches are left once they are fused.
TEST_P(Graphs, EachStretchBetweenExternalStepsHasItsOwn) {
  const Kernel kernel =
      load(device, "__global__ void k(int* x, int by) { *x = 2 * *x + by; __threadfence(); }")["k"];
  SubmissionBuilder builder(device);
  int steps = 0;
  for (const int launches : {2, 5, 1, 3}) {
    for (int i = 0; i < launches; ++i) builder.launch(kernel, {1, 1}, x, launches);
    builder.external({.reads = {x}}, [&](const ExternalStep& /*step*/) { ++steps; });
  }
  const RunGuard stepped(builder.finish());
  queue.prepare(stepped);
  const int alone = count(driver.launch);
  int expected = 0;
  for (int submit = 0; submit < 2; ++submit) {
    queue.submit(stepped);
    for (const int launches : {2, 5, 1, 3}) {
      for (int i = 0; i < launches; ++i) expected = 2 * expected + launches;
    }
  }
  EXPECT_EQ(queue.read(x)[0], expected);
  EXPECT_EQ(steps, 8);
  EXPECT_EQ(calls("InstantiateWithFlags"), 3);
  EXPECT_EQ(calls("Launch"), 6);
  EXPECT_EQ(count(driver.launch) - alone, 2);
}

TEST_P(Graphs, FusedStretchesGetThemFromTheSecondSubmit) {
  const Module module = load(device, R"(
    __global__ void bump(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }
    __global__ void alone(int* x) { x[threadIdx.x] *= 2; __threadfence(); })");
  const Buffer<int> between = device.alloc<int>(kLaunches);
  SubmissionBuilder builder(device);
  builder.temporary(between);
  for (int layer = 0; layer < 2; ++layer) {
    builder.launch(module["bump"], {1, kLaunches}, x, between);
    builder.launch(module["bump"], {1, kLaunches}, between, x);
    builder.launch(module["alone"], {1, kLaunches}, x);
    builder.external({.writes = {x}}, [](const ExternalStep& /*step*/) {});
  }
  const RunGuard stepped(builder.finish());
  for (int submit = 0; submit < 3; ++submit) queue.submit(stepped);
  EXPECT_THAT(queue.read(x), Each(252));
  EXPECT_EQ(queue.statistics().issued, 12U);
  EXPECT_EQ(calls("Launch"), 4);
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

#if SAREK_HAS_CUDA
using Cuda = Drivers;
INSTANTIATE_TEST_SUITE_P(Doubles, Cuda, ::testing::Values(kDrivers[0]),
                         [](const auto& named) { return named.param.backend; });

TEST_P(Cuda, AKernelSeesTheDevicesArchitectureAndOneThatNeeds750StillFuses) {
  Opened opened("cuda");
  const Module module = load(opened.device, R"(
    __global__ void twice(int* x) {
    #if __CUDA_ARCH__ >= 800
      x[threadIdx.x] *= 2;
    #endif
    }
    __global__ void bump(int* x) {
    #if __CUDA_ARCH__ >= 900
      asm volatile("griddepcontrol.wait;");
    #endif
      x[threadIdx.x] += 3;
    })");
  for (const char* name : {"bump", "twice"}) opened.queue.launch(module[name], {1, 2}, opened.x);
  EXPECT_THAT(opened.queue.read(opened.x), Each(6));
  EXPECT_EQ(opened.queue.statistics().issued, 1U);
}

TEST_P(Cuda, NativeCodeGetsItsOptions) {
  Opened opened("cuda");
  const Module module = opened.device.load_source(
      "static_assert(__CUDA_ARCH__ == 800, \"\"); __global__ void k(int* x) { *x = __CUDA_ARCH__; "
      "}",
      Language::kCuda,
      {.pass_through = {"k"}, .build_options = "-arch=sm_80 -std=c++14 --use_fast_math"});
  opened.queue.launch(module["k"], {1, 1}, opened.x);
  EXPECT_EQ(opened.queue.read(opened.x)[0], 800);
}

TEST_P(Cuda, AKernelThatSynchronisesItsGridIsLaunchedCooperativelyAndOutsideGraphs) {
  Opened opened("cuda");
  const Kernel kernel = load(opened.device, R"(#include <cooperative_groups.h>
    struct Shift { char first; long by; };
    __global__ void k(Shift shift, int* middle, int* out) {
      auto grid = cooperative_groups::this_grid();
      const int i = grid.thread_rank();
      middle[i] = i + shift.first;
      grid.sync();
      out[i] += middle[(i + shift.by) % grid.size()];
    })")["k"];
  const Buffer<int> middle = opened.device.alloc<int>(64);
  const Buffer<int> out = opened.device.alloc<int>(64);
  SubmissionBuilder builder(opened.device);
  for (int i = 0; i < 4; ++i) builder.launch(kernel, {2, 32}, Fields{{1, 32}}, middle, out);
  const RunGuard run(builder.finish());
  opened.queue.prepare(run);
  opened.queue.submit(run);
  EXPECT_THAT(opened.queue.read(out.view(31, 2)), ElementsAre(4 * 64, 4));
  EXPECT_EQ(count("cuLaunchCooperativeKernel"), 4);
}

TEST_P(Cuda, AnNvrtcThatIsTooNewIsNamedAndAnOlderOneIsPreferred) {
  const Workplace folder;
  const std::string older = "SAREK_TEST_DRIVER_VERSION=11080 CUDA_HOME=" + folder.path().string();
  const auto first_line = [](const std::string& text, const char* with) {
    const size_t start = text.find(with);
    return start == std::string::npos ? text : text.substr(start, text.find('\n', start) - start);
  };
  EXPECT_THAT(first_line(folder.sarek("devices", older).out, "cuda "),
              AllOf(HasSubstr("unavailable"),
                    HasSubstr("is too new for this driver, which is for CUDA 11")));
  ASSERT_EQ(
      folder.shell("mkdir lib && cp \"$LD_LIBRARY_PATH/libnvrtc.so\" lib/libnvrtc.so.11.2").status,
      0);
  EXPECT_THAT(first_line(folder.sarek("devices", older).out, "cuda "),
              HasSubstr("driver for CUDA 11.8, NVRTC 11."));
}

TEST_P(Cuda, AGpuWhoseProbeFailsIsListedAsUnavailable) {
  setenv("SAREK_CACHE_MIB", "0", 1);
  fail(driver.launch, kUnknown);
  const std::vector<DeviceInfo> devices = Device::list();
  const DeviceInfo& first = *std::ranges::find(devices, "cuda", &DeviceInfo::name);
  EXPECT_FALSE(first.available);
  EXPECT_THAT(first.description, HasSubstr("its probe failed: cuLaunchKernel"));
}
#endif

}  // namespace
}  // namespace sarek::test
