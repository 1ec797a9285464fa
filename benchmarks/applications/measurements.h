// What is measured of an application. Each part opens its own devices, and prints its own rows.
#pragma once

#include <string>

#include "benchmarks/applications/application.h"

namespace sarek::applications {

struct Settings {
  std::string device;
  double cold_seconds = 20;
  int cold_passes = 40;
  int warm_rounds = 5;
  int turns = 50;
  int turn_passes = 4;
  int compared_passes = 4;
};

// How long a program that never waits for the background takes to settle. Wants an empty cache.
void measure_cold_start(const Recipe& recipe, const Settings& settings);

// Stands in for the cold start, where only the warm one is wanted.
void fill_cache(const Recipe& recipe, const Settings& settings);

// What fusion adds to the time from opening a device to the first result. Wants a filled cache.
void measure_warm_start(const Recipe& recipe, const Settings& settings);

// The time of a pass in each form, once nothing is left to prove or compile.
void measure_steady_state(const Recipe& recipe, const Settings& settings);

// Whether every form has the same results after each of its first passes.
bool results_agree(const Recipe& recipe, const Settings& settings);

}  // namespace sarek::applications
