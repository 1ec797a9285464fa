// What a profile compares its times with.
#pragma once

#include <string>

namespace sarek::cli {

struct DeviceRates {
  std::string description;
  double bytes_per_second;  // Read and written, by a large copy.
  double launch_seconds;    // Of one that has next to no work.
};

// Takes a fraction of a second. Throws if the device cannot be used.
DeviceRates measure_rates(const std::string& device_name);

}  // namespace sarek::cli
