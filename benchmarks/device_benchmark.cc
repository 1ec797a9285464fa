// For the device that SAREK_DEVICE names: an element-wise chain that is bound by memory, run
// unfused, fused and fused by hand; and the cost of a launch.
#include <benchmark/benchmark.h>

#include <random>

#include "tests/support/load.h"

namespace sarek {
namespace {

constexpr const char* kSource = R"(
#define EACH int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n)
__device__ float limit(float x, float low, float high) { return fminf(fmaxf(x, low), high); }
__global__ void mul(const float* a, const float* b, float* out, int n) { EACH out[i] = a[i] * b[i]; }
__global__ void add(const float* a, const float* b, float* out, int n) { EACH out[i] = a[i] + b[i]; }
__global__ void affine(const float* x, float* out, float k, float c, int n) { EACH out[i] = k * x[i] + c; }
__global__ void clip(const float* x, float* out, float low, float high, int n) { EACH out[i] = limit(x[i], low, high); }
__global__ void by_hand(const float* a, const float* b, const float* c, float* out, int n) {
  EACH {
    float product = a[i] * b[i], t = product + c[i];
    float gated = t * limit(4 * t + 3, 0, 6), scaled = 0.1666667f * gated + 0;
    out[i] = limit(scaled + a[i], -1, 1);
  }
})";

constexpr int kCount = 1 << 24;
constexpr int kLaunches = 256;

class Chain {
 public:
  Chain() {
    std::vector<float> values(kCount);
    for (Buffer<float>* input : {&a_, &b_, &c_}) {
      for (float& value : values) value = static_cast<float>(random_() % 2001) / 1000 - 1;
      *input = device.upload(values);
    }
    for (Buffer<float>& temporary : t_) temporary = device.alloc<float>(kCount);
  }

  void as_steps(Queue& queue) const {
    const Batch batch = queue.batch();
    const Geometry all = cover(kCount);
    queue.launch(module_["mul"], all, a_, b_, t_[0], kCount);
    queue.launch(module_["add"], all, t_[0], c_, t_[1], kCount);
    queue.launch(module_["affine"], all, t_[1], t_[2], 4, 3, kCount);
    queue.launch(module_["clip"], all, t_[2], t_[3], 0, 6, kCount);
    queue.launch(module_["mul"], all, t_[1], t_[3], t_[4], kCount);
    queue.launch(module_["affine"], all, t_[4], t_[5], 0.1666667F, 0, kCount);
    queue.launch(module_["add"], all, t_[5], a_, t_[6], kCount);
    queue.launch(module_["clip"], all, t_[6], out, -1, 1, kCount);
    for (const Buffer<float>& temporary : t_) queue.discard(temporary);
    queue.finish();
  }

  void by_hand(Queue& queue) const {
    queue.launch(module_["by_hand"], cover(kCount), a_, b_, c_, out, kCount);
    queue.finish();
  }

  const Device device = Device::open({}, {.compilation = Compilation::kSynchronous});
  const Buffer<float> out = device.alloc<float>(kCount);

 private:
  const Module module_ = test::load(device, kSource);
  std::minstd_rand random_;
  Buffer<float> a_, b_, c_;
  std::array<Buffer<float>, 7> t_;
};

void chain(benchmark::State& state, void (Chain::*pass)(Queue&) const, size_t window) {
  const Chain work;
  Queue queue(work.device, {.window = window});
  work.by_hand(queue);
  const std::vector<float> expected = queue.read(work.out);
  queue.fill(work.out, 0);
  queue.finish();
  (work.*pass)(queue);
  if (queue.read(work.out) != expected) state.SkipWithError("the results differ");
  while (state.KeepRunning()) (work.*pass)(queue);
}

void on_the_clock(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseRealTime()->Unit(benchmark::kMillisecond);
}

// What one launch costs, from the call until the device has finished, if it has next to no work.
void launch_cost(benchmark::State& state) {
  const Device device = Device::open({}, {.compilation = Compilation::kSynchronous});
  const Kernel add = test::load(device, kSource)["add"];
  const Buffer<float> data = device.alloc<float>(32);
  Queue queue(device, {.window = 0});
  const auto pass = [&] {
    for (int i = 0; i < kLaunches; ++i) queue.launch(add, {1, 32}, data, data, data, 32);
    queue.finish();
  };
  pass();
  while (state.KeepRunningBatch(kLaunches)) pass();
}

// The same in a submission, where one launch in eight has a value that changes.
void replay_cost(benchmark::State& state) {
  const Device device = Device::open({}, {.compilation = Compilation::kSynchronous});
  const Kernel add = test::load(device, kSource)["add"];
  const Buffer<float> input = device.alloc<float>(32);
  const Buffer<float> output = device.alloc<float>(32);
  SubmissionBuilder builder(device);
  for (int i = 0; i < kLaunches; ++i) builder.launch(add, {1, 32}, input, input, output, 32);
  const Submission submission = builder.finish();
  const RunGuard run(submission);
  Queue queue(device);
  int passes = 0;
  const auto pass = [&] {
    for (int i = 0; i < kLaunches; i += 8) run.set(submission.blocks()[i], "n", 31 + passes % 2);
    queue.submit(run);
    queue.finish();
    ++passes;
  };
  while (passes < 3) pass();
  while (state.KeepRunningBatch(kLaunches)) pass();
}

BENCHMARK(replay_cost)->UseRealTime()->Unit(benchmark::kMicrosecond);
BENCHMARK(launch_cost)->UseRealTime()->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(chain, unfused, &Chain::as_steps, 0)->Apply(on_the_clock);
BENCHMARK_CAPTURE(chain, fused, &Chain::as_steps, QueueOptions().window)->Apply(on_the_clock);
BENCHMARK_CAPTURE(chain, one_kernel_by_hand, &Chain::by_hand, 0)->Apply(on_the_clock);

}  // namespace
}  // namespace sarek
