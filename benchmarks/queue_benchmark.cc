// What launches and compilation cost the host.
#include <benchmark/benchmark.h>

#include <cstdlib>

#include "sarek/sarek.h"

namespace sarek {
namespace {

constexpr const char* kLayer = SAREK_SOURCE_DIR "/docs/examples/layer.cu";

// Chains of range(0) launches that do next to nothing, through a window of range(1).
void tiny_launches(benchmark::State& state) {
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  const Kernel add = device.load(kLayer)["add"];
  const Buffer<float> input = device.alloc<float>(16);
  std::vector<Buffer<float>> sums(16);
  for (Buffer<float>& sum : sums) sum = device.alloc<float>(16);
  Queue queue(device, {.window = static_cast<size_t>(state.range(1))});
  const Batch batch = queue.batch();
  const auto pass = [&] {
    for (const Buffer<float>& sum : sums) {
      for (int i = 0; i < state.range(0); ++i) queue.launch(add, {1, 16}, sum, input, sum, 16);
    }
    queue.finish();
  };
  pass();
  while (state.KeepRunningBatch(std::ssize(sums) * state.range(0))) pass();
}
BENCHMARK(tiny_launches)
    ->ArgNames({"chain", "window"})
    ->Args({1, 0})
    ->Args({1, 256})
    ->Args({2, 256})
    ->Args({8, 256});

// The same, with range(0) launches between two waits.
void long_sequence(benchmark::State& state) {
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  const Kernel add = device.load(kLayer)["add"];
  const Buffer<float> input = device.alloc<float>(16);
  std::vector<Buffer<float>> sums(16);
  for (Buffer<float>& sum : sums) sum = device.alloc<float>(16);
  Queue queue(device);
  const Batch batch = queue.batch();
  const auto pass = [&] {
    for (int64_t i = 0; i < state.range(0); ++i) {
      const Buffer<float>& sum = sums[i / 2 % sums.size()];
      queue.launch(add, {1, 16}, sum, input, sum, 16);
    }
    queue.finish();
  };
  pass();
  while (state.KeepRunningBatch(state.range(0))) pass();
}
BENCHMARK(long_sequence)->RangeMultiplier(10)->Range(100, 100'000);

void load_source(benchmark::State& state) {
  setenv("SAREK_CACHE_MIB", state.range(0) != 0 ? "256" : "0", 1);
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  while (state.KeepRunning()) benchmark::DoNotOptimize(device.load(kLayer));
}
BENCHMARK(load_source)->ArgName("disk_cache")->DenseRange(0, 1)->Unit(benchmark::kMillisecond);

// Proves, fuses, compiles and runs a chain of range(0) kernels that the device has not seen.
void first_launch(benchmark::State& state) {
  setenv("SAREK_CACHE_MIB", state.range(1) != 0 ? "256" : "0", 1);
  const Device device = Device::open("cpu", {.compilation = Compilation::kSynchronous});
  const std::string text = device.load(kLayer).ir_text();
  const Buffer<float> data = device.alloc<float>(256);
  Queue queue(device);
  const Batch batch = queue.batch();
  while (state.KeepRunning()) {
    state.PauseTiming();
    const Kernel add = device.load_source(text, Language::kIr)["add"];
    state.ResumeTiming();
    for (int i = 0; i < state.range(0); ++i) queue.launch(add, {1, 256}, data, data, data, 256);
    queue.finish();
  }
}
BENCHMARK(first_launch)
    ->ArgNames({"members", "disk_cache"})
    ->ArgsProduct({{1, 8, 32}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sarek
