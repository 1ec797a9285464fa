// What setters and warm submits cost the host. Times are for one setter, or one recorded launch.
#include <benchmark/benchmark.h>

#include "backends/host/host_device.h"
#include "runtime/api/checks.h"
#include "tests/support/decoder.h"

namespace sarek {
namespace {

using test::Decoder;

// The CPU device, but its kernels do nothing.
class IdleDevice final : public backends::HostDevice {
 public:
  const backends::Target& target() const override { return cpu_->target(); }
  absl::StatusOr<std::unique_ptr<backends::Code>> load(const backends::Binary& /*binary*/,
                                                       const ir::Kernel& /*kernel*/) override {
    return std::make_unique<Nothing>();
  }

 private:
  struct Nothing final : backends::HostCode {
    absl::Status run(const backends::Dispatch& /*dispatch*/) const override { return {}; }
  };

  const std::unique_ptr<backends::Device> cpu_ = detail::find_backend("cpu").open(0).value();
};

constexpr int kLayers = 32;
constexpr int kLaunches = kLayers * Decoder::kLaunches;

// Each layer has buffers of its own.
struct Model {
  explicit Model(bool is_idle)
      : device(is_idle ? detail::make_device("cpu", std::make_unique<IdleDevice>(),
                                             {.compilation = Compilation::kSynchronous},
                                             policy::Policy::of_process())
                       : Device::open("cpu", {.compilation = Compilation::kSynchronous})) {
    const Module kernels = Decoder::load_kernels(device);
    layers.reserve(kLayers);
    for (int i = 0; i < kLayers; ++i) {
      const Decoder& layer = layers.emplace_back(device, kernels);
      blocks.push_back(builder.capture(queue, [&] { layer.step(queue, 0); }));
    }
  }

  const Device device;
  Queue queue{device};
  SubmissionBuilder builder{device};
  std::vector<Decoder> layers;
  std::vector<std::vector<Block>> blocks;  // By layer.
};

template <typename Set>
void setter(benchmark::State& state, const Set& set) {
  Model model(true);
  const RunGuard run(model.builder.finish());
  int value = 0;
  for ([[maybe_unused]] auto iteration : state) set(run, model.blocks[0][0], ++value & 7);
}

BENCHMARK_CAPTURE(setter, int32, [](const Run& run, const Block& block, int value) {
  run.set_int32(block, 16, value);
});
BENCHMARK_CAPTURE(setter, float64, [](const Run& run, const Block& block, int value) {
  run.set_float64(block, 16, value);
});
BENCHMARK_CAPTURE(setter, groups, [](const Run& run, const Block& block, int value) {
  run.set_groups(block, value);
});
BENCHMARK_CAPTURE(setter, threads, [](const Run& run, const Block& block, int value) {
  run.set_threads(block, value);
});
BENCHMARK_CAPTURE(setter, by_name, [](const Run& run, const Block& block, int value) {
  run.set(block, "position", value);
});

void take_and_release(benchmark::State& state) {
  const Submission submission = Model(true).builder.finish();
  for ([[maybe_unused]] auto iteration : state) const RunGuard run(submission);
}
BENCHMARK(take_and_release);

// The position moves in range(0) layers, where it changes nine launches of the ten. The setters are
// not timed. With range(1), the kernels run.
void warm_submit(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  Model model(state.range(1) == 0);
  const RunGuard run(model.builder.finish());
  int position = 0;
  const auto submit = [&] {
    position = (position + 1) % Decoder::kTokens;
    for (int i = 0; i < state.range(0); ++i) Decoder::move_to(run, model.blocks[i], position);
    const Clock::time_point start = Clock::now();
    model.queue.submit(run);
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  for (int i = 0; i < Decoder::kTokens; ++i) submit();
  while (state.KeepRunningBatch(kLaunches)) state.SetIterationTime(submit());
}
BENCHMARK(warm_submit)
    ->ArgNames({"moving_layers", "runs_kernels"})
    ->Args({0, 0})
    ->Args({kLayers / 4, 0})
    ->Args({kLayers, 0})
    ->Args({0, 1})
    ->UseManualTime();

void same_by_queue(benchmark::State& state) {
  Model model(true);
  const Batch batch = model.queue.batch();
  int position = 0;
  const auto step = [&] {
    position = (position + 1) % Decoder::kTokens;
    for (const Decoder& layer : model.layers) layer.step(model.queue, position);
    model.queue.flush();
  };
  for (int i = 0; i < 200; ++i) step();
  while (state.KeepRunningBatch(kLaunches)) step();
}
BENCHMARK(same_by_queue);

}  // namespace
}  // namespace sarek
