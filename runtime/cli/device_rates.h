// What a profile compares its times with.
#pragma once

#include <cstdint>
#include <string>

namespace sarek::cli {

struct DeviceRates {
  std::string description;
  double bytes_per_second;  // Read and written, by a large copy.
  double launch_seconds;    // Of one that has next to no work.
};

// Takes a fraction of a second. The rates are NaN if the device cannot be used, and the description
// says why.
DeviceRates measure_rates(const std::string& device_name, uint32_t cpu_threads);

}  // namespace sarek::cli
