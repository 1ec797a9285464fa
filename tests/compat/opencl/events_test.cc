// Order, events and callbacks, and what they do to fusion.
#include <atomic>
#include <future>
#include <thread>

#include "tests/compat/opencl/platform_test.h"

namespace sarek::test {
namespace {

using Events = Platform;
using Counts = std::pair<int, int>;

TEST_F(Events, ProfilingFlushesMarkersAndReleasesEndNoFusion) {
  queue = new_queue(CL_QUEUE_PROFILING_ENABLE);
  cl_mem x = new_buffer();
  cl_mem temporary = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  const std::array events = {new_event(), new_event(), new_event()};
  launch(temporary, x, 2, 1, {}, events[0]);
  OK(clFlush(queue));
  OK(clEnqueueBarrierWithWaitList(queue, 1, events[0], nullptr));
  launch(temporary, temporary, 3, 0, {*events[0]}, events[1]);
  launch(x, temporary, 1, 4, {}, events[2]);
  OK(clReleaseMemObject(temporary));
  EXPECT_EQ(read(x), line(6, 7));
  std::vector<cl_ulong> times;
  for (cl_event* event : events) {
    const auto time = [&](cl_profiling_info name) {
      return ask<cl_ulong>(clGetEventProfilingInfo, *event, name);
    };
    EXPECT_LE(time(CL_PROFILING_COMMAND_QUEUED), time(CL_PROFILING_COMMAND_SUBMIT));
    EXPECT_LE(time(CL_PROFILING_COMMAND_SUBMIT), time(CL_PROFILING_COMMAND_START));
    EXPECT_LT(time(CL_PROFILING_COMMAND_START), time(CL_PROFILING_COMMAND_END));
    times.push_back(time(CL_PROFILING_COMMAND_START));
  }
  EXPECT_TRUE(std::ranges::is_sorted(times));
  // On a device with a driver a time is visible work, which the timer may issue.
  if (ask_text(clGetDeviceInfo, device, CL_DEVICE_NAME).starts_with("Sarek cpu")) {
    EXPECT_EQ(launch_counts(), Counts(3, 1));
  }
}

TEST_F(Events, AFaultFailsItsEventAndTheQueueGoesOn) {
  if (!ask_text(clGetDeviceInfo, device, CL_DEVICE_NAME).starts_with("Sarek interpreter"))
    GTEST_SKIP() << "only the interpreter survives a stray store";
  cl_mem x = new_buffer();
  cl_event* sound = new_event();
  cl_event* faulty = new_event();
  launch(x, x, 2, 0, {}, sound);
  OK(clWaitForEvents(1, sound));
  cl_kernel stray = kernel_of(built("kernel void k(global int* a) { a[a[1] << 20] = 1; }"), "k");
  set(stray, new_buffer());
  OK(clEnqueueTask(queue, stray, 0, nullptr, faulty));
  EXPECT_EQ(clWaitForEvents(1, faulty), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(status_of(*faulty), CL_OUT_OF_RESOURCES);
  EXPECT_EQ(status_of(*sound), CL_COMPLETE);
  launch(x, x, 1, 1);
  EXPECT_EQ(read(x), line(2, 1));
}

// Callbacks stop as the process exits, except while an exit handler waits.
TEST_F(Events, AnExitHandlerCanWaitForWhatACallbackDoes) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  static cl_command_queue own_queue = queue;
  static cl_context own_context = context;
  static const auto pass_through_callback = [] {
    cl_event gate = clCreateUserEvent(own_context, nullptr);
    cl_event marker = nullptr;
    clEnqueueMarkerWithWaitList(own_queue, 0, nullptr, &marker);
    const auto open = [](cl_event /*own*/, cl_int status, void* its_gate) {
      clSetUserEventStatus(static_cast<cl_event>(its_gate), status);
    };
    clSetEventCallback(marker, CL_COMPLETE, open, gate);
    return clWaitForEvents(1, &gate);
  };
  const auto run = [] {
    if (std::atexit([] { std::_Exit(pass_through_callback() == CL_SUCCESS ? 7 : 1); }) == 0)
      std::exit(pass_through_callback());
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(7), "");
}

TEST_F(Events, TimeIssuesNothingForAFinishedTransferOrAnotherQueuesEvent) {
  cl_mem x = new_buffer();
  cl_event* written = new_event();
  cl_event* marker = new_event();
  OK(clEnqueueMarkerWithWaitList(new_queue(0), 0, nullptr, marker));
  launch(x, x, 2, 0);
  OK(clEnqueueWriteBuffer(queue, new_buffer(), CL_FALSE, 0, sizeof kCount, &kCount, 0, nullptr,
                          written));
  launch(x, x, 1, 1, {*marker});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  launch(x, x, 3, 0);
  EXPECT_EQ(read(x), line(6, 3));
  EXPECT_EQ(launch_counts(), Counts(3, 1));
}

TEST_F(Events, AQueueTakesThousandsOfWaitsWithoutACommandOfItsOwn) {
  cl_mem x = new_buffer();
  cl_command_queue other = new_queue(0);
  constexpr int kLaunches = 5000;
  for (int turn = 0; turn < kLaunches; ++turn) {
    cl_event event = nullptr;
    launch(x, x, 1, 1, {}, &event);
    OK(clEnqueueBarrierWithWaitList(other, 1, &event, nullptr));
    OK(clReleaseEvent(event));
  }
  EXPECT_EQ(read(x, kCount, other), line(1, kLaunches));
}

TEST_F(Events, ACallbackComesWithoutAWait) {
  cl_mem x = new_buffer();
  cl_event* event = new_event();
  launch(x, x, 2, 0);
  launch(x, x, 1, 5, {}, event);
  std::promise<cl_int> called;
  OK(clSetEventCallback(
      *event, CL_COMPLETE,
      [](cl_event own, cl_int status, void* promise) {
        static_cast<std::promise<cl_int>*>(promise)->set_value(status + status_of(own));
      },
      &called));
  EXPECT_EQ(called.get_future().get(), CL_COMPLETE);
  EXPECT_EQ(read(x), line(2, 5));
  OK(clFinish(queue));
}

TEST_F(Events, AfterABlockingReadEveryEarlierCommandIsComplete) {
  cl_mem x = new_buffer();
  cl_mem other = new_buffer();
  cl_event* unrelated = new_event();
  launch(other, other, 2, 0, {}, unrelated);
  EXPECT_EQ(read(x), line(1, 0));
  EXPECT_EQ(status_of(*unrelated), CL_COMPLETE);
}

TEST_F(Events, NothingFusesAcrossAnOpenUserEventAndNothingWaitsForIt) {
  cl_mem x = new_buffer();
  cl_event gate = new_gate();
  const std::array events = {new_event(), new_event()};
  launch(x, x, 2, 0);
  launch(x, x, 1, 1, {}, events[0]);
  launch(x, x, 3, 0, {gate}, events[1]);
  launch(x, x, 1, 2);
  OK(clWaitForEvents(1, events[0]));
  EXPECT_EQ(read(x, kCount, new_queue(0)), line(2, 1));
  EXPECT_EQ(status_of(*events[1]), CL_QUEUED);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT_EQ(clSetUserEventStatus(gate, CL_COMPLETE), CL_INVALID_OPERATION);
  EXPECT_EQ(read(x), line(6, 5));
  EXPECT_EQ(launch_counts(), Counts(4, 2));
}

TEST_F(Events, OutOfOrderACommandPassesOneThatIsHeldButNotABarrier) {
  queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_mem x = new_buffer();
  cl_mem y = new_buffer();
  cl_event gate = new_gate();
  const std::array events = {new_event(), new_event()};
  launch(x, x, 2, 0, {gate});
  launch(y, y, 3, 0, {}, events[0]);
  OK(clWaitForEvents(1, events[0]));
  OK(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr));
  launch(y, x, 1, 1, {}, events[1]);
  EXPECT_EQ(status_of(*events[1]), CL_QUEUED);
  const std::jthread opener([&] { clSetUserEventStatus(gate, CL_COMPLETE); });
  OK(clFinish(queue));
  EXPECT_EQ(read(y), line(2, 1));
}

TEST_F(Events, AFailedUserEventCancelsWhatWaitsForIt) {
  cl_mem x = new_buffer();
  cl_event gate = new_gate();
  const std::array events = {new_event(), new_event()};
  launch(x, x, 2, 0, {gate}, events[0]);
  launch(x, x, 3, 0, {*events[0]}, events[1]);
  launch(x, x, 1, 7);
  cl_int told = 0;
  OK(clSetEventCallback(
      *events[1], CL_COMPLETE,
      [](cl_event /*own*/, cl_int status, void* to) { *static_cast<cl_int*>(to) = status; },
      &told));
  OK(clSetUserEventStatus(gate, -1));
  EXPECT_EQ(clWaitForEvents(1, events[1]), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(told, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EXPECT_EQ(read(x), line(1, 7));
}

TEST_F(Events, AHeldCommandKeepsItsArgumentsAsTheyWere) {
  cl_mem x = new_buffer();
  cl_mem early = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  cl_event gate = new_gate();
  launch(early, x, 2, 3, {gate});
  constexpr int kChain = 300;
  for (int i = 0; i < kChain; ++i) launch(early, early, 1, 1);
  launch(x, early, 1, 0);
  OK(clReleaseMemObject(early));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT_EQ(read(x), line(2, 3 + kChain));
}

TEST_F(Events, ThreadsHandWorkFromQueueToQueue) {
  constexpr int kThreads = 4;
  constexpr int kTurns = 20;
  cl_mem x = new_buffer();
  set(affine, x, x, 1, 1);
  std::vector<cl_command_queue> queues(kThreads);
  std::ranges::generate(queues, [&] { return new_queue(0); });
  std::vector<cl_event> batons(kThreads * kTurns + 1);
  std::ranges::generate(batons, [&] { return new_gate(); });
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int own = 0; own < kThreads; ++own) {
      threads.emplace_back([&, own] {
        for (int turn = own; turn < kThreads * kTurns; turn += kThreads) {
          cl_event done = nullptr;
          const auto pass_on = [](cl_event /*own*/, cl_int status, void* next) {
            clSetUserEventStatus(static_cast<cl_event>(next), status);
          };
          failures += static_cast<int>(
              clEnqueueNDRangeKernel(queues[own], affine, 1, nullptr, &kCount, nullptr, 1,
                                     &batons[turn], &done) != CL_SUCCESS ||
              clSetEventCallback(done, CL_COMPLETE, pass_on, batons[turn + 1]) != CL_SUCCESS ||
              clReleaseEvent(done) != CL_SUCCESS);
        }
      });
    }
    OK(clSetUserEventStatus(batons.front(), CL_COMPLETE));
  }
  ASSERT_EQ(failures, 0);
  OK(clWaitForEvents(1, &batons.back()));
  EXPECT_EQ(read(x), line(1, kThreads * kTurns));
}

}  // namespace
}  // namespace sarek::test
