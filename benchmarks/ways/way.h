// One way to run a program, and what is done with all of them: comparing results, and timing.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/contents.h"
#include "benchmarks/timing.h"
#include "benchmarks/ways/findings.h"

namespace sarek::benchmarks {

struct Way {
  std::string name;
  std::string same_bytes_as;  // The name of an earlier way, or empty if it may round otherwise.
  std::function<void(const Contents&)> upload;
  Pass pass;
  std::function<Contents()> read;
  std::function<uint64_t()> launches;  // Of its last pass.
};

struct Schedule {
  int rounds = 15;
  double turn_seconds = 0.02;
};

// Runs one pass of each from `initial`. A way with results that are not those of the first, within
// rounding, is a problem. One that throws is also removed.
void compare_results(const cli::Program& program, const Contents& initial, std::vector<Way>& ways,
                     Findings& findings);

// Each round gives each way a turn, in shuffled order. The finding has every round's time.
void time_in_turns(const std::vector<Way>& ways, const Schedule& schedule);

}  // namespace sarek::benchmarks
