// Proofs and compilations in the background, and the trials of their results.
#include <future>
#include <thread>

#include "jit/fusion/trial.h"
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

  Submission record() {
    SubmissionBuilder builder(device);
    builder.capture(queue, [&] { steps(); });
    return builder.finish();
  }

  void slow_fused_kernels() {
    faults->on_submit = [] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
  }

  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();
};

TEST_F(Background, APassProvesTheNextCompilesAndTheThirdIsFused) {
  EXPECT_THAT(passes(3, [&] { steps(); }), ElementsAre(2, 2, 1));
  EXPECT_THAT(queue.read(out), Each(6));
  EXPECT_THAT(decisions, HasSubstr("fused scale + add (epilogue)"));
}

TEST_F(Background, NoLaunchWaitsForAFusedKernel) {
  std::promise<void> started;
  std::promise<void> released;
  faults->on_compile = [&, release = released.get_future().share()] {
    started.set_value();
    release.wait();
  };
  passes(1, [&] { steps(); });
  const RunGuard run(record());
  pass();
  started.get_future().wait();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(pass(), 2U);
    EXPECT_EQ(pass([&] { queue.submit(run); }), 2U);
  }
  released.set_value();
  device.wait_for_background();
  EXPECT_EQ(pass([&] { queue.submit(run); }), 1U);
  EXPECT_THAT(queue.read(out), Each(18));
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
  EXPECT_THAT(decisions, HasSubstr("was timed, and is slower than its members"));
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
  passes(kSequences, [&] {
    for (int i = 0; i < 10; ++i)
      map(dice.pick({"positives", "thirds", "leaky", "rectified", "placed", "twice"}), t, t, kN);
  });
  EXPECT_EQ(compiled, 0);
  EXPECT_LE(device.statistics().proofs, 9U * kSequences);
}

TEST_F(Background, ADeviceMayGoWhileItCompiles) {
  std::promise<void> started;
  faults->on_compile = [&] { started.set_value(); };
  passes(1, [&] { steps(); });
  pass();
  started.get_future().wait();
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
    passes(1, [&] { steps(); });
    pass();
    started.get_future().wait();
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
