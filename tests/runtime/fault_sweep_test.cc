// One program, with a failure at each of its calls to the device in turn.
#include <map>
#include <mutex>

#include "tests/support/faulty_device.h"
#include "tests/support/load.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

// Each adds a digit of its own, so the sums tell how often it ran. The first two fuse.
constexpr const char* kCounting = R"(
  __global__ void ones(int* x) { x[threadIdx.x] += 1; }
  __global__ void tens(int* x) { x[threadIdx.x] += 10; }
  __global__ void hundreds(int* x) { x[threadIdx.x] += 100; __threadfence(); }
  __global__ void thousands(int* x) { x[threadIdx.x] += 1000; })";
constexpr std::array kCounters = {"ones", "tens", "hundreds", "thousands"};

enum class Way : uint8_t { kQueue, kSubmit, kBackground };

struct Aftermath {
  std::string errors = {};
  bool was_refused_whole = false;
  std::map<std::string, int> runs = {};
};

// `fails` is asked for each call, until the results are read.
Aftermath run_failing(Way way, const std::function<absl::Status(const char*)>& fails) {
  const auto faults = std::make_shared<Faults>();
  Aftermath aftermath;
  {
    policy::Policy policy({});
    const Device device =
        open_faulty("interpreter", faults, policy,
                    {.compilation = way == Way::kBackground ? Compilation::kBackground
                                                            : Compilation::kSynchronous});
    const Module module = load(device, kCounting);
    const std::array sums = {device.alloc<int>(4), device.alloc<int>(4)};
    Queue queue(device);
    const Batch batch = queue.batch();
    const auto launch_all = [&] {
      for (size_t i = 0; i < kCounters.size(); ++i)
        queue.launch(module[kCounters[i]], {1, 4}, sums[i / 2]);
    };
    const auto succeeds = [&](const auto& call) {
      try {
        call();
        return true;
      } catch (const Error& error) {
        aftermath.errors += error.what();
        return false;
      }
    };
    SubmissionBuilder builder(device);
    builder.capture(queue, launch_all);
    const RunGuard run(builder.finish());
    std::mutex mutex;
    faults->on_call = [&](const char* call) {
      const std::scoped_lock lock(mutex);
      return fails(call);
    };
    aftermath.was_refused_whole =
        !succeeds([&] { way == Way::kSubmit ? queue.submit(run) : launch_all(); });
    succeeds([&] { queue.finish(); });
    device.wait_for_background();
    faults->on_call = nullptr;
    succeeds([&] { queue.finish(); });
    int total = queue.read(sums[0])[3] + queue.read(sums[1])[3];
    for (const char* name : kCounters) aftermath.runs[name] = std::exchange(total, total / 10) % 10;
  }
  EXPECT_EQ(faults->code_mark.use_count(), 1);
  EXPECT_EQ(faults->memory_mark.use_count(), 1);
  return aftermath;
}

class FaultSweep : public ::testing::TestWithParam<Way> {};

// Returns whether the program makes so many calls of that kind.
bool check_failure(Way way, const std::string& kind, int doomed, absl::StatusCode code) {
  int calls = 0;
  const Aftermath aftermath = run_failing(way, [&](const char* call) {
    return call == kind && calls++ == doomed ? absl::Status(code, "injected") : absl::OkStatus();
  });
  SCOPED_TRACE(kind + " " + std::to_string(doomed) + ": " + aftermath.errors);
  if ((kind == "end_epoch" && calls > doomed) || aftermath.was_refused_whole) {
    EXPECT_THAT(aftermath.errors, HasSubstr("injected"));
  }
  for (const auto& [name, runs] : aftermath.runs) {
    const bool is_named =
        aftermath.errors.find("'" + name + "' did not run: injected") != std::string::npos;
    EXPECT_EQ(runs, is_named || aftermath.was_refused_whole ? 0 : 1) << name;
  }
  return calls > doomed;
}

TEST_P(FaultSweep, EachLaunchRunsOnceOrIsNamed) {
  for (const absl::StatusCode code :
       {absl::StatusCode::kResourceExhausted, absl::StatusCode::kInternal}) {
    for (const std::string kind : {"compile", "load", "allocate", "clear", "submit", "end_epoch"}) {
      int doomed = 0;
      while (check_failure(GetParam(), kind, doomed, code)) ++doomed;
      EXPECT_GT(doomed, 0) << kind;
    }
  }
}

TEST_P(FaultSweep, ALostDeviceIsAnErrorAndRunsNothingTwice) {
  for (int first = 0, calls = 0; first <= calls; ++first) {
    calls = 0;
    const Aftermath aftermath = run_failing(GetParam(), [&](const char* /*call*/) {
      return calls++ < first ? absl::OkStatus() : absl::AbortedError("the device is lost");
    });
    const bool has_all_run =
        std::ranges::all_of(aftermath.runs, [](const auto& one) { return one.second == 1; });
    if (!has_all_run || (calls > first && GetParam() != Way::kBackground)) {
      EXPECT_THAT(aftermath.errors, HasSubstr("the device is lost")) << first;
    }
    EXPECT_THAT(aftermath.runs, Each(::testing::Pair(::testing::_, ::testing::Le(1))));
  }
}

TEST_P(FaultSweep, ALateFaultNamesTheLaunchesOfItsEpoch) {
  int submits = 0;
  const Aftermath aftermath = run_failing(GetParam(), [&](const std::string& call) {
    submits += call == "submit" ? 1 : 0;
    return call == "end_epoch" && submits > 0 ? absl::AbortedError("injected") : absl::OkStatus();
  });
  EXPECT_THAT(aftermath.errors,
              ::testing::ContainsRegex("injected; while running (one of )?'ones"));
}

INSTANTIATE_TEST_SUITE_P(Ways, FaultSweep,
                         ::testing::Values(Way::kQueue, Way::kSubmit, Way::kBackground));

TEST(Faults, ACompilerThatThrowsCostsOnlyTheFusion) {
  policy::Policy policy({});
  const auto faults =
      std::make_shared<Faults>(Faults{.on_compile = [] { throw std::bad_alloc(); }});
  const Device device = open_faulty("interpreter", faults, policy);
  const Module module = load(device, kCounting);
  const Buffer<int> sum = device.alloc<int>(4);
  Queue queue(device);
  const Batch batch = queue.batch();
  for (const char* name : {"ones", "tens"}) queue.launch(module[name], {1, 4}, sum);
  EXPECT_THAT(queue.read(sum), Each(11));
  EXPECT_EQ(queue.statistics().fallbacks, 1U);
}

}  // namespace
}  // namespace sarek::test
