#include "benchmarks/applications/measurements.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <vector>

#include "benchmarks/applications/instance.h"
#include "benchmarks/timing.h"

namespace sarek::applications {
namespace {

using benchmarks::median;

void print_row(const std::string& label, double value, int decimals = 0, const char* unit = "") {
  std::printf("    %-44s %10.*f%s\n", label.c_str(), decimals, value, unit);
}

void print_time(const std::string& label, double seconds) {
  print_row(label, seconds * 1000, 3, " ms");
}

struct FirstResult {
  double seconds;
  Pass pass;
  DeviceStatistics totals;
};

// The clock stops before anything is torn down.
FirstResult first_result(const Recipe& recipe, const Settings& settings, Form form) {
  const Stopwatch watch;
  const Device device = Device::open(settings.device);
  Instance instance(recipe.set_up(device), device, form);
  const Pass pass = instance.pass();
  return {watch.seconds(), pass, device.statistics()};
}

}  // namespace

void measure_cold_start(const Recipe& recipe, const Settings& settings) {
  std::puts("  cold start");
  const Stopwatch watch;
  const Device device = Device::open(settings.device);
  Instance instance(recipe.set_up(device), device, Form::kFused);
  std::vector<double> issued, ends;
  while (std::ssize(issued) < settings.cold_passes || ends.back() < settings.cold_seconds) {
    issued.push_back(instance.pass().issued);
    ends.push_back(watch.seconds());
  }
  const DeviceStatistics totals = device.statistics();

  size_t settled = issued.size() - 1;
  while (settled > 0 && issued[settled - 1] == issued.back()) --settled;
  // A retrial, or a window that the clock ends, can change one late pass. These show by how much.
  const std::vector<double> tail(issued.begin() + issued.size() * 3 / 4, issued.end());
  print_row("passes", issued.size());
  print_row("length of the run", ends.back(), 2, " s");
  print_row("first result at", ends.front(), 2, " s");
  print_row("launches last changed in pass", settled + 1);
  print_row("  which ended at", ends[settled], 2, " s");
  print_row("launches per pass from then on", issued.back());
  print_row("  fewest in the last quarter", std::ranges::min(tail));
  print_row("  median in the last quarter", median(tail));
  print_row("  most in the last quarter", std::ranges::max(tail));
  print_row("proofs", totals.proofs);
  print_row("compilations", totals.compilations);
}

void fill_cache(const Recipe& recipe, const Settings& settings) {
  const Device device = Device::open(settings.device);
  std::vector<Instance> instances;
  instances.emplace_back(recipe.set_up(device), device, Form::kFused);
  warm_up(device, instances);
}

void measure_warm_start(const Recipe& recipe, const Settings& settings) {
  std::puts("  warm start");
  std::vector<double> fused, unfused;
  FirstResult first = {};
  for (int round = 0; round < settings.warm_rounds; ++round) {
    const FirstResult result = first_result(recipe, settings, Form::kFused);
    // Later rounds may find what this one added to the cache.
    if (round == 0) first = result;
    fused.push_back(result.seconds);
    unfused.push_back(first_result(recipe, settings, Form::kUnfused).seconds);
  }
  print_time("first result, fused", median(fused));
  print_time("first result, unfused", median(unfused));
  print_row("fused / unfused", median(fused) / median(unfused), 3);
  print_row("proofs by the end of the first pass", first.totals.proofs);
  print_row("compilations by the end of the first pass", first.totals.compilations);
  print_row("launches submitted in the first pass", first.pass.submitted);
  print_row("launches issued in the first pass", first.pass.issued);
}

void measure_steady_state(const Recipe& recipe, const Settings& settings) {
  std::puts("  steady state");
  const Device device = Device::open(settings.device);
  std::vector<Instance> instances = Instance::in_every_form(recipe, device, true);
  if (!warm_up(device, instances)) std::puts("    the warm-up ended before the device was quiet");

  // Short turns give every form the same noise, and the same positions in a model's context.
  std::vector<std::vector<double>> seconds(instances.size()), issued(instances.size());
  for (int turn = 0; turn < settings.turns; ++turn) {
    for (size_t i = 0; i < instances.size(); ++i) {
      instances[i].pass();  // The turn before has left other data in the processor's caches.
      for (int count = 0; count < settings.turn_passes; ++count) {
        const Pass pass = instances[i].pass();
        seconds[i].push_back(pass.seconds);
        issued[i].push_back(pass.issued);
      }
    }
  }
  for (size_t i = 0; i < instances.size(); ++i) {
    const std::string form = name_of(instances[i].form());
    print_time("time per pass, " + form, median(seconds[i]));
    print_row("launches per pass, " + form, median(issued[i]));
  }
  const auto fused_over = [&](Form form) {
    std::vector<double> ratios = seconds[static_cast<size_t>(Form::kFused)];
    for (size_t i = 0; i < ratios.size(); ++i) ratios[i] /= seconds[static_cast<size_t>(form)][i];
    return median(ratios);
  };
  print_row("fused / unfused", fused_over(Form::kUnfused), 3);
  if (recipe.can_replay) print_row("queue / replay", fused_over(Form::kReplayed), 3);
}

bool results_agree(const Recipe& recipe, const Settings& settings) {
  std::puts("  results");
  // In the background mode the first passes run unfused, and would agree whatever fusion does.
  const Device device = Device::open(settings.device, {.compilation = Compilation::kSynchronous});
  std::vector<Instance> instances = Instance::in_every_form(recipe, device, false);
  for (int number = 1; number <= settings.compared_passes; ++number) {
    std::vector<std::uint64_t> issued, sums;
    for (Instance& instance : instances) {
      issued.push_back(instance.pass().issued);
      sums.push_back(instance.checksum());
    }
    const bool agree = std::ranges::min(sums) == std::ranges::max(sums);
    if (agree && number < settings.compared_passes) continue;
    for (size_t i = 0; i < instances.size(); ++i) {
      std::printf("    %-8s  %016" PRIx64 " after pass %d, which issued %" PRIu64 " launches\n",
                  name_of(instances[i].form()), sums[i], number, issued[i]);
    }
    std::puts(agree ? "    the bytes agree" : "    THE BYTES DIFFER");
    if (!agree) return false;
  }
  return true;
}

}  // namespace sarek::applications
