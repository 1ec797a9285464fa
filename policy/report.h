// The file that SAREK_REPORT names: one JSON object with the launch counts of all the queues, in
// all the processes, that were given that name.
#pragma once

#include <cstdint>

namespace sarek::policy {

struct LaunchCounts {
  uint64_t submitted;
  uint64_t issued;
};

// Thread-safe. Does nothing without the variable, and warns if the file cannot be written.
void add_to_report(LaunchCounts counts);

}  // namespace sarek::policy
