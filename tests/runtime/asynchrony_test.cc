// The CPU's queues are asynchronous by a thread of their own, which a forked child lacks.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Asynchrony : public Fusion {
 protected:
  void open(Compilation mode) {
    faults->is_synchronous = true;
    use(open_faulty("cpu", faults, policy::Policy::of_process(), {.compilation = mode}));
    queue = Queue(device);
    a = device.upload(std::vector<float>(kN, 1));
    t = device.alloc<float>(kN);
    out = device.alloc<float>(kN);
  }

  void steps() {
    map("scale", a, t, 2, kN);
    map("scale", t, out, 3, kN);
  }

  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();
};

TEST_F(Asynchrony, WhileAKernelRunsNeitherAskingNorLaunchingWaits) {
  open(Compilation::kSynchronous);
  std::promise<void> started;
  std::promise<void> released;
  faults->on_submit = [&, release = released.get_future().share()](const std::string&) {
    started.set_value();
    release.wait();
  };
  const Batch batch = queue.batch();
  steps();
  const Event event = queue.record();
  EXPECT_FALSE(event.done());
  started.get_future().wait();

  EXPECT_FALSE(event.done());
  std::vector<float> host(kN);
  map("scale", out, out, 5, kN);
  const Event read = queue.read_async(out, host);
  Queue other(device);
  const Buffer<float> unrelated = device.alloc<float>(kN);
  other.fill(unrelated, 4);
  EXPECT_THAT(other.read(unrelated), Each(4));

  released.set_value();
  read.wait();
  EXPECT_TRUE(event.done());
  EXPECT_THAT(host, Each(30));
  EXPECT_EQ(queue.statistics().issued, 2U);
}

TEST_F(Asynchrony, FlushAndAnExternalStepFindTheKernelsFinished) {
  use(Device::open("cpu"));
  queue = Queue(device, {.max_delay = std::chrono::hours(1)});
  std::vector<float> host(kN, 1);
  const Buffer<float> x = device.adopt<float>(host.data(), kN);
  map("scale", x, x, 2, kN);
  queue.flush();
  EXPECT_THAT(host, Each(2));
  map("scale", x, x, 2, kN);
  queue.native_stream();
  EXPECT_THAT(host, Each(4));
  map("scale", x, x, 2, kN);
  queue.external({.reads = {x}}, [&](const ExternalStep&) { EXPECT_THAT(host, Each(8)); });
}

TEST_F(Asynchrony, LaunchesThatNobodyWaitsForRunByThemselves) {
  for (const Compilation mode : {Compilation::kBackground, Compilation::kSynchronous}) {
    open(mode);
    steps();
    while (queue.statistics().issued == 0) std::this_thread::yield();
    EXPECT_THAT(queue.read(out), Each(6));
  }
}

TEST_F(Asynchrony, ExitRunsTheHostCallsOfQueuesThatWaitForEachOther) {
  const auto exit_with_calls = [&] {
    open(Compilation::kSynchronous);
    Queue first(device);
    for (int i = 0; i < 200; ++i) first.call([] { std::this_thread::yield(); });
    queue.wait(first.record());
    queue.call([] { std::fputs("the last", stderr); });
    const HostEvent never(device);
    queue.wait(never.event());
    std::exit(0);
  };
  EXPECT_EXIT(exit_with_calls(), ::testing::ExitedWithCode(0), "the last");
}

TEST_F(Asynchrony, AForkedChildMayLeaveAndTheParentGoesOn) {
  const auto fork_and_leave = [&] {
    open(Compilation::kBackground);
    steps();
    queue.finish();
    steps();
    if (fork() == 0) {
      alarm(60);
      // As when it leaves main().
      queue = Queue(Device::open("interpreter"));
      use(Device::open("interpreter"));
      a = t = out = {};
      std::exit(7);
    }
    int status = 0;
    wait(&status);
    std::exit(queue.read(out) == std::vector<float>(kN, 6) && WIFEXITED(status)
                  ? WEXITSTATUS(status)
                  : 1);
  };
  EXPECT_EXIT(fork_and_leave(), ::testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace sarek::test
