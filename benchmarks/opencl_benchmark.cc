// The same launches as raw OpenCL enqueues, and as a submission. Times are for one launch, until
// the device has finished; the CPU column is the calling thread's part.
#include <CL/cl.h>
#include <benchmark/benchmark.h>

#include <stdexcept>
#include <string>

#include "sarek/sarek.h"

namespace sarek {
namespace {

constexpr const char* kSource =
    "kernel void add(global int* x, int by) { x[get_global_id(0)] += by; }";
constexpr int kLaunches = 256;
constexpr size_t kThreads = 32;

void check(cl_int result) {
  if (result != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(result));
}

// Chains of range(0) launches, each on a buffer of its own. One in eight has a value that changes.
struct Work {
  explicit Work(const benchmark::State& state) : chain(static_cast<int>(state.range(0))) {
    for (int i = 0; i < kLaunches; i += chain) buffers.push_back(device.alloc<int>(kThreads));
  }

  static int addend(int launch, int pass) { return launch % 8 == 0 ? pass % 2 : 1; }

  template <typename Pass>
  void time(benchmark::State& state, const Pass& pass) {
    int passes = 0;
    for (; passes < 2; ++passes) pass(passes);
    if (queue.read(buffers[0])[0] != 2 * chain - 1) state.SkipWithError("the result is wrong");
    while (state.KeepRunningBatch(kLaunches)) pass(passes++);
  }

  const int chain;
  const Device device = Device::open("opencl", {.compilation = Compilation::kSynchronous});
  Queue queue{device};
  std::vector<Buffer<int>> buffers;
};

void raw_enqueues(benchmark::State& state) {
  Work work(state);
  const char* source = kSource;
  cl_program program = clCreateProgramWithSource(
      static_cast<cl_context>(work.device.native_context().context), 1, &source, nullptr, nullptr);
  check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "add", nullptr);
  std::vector<void*> objects;
  objects.reserve(work.buffers.size());
  for (const Buffer<int>& buffer : work.buffers)
    objects.push_back(work.queue.native_memory(buffer).handle);
  auto* const stream = static_cast<cl_command_queue>(work.queue.native_stream());
  work.time(state, [&](int pass) {
    for (int i = 0; i < kLaunches; ++i) {
      const int by = Work::addend(i, pass);
      check(
          clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void*>(&objects[i / work.chain])));
      check(clSetKernelArg(kernel, 1, sizeof(by), &by));
      check(clEnqueueNDRangeKernel(stream, kernel, 1, nullptr, &kThreads, &kThreads, 0, nullptr,
                                   nullptr));
    }
    check(clFinish(stream));
  });
  clReleaseKernel(kernel);
  clReleaseProgram(program);
}

void replay(benchmark::State& state) {
  Work work(state);
  const Kernel add = work.device.load_source(kSource, Language::kOpenCl)["add"];
  SubmissionBuilder builder(work.device);
  for (int i = 0; i < kLaunches; ++i)
    builder.launch(add, {1, kThreads}, work.buffers[i / work.chain], 1);
  const Submission submission = builder.finish();
  const RunGuard run(submission);
  work.time(state, [&](int pass) {
    for (int i = 0; i < kLaunches; i += 8)
      run.set(submission.blocks()[i], "by", Work::addend(i, pass));
    work.queue.submit(run);
    work.queue.finish();
  });
}

void for_chains(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("chain")->Arg(1)->Arg(4)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(raw_enqueues)->Apply(for_chains);
BENCHMARK(replay)->Apply(for_chains);

}  // namespace
}  // namespace sarek
