#include "runtime/cli/device_rates.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "sarek/queue.h"

namespace sarek::cli {
namespace {

// The best of a few, since noise only adds time.
double time_copies(const Device& device, size_t words, int copies) {
  Queue queue(device, {.window = 0});
  const Buffer<uint32_t> from = device.alloc<uint32_t>(words);
  const Buffer<uint32_t> to = device.alloc<uint32_t>(words);
  queue.fill(from, 1);
  double best = INFINITY;
  for (int turn = 0; turn < 4; ++turn) {
    const auto start = std::chrono::steady_clock::now();
    for (int copy = 0; copy < copies; ++copy) queue.copy(from, to);
    queue.finish();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best / copies;
}

}  // namespace

// The copy grows beyond the caches, unless the device is too slow or too small for that.
DeviceRates measure_rates(const std::string& device_name, uint32_t cpu_threads) try {
  constexpr size_t kMostWords = 32 << 20;
  constexpr double kLongEnough = 0.02;
  const Device device = Device::open(device_name, {.cpu_threads = cpu_threads});
  const size_t most = std::min<size_t>(kMostWords, device.info().memory_bytes / 64);
  size_t words = kMostWords >> 8;
  double seconds = time_copies(device, words, 1);
  while (seconds < kLongEnough && 4 * words <= most) seconds = time_copies(device, words *= 4, 1);
  return {device.info().name + " (" + device.info().description + ")",
          2.0 * static_cast<double>(words * sizeof(uint32_t)) / seconds,
          time_copies(device, 1, 100)};
} catch (const Error& error) {
  return {device_name + " (not measured: " + error.what() + ")", NAN, NAN};
}

}  // namespace sarek::cli
