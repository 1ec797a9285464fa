#include "benchmarks/timing.h"

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace sarek::benchmarks {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double seconds_of_one(const Pass& pass) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  pass();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double seconds_for(const Pass& pass, double turn) {
  std::vector<double> times;
  for (double total = 0; times.size() < 2 || (total < turn && times.size() < 400);
       total += times.back())
    times.push_back(seconds_of_one(pass));
  return median({times.begin() + std::ssize(times) / 2, times.end()});
}

bool warm_up(const Device& device, const Pass& pass, int quiet_passes) {
  constexpr int kMostPasses = 200;
  std::uint64_t work = 0;
  int quiet = 0;
  for (int i = 0; i < kMostPasses && quiet < quiet_passes; ++i) {
    pass();
    device.wait_for_background();
    const DeviceStatistics totals = device.statistics();
    const std::uint64_t now = totals.proofs + totals.compilations + totals.cache_hits;
    quiet = now == work ? quiet + 1 : 0;
    work = now;
  }
  return quiet == quiet_passes;
}

}  // namespace sarek::benchmarks
