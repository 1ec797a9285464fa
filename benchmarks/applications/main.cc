// Measures whole applications as their users meet them: at a cold start, at a warm one and in the
// steady state. Fails if fusion or replay changes a result.
#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <optional>
#include <set>
#include <system_error>

#include "benchmarks/applications/cavity.h"
#include "benchmarks/applications/language_model.h"
#include "benchmarks/applications/measurements.h"
#include "benchmarks/applications/training.h"
#include "benchmarks/applications/waves.h"

namespace sarek::applications {
namespace {

struct Choices {
  std::set<std::string> applications = {"cavity", "llm", "training", "waves"};
  std::set<std::string> parts = {"cold", "warm", "steady", "results"};
  std::vector<int> sizes = {64, 512, 2048};
  int edge = 192;
  int width = 1024;
  int layers = 30;
  std::string matvec = "matvec2";
  Settings settings;
};

// Gives the devices that are opened while it lives a disk cache that starts empty.
class FreshCache {
 public:
  FreshCache() : folder_(std::filesystem::temp_directory_path() / "sarek-applications-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot create " + folder_);
    }
    setenv("SAREK_CACHE_DIR", folder_.c_str(), 1);
  }
  ~FreshCache() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  FreshCache(const FreshCache&) = delete;
  FreshCache& operator=(const FreshCache&) = delete;

 private:
  std::string folder_;
};

void add_options(CLI::App& app, Choices& choices) {
  Settings& settings = choices.settings;
  const CLI::Range positive(1, std::numeric_limits<int>::max(), "POSITIVE");
  std::set<int> sizes;
  for (int size = 4; size <= 8192; size *= 2) sizes.insert(size);

  app.option_defaults()->always_capture_default()->delimiter(',');
  app.add_option("applications", choices.applications, "What to run")
      ->check(CLI::IsMember(choices.applications));
  app.add_option("--parts", choices.parts, "What to measure")->check(CLI::IsMember(choices.parts));
  app.add_option("--device", settings.device, "In place of SAREK_DEVICE");
  app.add_option("--sizes", choices.sizes, "The cavity's cells along a side")
      ->check(CLI::IsMember(sizes));
  app.add_option("--edge", choices.edge, "The cells along an edge of the waves' box")
      ->check(CLI::Range(4, 1024));
  app.add_option("--width", choices.width, "The trained layers' width")
      ->check(CLI::IsMember({16, 64, 256, 1024, 4096}));
  app.add_option("--layers", choices.layers, "The model's layers")->check(positive);
  app.add_option("--matvec", choices.matvec, "The model's kernel for a matrix times a vector")
      ->check(CLI::IsMember({"matvec2", "matvec8"}));
  app.add_option("--cold-seconds", settings.cold_seconds, "The cold run's least length")
      ->check(CLI::Range(0.0, 86400.0));
  app.add_option("--cold-passes", settings.cold_passes, "Its fewest passes")->check(positive);
  app.add_option("--warm-rounds", settings.warm_rounds, "Warm starts of each form")
      ->check(positive);
  app.add_option("--turns", settings.turns, "Each form's turns in the steady state")
      ->check(positive);
  app.add_option("--turn-passes", settings.turn_passes, "Timed passes in a turn")->check(positive);
  app.add_option("--compared-passes", settings.compared_passes, "Passes whose results must agree")
      ->check(positive);
}

// Returns false if the results differ.
bool run_parts(const Recipe& recipe, const Choices& choices) {
  const Settings& settings = choices.settings;
  const bool cold = choices.parts.contains("cold"), warm = choices.parts.contains("warm");
  std::printf("\n%s\n", recipe.title.c_str());
  std::optional<FreshCache> cache;
  if (cold || warm) cache.emplace();
  if (cold) measure_cold_start(recipe, settings);
  if (warm && !cold) fill_cache(recipe, settings);
  if (warm) measure_warm_start(recipe, settings);
  if (choices.parts.contains("steady")) measure_steady_state(recipe, settings);
  return !choices.parts.contains("results") || results_agree(recipe, settings);
}

bool run_applications(const Choices& choices) {
  const DeviceInfo info = Device::open(choices.settings.device).info();
  std::printf("%s: %s\n", info.name.c_str(), info.description.c_str());
  bool agree = true;
  if (choices.applications.contains("cavity")) {
    for (const int size : choices.sizes) agree &= run_parts(cavity(size), choices);
  }
  if (choices.applications.contains("llm")) {
    agree &= run_parts(language_model(choices.layers, choices.matvec), choices);
  }
  if (choices.applications.contains("training"))
    agree &= run_parts(training(choices.width), choices);
  if (choices.applications.contains("waves")) agree &= run_parts(waves(choices.edge), choices);
  return agree;
}

}  // namespace
}  // namespace sarek::applications

int main(int argc, char** argv) try {
  // A run takes minutes, so a pipe should get each row at once.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  CLI::App app("Measures whole applications fused, unfused and replayed.");
  sarek::applications::Choices choices;
  sarek::applications::add_options(app, choices);
  CLI11_PARSE(app, argc, argv);
  return sarek::applications::run_applications(choices) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fprintf(stderr, "sarek_applications: %s\n", error.what());
  return EXIT_FAILURE;
}
