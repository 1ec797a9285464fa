// Proofs and compilations in the background, and the trials of their results.
#include <future>
#include <thread>

#include "jit/fusion/trial.h"
#include "runtime/api/checks.h"
#include "tests/support/dice.h"
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Background : public Fusion {
 protected:
  void SetUp() override { open(Compilation::kBackground); }

  void open(Compilation mode) {
    use(open_faulty("cpu", faults, policy::Policy::of_process(), {.compilation = mode}));
    queue = Queue(device);
    out = device.upload(std::vector<float>(kN, 0));
    a = device.upload(std::vector<float>(kN, 1));
    t = device.alloc<float>(kN);
  }

  // Adds 2 to `out`.
  void steps() {
    map("scale", a, t, 2, kN);
    map("add", t, out, out, kN);
  }

  // These return how many launches were issued.
  uint64_t pass(const std::function<void()>& work) {
    const uint64_t before = queue.statistics().issued;
    const Batch batch = queue.batch();
    work();
    queue.finish();
    return queue.statistics().issued - before;
  }
  uint64_t pass() {
    return pass([&] { steps(); });
  }
  std::vector<uint64_t> passes(int count, const std::function<void()>& work) {
    std::vector<uint64_t> issued;
    for (; count > 0; --count, device.wait_for_background()) issued.push_back(pass(work));
    return issued;
  }

  // Returns how many it took.
  int passes_until(const std::future<void>& event) {
    int count = 0;
    for (; event.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready; ++count)
      pass();
    return count;
  }

  Submission record() {
    SubmissionBuilder builder(device);
    builder.capture(queue, [&] { steps(); });
    return builder.finish();
  }

  void slow_fused_kernels() {
    faults->on_submit = [](const std::string&) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    };
  }

  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();
};

TEST_F(Background, AfterOnePassAndTheBackgroundTheNextIsFused) {
  EXPECT_THAT(passes(2, [&] { steps(); }), ElementsAre(2, 1));
  EXPECT_THAT(queue.read(out), Each(4));
  EXPECT_THAT(decisions, HasSubstr("fused scale + add (epilogue)"));
}

TEST_F(Background, NoLaunchWaitsForAFusedKernel) {
  std::promise<void> started;
  std::promise<void> released;
  faults->on_compile = [&, release = released.get_future().share()] {
    started.set_value();
    release.wait();
  };
  const RunGuard run(record());
  const int earlier = passes_until(started.get_future());
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(pass(), 2U);
    EXPECT_EQ(pass([&] { queue.submit(run); }), 2U);
  }
  released.set_value();
  device.wait_for_background();
  EXPECT_EQ(pass([&] { queue.submit(run); }), 1U);
  EXPECT_THAT(queue.read(out), Each(2 * (earlier + 7)));
}

TEST_F(Background, PrepareWaitsForBothFormsAndTheFirstSubmitsAreTimed) {
  slow_fused_kernels();
  const RunGuard run(record());
  queue.prepare(run);
  const DeviceStatistics prepared = device.statistics();
  EXPECT_EQ(pass([&] { queue.submit(run); }), 1U);
  passes(2 * jit::Trial::kSamples, [&] { queue.submit(run); });
  EXPECT_THAT(passes(3, [&] { queue.submit(run); }), Each(2));
  EXPECT_THAT(queue.read(out), Each(28));
  EXPECT_EQ(device.statistics().compilations, prepared.compilations);
  EXPECT_EQ(device.statistics().allocated_bytes, prepared.allocated_bytes);
}

TEST_F(Background, AFailedCompilationIsCountedOnceAndCostsNoResult) {
  faults->of_fused_kernels = Failure::kCompile;
  EXPECT_THAT(passes(5, [&] { steps(); }), Each(2));
  EXPECT_THAT(queue.read(out), Each(10));
  EXPECT_EQ(queue.statistics().fallbacks, 1U);
  EXPECT_EQ(faults->injected, 1);
  EXPECT_THAT(decisions, HasSubstr("its members run as submitted: injected"));
}

TEST_F(Background, AFusionThatLosesIsDropped) {
  slow_fused_kernels();
  passes(14, [&] { steps(); });
  EXPECT_THAT(passes(4, [&] { steps(); }), Each(2));
  EXPECT_EQ(queue.statistics().fused, 1U + jit::Trial::kSamples);
  EXPECT_THAT(queue.read(out), Each(36));
  EXPECT_THAT(decisions,
              ::testing::ContainsRegex("are slower together: [0-9.]+ us against [0-9.]+ us"));
}

TEST_F(Background, InASubmitTooAFusionThatLosesIsDropped) {
  slow_fused_kernels();
  const RunGuard run(record());
  passes(15, [&] { queue.submit(run); });
  const uint64_t fused = queue.statistics().fused;
  EXPECT_GT(fused, 0U);
  EXPECT_THAT(passes(4, [&] { queue.submit(run); }), Each(2));
  EXPECT_THAT(queue.read(out), Each(38));
}

TEST_F(Background, TheSynchronousModeFusesAtOnceAndTimesNothing) {
  open(Compilation::kSynchronous);
  slow_fused_kernels();
  EXPECT_THAT(passes(3, [&] { steps(); }), Each(1));
}

TEST_F(Background, SequencesThatNeverRepeatAreNotCompiled) {
  int compiled = 0;
  faults->on_compile = [&] { ++compiled; };
  Dice dice(1);
  constexpr int kSequences = 60;
  for (int sequence = 0; sequence < kSequences; ++sequence) {
    const uint64_t proofs = device.statistics().proofs;
    pass([&] {
      for (int i = 0; i < 10; ++i)
        map(dice.pick({"positives", "thirds", "leaky", "rectified", "placed", "twice"}), t, t, kN);
    });
    // Waiting for the background would have it compile.
    for (int i = 0; i < 20 && device.statistics().proofs < proofs + 5; ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  EXPECT_GT(device.statistics().proofs, 0U);
  use(Device::open("interpreter"));
  queue = Queue(device);
  EXPECT_EQ(compiled, 0);
}

TEST_F(Background, AGroupThatLosesKeepsItsOtherLinks) {
  // Each launch is slow, and so a fusion wins, unless it has that one link.
  faults->on_call = [](const char* call) {
    if (call == std::string("submit")) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return absl::OkStatus();
  };
  faults->on_submit = [](const std::string& name) {
    if (name.find("thirds+mul") != std::string::npos)
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
  };
  const auto work = [&] {
    map("scale", a, t, 2, kN);
    map("scale", t, t, 2, kN);
    map("thirds", t, t, kN);
    map("mul", t, a, out, kN);
    map("add", out, a, out, kN);
  };
  passes(100, work);
  hear_decisions_afresh();
  EXPECT_THAT(passes(3, work), Each(2));
  EXPECT_THAT(decisions,
              AllOf(HasSubstr("\nfused scale + thirds ("), HasSubstr("\nfused mul + add (")));
  EXPECT_THAT(queue.read(out.view(0, 3)), ElementsAre(5, 5, 7));
}

TEST_F(Background, AFusionThatCannotPayIsPutOffUntilSomebodyWaits) {
  constexpr int kLarge = 1 << 25;
  const Buffer<float> large = device.alloc<float>(kLarge);
  const auto work = [&] {
    launch("fenced", cover(kLarge), large, large, 0);
    launch("scale", {1, 1}, a, t, 2, 1);
    launch("add", {1, 1}, t, out, out, 1);
  };
  for (int i = 0; i < 3; ++i) EXPECT_EQ(pass(work), 3U);
  EXPECT_EQ(device.statistics().proofs, 0U);
  EXPECT_THAT(decisions, HasSubstr("a proof could cost more time than fusing them would save"));
  device.wait_for_background();
  EXPECT_EQ(pass(work), 2U);
  EXPECT_THAT(queue.read(out.view(0, 2)), ElementsAre(8, 0));
}

TEST_F(Background, AValueThatMovesSparesTheOtherFusionsAndIsNotProvedByTheCaller) {
  b = device.alloc<float>(size_t{kN} * kN);
  SubmissionBuilder builder(device);
  builder.capture(queue, [&] {
    steps();
    map("fenced", a, t, kN);
    for (int i = 0; i < 2; ++i) map("strided", b, b, 2, 0, 2, 0, kN);
  });
  builder.share("from_step");
  builder.share("to_step");
  const RunGuard run(builder.finish());
  queue.prepare(run);
  // The only thread that may prove is kept busy.
  std::promise<void> started;
  std::promise<void> released;
  faults->on_compile = [&, release = released.get_future().share(), is_first = true]() mutable {
    if (std::exchange(is_first, false)) started.set_value();
    release.wait();
  };
  const std::future<void> is_busy = started.get_future();
  while (is_busy.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
    pass([&] {
      for (int i = 0; i < 2; ++i) map("mul", a, a, t, kN);
    });
  }
  const uint64_t proofs = device.statistics().proofs;
  const uint64_t fused = queue.statistics().fused;
  run.set("from_step", 3);
  run.set("to_step", 3);
  // The first round of a trial is fused.
  EXPECT_EQ(pass([&] { queue.submit(run); }), 4U);
  EXPECT_EQ(queue.statistics().fused, fused + 1);
  EXPECT_EQ(device.statistics().proofs, proofs);
  EXPECT_THAT(queue.read(out), Each(2));
  released.set_value();
}

TEST_F(Background, WithNoTimeForPlanningTheOldNodesServeAndNewSequencesRunAsTheyAre) {
  b = device.alloc<float>(size_t{2} * kN);
  const auto work = [&](int shift) {
    steps();
    map("fenced", a, t, kN);
    map("scale", a, b, 3, kN);
    map("strided", b, t, 1, shift, 1, 0, kN);
  };
  // A slow launch makes sure that every trial is won.
  faults->on_call = [](const std::string& call) {
    if (call == "submit") std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return absl::OkStatus();
  };
  EXPECT_EQ(passes(30, [&] { work(0); }).back(), 3U);
  jit::PlanningBudget& budget = detail::Access::state(device)->fuser.planning;
  budget.charge(jit::PlanningBudget::Clock::now() - std::chrono::hours(1));
  const uint64_t proofs = device.statistics().proofs;

  EXPECT_EQ(pass([&] { work(100); }), 4U);
  EXPECT_THAT(queue.read(t.view(kN - 101, 2)), ElementsAre(4, 1));
  EXPECT_EQ(pass([&] { work(0); }), 3U);
  EXPECT_THAT(queue.read(t), Each(4));
  EXPECT_EQ(pass(), 2U);
  EXPECT_EQ(device.statistics().proofs, proofs);
  device.wait_for_background();
  EXPECT_EQ(passes(30, [&] { steps(); }).back(), 1U);
  EXPECT_THAT(queue.read(out), Each(2 * 63));
}

TEST_F(Background, ADeviceMayGoWhileItCompiles) {
  std::promise<void> started;
  faults->on_compile = [&] { started.set_value(); };
  passes_until(started.get_future());
  use(Device::open("interpreter"));
  queue = Queue(device);
  out = a = t = {};
  EXPECT_EQ(faults.use_count(), 1);
}

TEST_F(Background, ExitWaitsForACompilation) {
  const auto exit_while_compiling = [&] {
    std::promise<void> started;
    faults->on_compile = [&] {
      started.set_value();
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      std::fputs("went on", stderr);
    };
    passes_until(started.get_future());
    std::exit(0);
  };
  EXPECT_EXIT(exit_while_compiling(), ::testing::ExitedWithCode(0), "went on");
}

TEST(Trial, TheBestTimesOfOneSizeDecide) {
  using State = jit::Trial::State;
  const auto run = [](jit::Trial& trial, int turns, double fused_seconds, double unfused_seconds,
                      int threads = 100) {
    int timed = 0;
    for (; turns > 0; --turns) {
      const auto [is_fused, is_timed] = trial.next(threads);
      if (is_timed) trial.record(is_fused, is_fused ? fused_seconds : unfused_seconds);
      timed += is_timed ? 1 : 0;
    }
    return timed;
  };
  jit::Trial clear;
  EXPECT_EQ(run(clear, 3, 2, 1), 2);
  EXPECT_EQ(run(clear, 3, 0, 9, 200), 0);
  EXPECT_EQ(run(clear, 20, 2, 9), 8);
  EXPECT_EQ(clear.state(), State::kLost);
  EXPECT_FALSE(clear.next(100).is_fused);
  for (const auto& [ratio, outcome] : {std::pair(1.05, State::kLost), {1.01, State::kWon}}) {
    jit::Trial close;
    EXPECT_EQ(run(close, 99, ratio, 1), 2 * jit::Trial::kSamplesIfClose);
    EXPECT_EQ(close.state(), outcome);
  }
}

TEST(Trial, LaunchesOfUnequalWorkInRotationDoNotSwayIt) {
  for (const int period : {2, 3, 4}) {
    for (int shortest = 0; shortest < period; ++shortest) {
      for (const double ratio : {0.7, 1.4}) {
        jit::Trial trial;
        for (int turn = 0; turn <= 2 * jit::Trial::kSamples; ++turn) {
          const auto [is_fused, is_timed] = trial.next(100);
          const double work = turn % period == shortest ? 1 : 3;
          if (is_timed) trial.record(is_fused, is_fused ? ratio * work : work);
        }
        EXPECT_EQ(trial.state(), ratio > 1 ? jit::Trial::State::kLost : jit::Trial::State::kWon)
            << shortest << " of " << period;
      }
    }
  }
}

TEST(Exit, FromACallbackThatHoldsALockDoesNotHang) {
  const auto exit_in_callback = [] {
    const Device device = Device::open("interpreter", {.compilation = Compilation::kSynchronous});
    const Kernel tell = load(device, R"(__global__ void k() { printf("."); })")["k"];
    device.on_decision([](const Decision&) { std::exit(3); });
    Queue queue(device, {.max_delay = std::chrono::hours(1)});
    for (int i = 0; i < 2; ++i) queue.launch(tell, {1, 1});
    Queue(device).launch(tell, {1, 1});
  };
  EXPECT_EXIT(exit_in_callback(), ::testing::ExitedWithCode(3), "");
}

}  // namespace
}  // namespace sarek::test
