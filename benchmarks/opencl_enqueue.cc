// What a warm enqueue costs through an OpenCL platform. Run it under `sarek exec`, or on any other.
#include <CL/cl.h>
#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <chrono>

namespace {

constexpr size_t kThreads = 64;
constexpr int kLaunchesInARow = 200;  // They fit a window, so none runs within an enqueue.

struct Client {
  explicit Client(cl_command_queue_properties flags) {
    const char* text = "kernel void step(global float* x, float a) { x[get_global_id(0)] += a; }";
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, flags, nullptr);
    kernel = clCreateKernel(program, "step", nullptr);
    x = clCreateBuffer(context, 0, kThreads * sizeof(float), nullptr, nullptr);
    clReleaseProgram(program);
    clReleaseContext(context);
  }
  ~Client() {
    clReleaseMemObject(x);
    clReleaseKernel(kernel);
    clReleaseCommandQueue(queue);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // It sets both arguments first, as programs do.
  bool launch(bool with_event) const {
    const float one = 1;
    cl_event event = nullptr;
    clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&x));
    clSetKernelArg(kernel, 1, sizeof one, &one);
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kThreads, &kThreads, 0, nullptr,
                                  with_event ? &event : nullptr) == CL_SUCCESS &&
           (!with_event || clReleaseEvent(event) == CL_SUCCESS);
  }

  cl_command_queue queue;
  cl_kernel kernel;
  cl_mem x;
};

void enqueue(benchmark::State& state, bool with_event, cl_command_queue_properties flags) {
  const Client client(flags);
  while (state.KeepRunningBatch(kLaunchesInARow)) {
    bool is_fine = true;
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < kLaunchesInARow; ++i) is_fine &= client.launch(with_event);
    state.SetIterationTime(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (!is_fine || clFinish(client.queue) != CL_SUCCESS)
      state.SkipWithError("a launch has failed");
  }
}
BENCHMARK_CAPTURE(enqueue, plain, false, 0)->UseManualTime();
BENCHMARK_CAPTURE(enqueue, with_event, true, 0)->UseManualTime();
BENCHMARK_CAPTURE(enqueue, with_profiled_event, true, CL_QUEUE_PROFILING_ENABLE)->UseManualTime();

// Nothing waits, so the time includes planning and running. A first million has warmed it.
void a_million_with_events(benchmark::State& state) {
  const Client client(CL_QUEUE_PROFILING_ENABLE);
  const auto peak_kib = [] {
    rusage usage = {};
    return getrusage(RUSAGE_SELF, &usage), usage.ru_maxrss;
  };
  for (int64_t i = 0; i < state.max_iterations; ++i) client.launch(true);
  const int64_t before = peak_kib();
  while (state.KeepRunning()) {
    if (!client.launch(true)) state.SkipWithError("a launch has failed");
  }
  state.counters["growth_kib"] = static_cast<double>(peak_kib() - before);
}
BENCHMARK(a_million_with_events)->Iterations(1'000'000)->UseRealTime();

}  // namespace
