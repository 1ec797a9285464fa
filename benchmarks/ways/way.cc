#include "benchmarks/ways/way.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"

namespace sarek::benchmarks {
namespace {

// Compilers contract differently, which may move a half or a byte to its neighbour.
double tolerance_for(cli::ElementType type) {
  if (type.kind == 'f') return type.size == 2 ? 2e-3 : 5e-4;
  return type.size == 1 ? 1.5 / 255 : 0;
}

// Only what the pass has changed is kept, since a model's weights are most of its bytes.
struct Result {
  Contents changed;
  std::set<std::string> buffers;

  const cli::Bytes& of(const std::string& name, const Contents& initial) const {
    return changed.contains(name) ? changed.at(name) : initial.at(name);
  }
};

Result result_of(const Way& way, const Contents& initial) {
  way.upload(initial);
  way.pass();
  Result result;
  for (auto& [name, bytes] : way.read()) {
    result.buffers.insert(name);
    if (bytes != initial.at(name)) result.changed[name] = std::move(bytes);
  }
  return result;
}

}  // namespace

void compare_results(const cli::Program& program, const Contents& initial, std::vector<Way>& ways,
                     Findings& findings) {
  std::map<std::string, Result> results;
  std::erase_if(ways, [&](const Way& way) {
    return !findings.attempt(way.name, [&] { results.emplace(way.name, result_of(way, initial)); });
  });
  // What a way keeps as a temporary is no result. It may be a residual, which is mostly rounding.
  const auto is_result = [&](const std::string& name) {
    return std::ranges::all_of(
        results, [&](const auto& each) { return each.second.buffers.contains(name); });
  };
  for (const Way& way : ways) {
    const Result& own = results.at(way.name);
    const Result& first = results.at(ways.front().name);
    if (own.changed.empty()) findings.add_problem(way.name + " changes no buffer");
    if (results.contains(way.same_bytes_as) && results.at(way.same_bytes_as).changed != own.changed)
      findings.add_problem(way.name + " has other bytes than " + way.same_bytes_as);
    double worst = 0;
    for (const std::string& name : own.buffers) {
      if (!is_result(name) || !(own.changed.contains(name) || first.changed.contains(name)))
        continue;
      const cli::ElementType type = spec_of(program, name).type;
      const double error = relative_error(type, own.of(name, initial), first.of(name, initial));
      worst = std::max(worst, error);
      if (error > tolerance_for(type)) {
        findings.add_problem(absl::StrCat(way.name, " differs from ", ways.front().name, " in ",
                                          name, ", by ", error, " of its largest element"));
      }
    }
    Findings::add({{"way", way.name}, {"error", worst}});
  }
}

void time_in_turns(const std::vector<Way>& ways, const Schedule& schedule) {
  std::vector<std::vector<double>> seconds(ways.size());
  std::vector<size_t> order(ways.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random;
  for (int round = 0; round < schedule.rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const size_t i : order)
      seconds[i].push_back(seconds_for(ways[i].pass, schedule.turn_seconds));
  }
  for (size_t i = 0; i < ways.size(); ++i)
    Findings::add(
        {{"way", ways[i].name}, {"launches", ways[i].launches()}, {"seconds", seconds[i]}});
}

}  // namespace sarek::benchmarks
