// The provers' time against the size of the launch.
#include <benchmark/benchmark.h>

#include "ir/affine/digit_prover.h"
#include "ir/affine/enumerator.h"
#include "ir/frontend/frontend.h"

namespace sarek::ir::affine {
namespace {

constexpr const char* kElementWise = R"(__global__ void k(float* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < 32L * n) out[i] = 1; })";

constexpr const char* kWarpPerRow = R"(__global__ void k(float* out, int n) {
  int row = blockIdx.x * 8 + threadIdx.x / 32;
  if (threadIdx.x % 32 == 0 && row < n) out[row] = 1; })";

// Proves that 2^range(0) threads store each element once, and finds which. A guard cuts the last
// 32 threads off.
template <typename Prover>
void prove(benchmark::State& state, const char* source) {
  const Kernel kernel = translate({source, "benchmark"})->kernels.at(0).kernel.value();
  const std::vector<Access> accesses = accesses_of(kernel);
  const Slice slice(kernel, std::array{Target{&accesses.at(0)}});
  const uint32_t threads = 1U << state.range(0);
  const std::array<Bits, 2> scalars = {0, threads / 32 - 1};
  while (state.KeepRunning()) {
    Tracker tracker;
    const Launch launch{{{threads / 256, 1, 1}, {256, 1, 1}}, scalars, &tracker};
    if (!Prover().coverage(slice, launch).value) state.SkipWithError("not proved");
  }
}

void digit_prover(benchmark::State& state, const char* source) {
  prove<DigitProver>(state, source);
}

void enumeration(benchmark::State& state, const char* source) { prove<Enumerator>(state, source); }

void up_to(benchmark::internal::Benchmark* benchmark, int log2_threads) {
  benchmark->ArgName("log2_threads")
      ->DenseRange(10, log2_threads, 10)
      ->Unit(benchmark::kMicrosecond);
}
void any_size(benchmark::internal::Benchmark* benchmark) { up_to(benchmark, 30); }
void enumerable(benchmark::internal::Benchmark* benchmark) { up_to(benchmark, 20); }

BENCHMARK_CAPTURE(digit_prover, element_wise, kElementWise)->Apply(any_size);
BENCHMARK_CAPTURE(digit_prover, warp_per_row, kWarpPerRow)->Apply(any_size);
BENCHMARK_CAPTURE(enumeration, warp_per_row, kWarpPerRow)->Apply(enumerable);

}  // namespace
}  // namespace sarek::ir::affine
