// Each program of workloads/ on the device that SAREK_DEVICE names, in every way and in turns.
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "benchmarks/by_hand.h"
#include "benchmarks/contents.h"
#include "benchmarks/timing.h"
#include "runtime/tooling.h"

namespace sarek {
namespace {

using benchmarks::Contents;
using benchmarks::median;
using benchmarks::read_all;
using benchmarks::seconds_for;

constexpr int kRounds = 9;

// One compiler's build of by_hand.cc.
struct Loops {
  by_hand::Pass pass;
  by_hand::Rest rest;
};

std::vector<Loops> load_loops() {
  std::vector<Loops> all;
  for (const char* path : {SAREK_BY_HAND}) {
    void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    all.push_back({reinterpret_cast<by_hand::Pass>(dlsym(library, "sarek_pass_by_hand")),
                   reinterpret_cast<by_hand::Rest>(dlsym(library, "sarek_rest_by_hand"))});
  }
  return all;
}

double seconds_by_hand(const std::string& workload, const by_hand::Buffers& buffers) {
  double best = INFINITY;
  for (const Loops& loops : load_loops()) {
    best = std::min(best, seconds_for([&] { loops.pass(workload, buffers); }));
    loops.rest();
  }
  return best;
}

// The host's copies of a program's buffers. They are staggered, as Sarek's are.
class HostBuffers {
 public:
  HostBuffers(const cli::Program& program, Contents initial)
      : program_(program), initial_(std::move(initial)) {}

  void* find(const std::string& name) {
    if (const auto known = starts_.find(name); known != starts_.end()) return known->second;
    const cli::Program::BufferSpec& spec = benchmarks::spec_of(program_, name);
    const size_t stagger = (starts_.size() + 1) * (65536 + 64);
    std::byte* start = blocks_.emplace_back(spec.count * spec.type.size + stagger).data() + stagger;
    start -= reinterpret_cast<uintptr_t>(start) % 64;
    std::ranges::copy(initial_[name], start);
    return starts_[name] = start;
  }

  // Of the buffers that the loops have asked for, and are no temporaries.
  Contents contents() {
    Contents all;
    for (const auto& [name, start] : starts_) {
      if (!benchmarks::spec_of(program_, name).is_temporary())
        all[name].assign(start, start + initial_[name].size());
    }
    return all;
  }

 private:
  const cli::Program& program_;
  Contents initial_;
  std::vector<cli::Bytes> blocks_;
  std::map<std::string, std::byte*> starts_;
};

Contents first_result(cli::ProgramRun& run, Queue& queue) {
  run.reset(queue);
  run.pass(queue);
  return read_all(run, queue);
}

// Another compiler rounds otherwise, and a solver makes much of that.
void expect_close(const cli::Program& program, const Contents& got, const Contents& wanted,
                  const char* who) {
  for (const auto& [name, bytes] : got) {
    const double error =
        benchmarks::relative_error(benchmarks::spec_of(program, name).type, bytes, wanted.at(name));
    if (error > 1.0 / 200)
      throw std::runtime_error(name + " differs " + who + ", by " + std::to_string(error));
  }
}

// The bytes of the views that each issued group reads first, or writes for others.
double bytes_moved(const std::vector<tooling::IssuedGroup>& groups) {
  double total = 0;
  std::set<const void*> read_later;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    struct Traffic {
      int64_t read, written;
      bool ends_with_write;
    };
    std::map<const void*, Traffic> uses;
    for (const auto& launch : group->launches) {
      for (const auto& use : launch.uses) {
        Traffic& known =
            uses.try_emplace(use.allocation, Traffic{use.reads ? use.end - use.begin : 0, 0, false})
                .first->second;
        known.ends_with_write = use.writes;
        if (use.writes) known.written = use.end - use.begin;
      }
    }
    for (const auto& [allocation, use] : uses) {
      const bool is_kept = use.read != 0 || use.ends_with_write || read_later.contains(allocation);
      total += static_cast<double>(use.read + (is_kept ? use.written : 0));
      if (use.read != 0) read_later.insert(allocation);
    }
  }
  return total;
}

void measure(benchmark::State& state, const std::filesystem::path& file) {
  const std::string workload = file.stem();
  const cli::Program program = cli::Program::read(file);
  const Device device = Device::open({}, {.compilation = Compilation::kSynchronous});
  std::vector<tooling::IssuedGroup> groups;
  tooling::on_group(device,
                    [&](tooling::IssuedGroup group) { groups.push_back(std::move(group)); });
  Queue fused(device);
  Queue unfused(device, {.window = 0});
  cli::ProgramRun run(program, device, {}, {}, 1);
  const Contents wanted = first_result(run, fused);
  tooling::on_group(device, nullptr);
  state.counters["submitted"] = static_cast<double>(fused.statistics().submitted);
  state.counters["issued"] = static_cast<double>(fused.statistics().issued);
  state.counters["bytes"] = bytes_moved(groups);

  cli::ProgramRun replayed = run.without_replay();
  replayed.record(device);
  if (first_result(run, unfused) != wanted || first_result(replayed, fused) != wanted)
    throw std::runtime_error("fused, replayed and unfused passes differ");
  std::map<std::string, std::function<double()>> ways = {
      {"replayed", [&] { return seconds_for([&] { replayed.pass(fused); }); }},
      {"unfused", [&] { return seconds_for([&] { run.pass(unfused); }); }}};

  std::optional<Queue> driver;
  std::optional<cli::ProgramRun> original;
  try {
    const Device opencl = Device::open("opencl");
    original.emplace(program, opencl, ModuleOptions{.pass_through = {"*"}}, "", 1);
    expect_close(program,
                 first_result(*original, driver.emplace(opencl, QueueOptions{.window = 0})), wanted,
                 "on OpenCL");
    ways["opencl"] = [&] { return seconds_for([&] { original->pass(*driver); }); };
  } catch (const std::exception& error) {
    if (original) throw;
    state.SetLabel("no original on OpenCL");
  }

  // The driver gets these untouched, if it can. Those in CUDA rest on a GPU's warps.
  std::optional<cli::ProgramRun> rewritten;
  const cli::Program theirs = cli::Program::read(file.parent_path() / "by_hand" / file.filename());
  if (theirs.sources.front().extension() == ".cl") {
    ModuleOptions options;
    if (device.info().name.starts_with("opencl")) options.pass_through = {"*"};
    rewritten.emplace(theirs, device, options, "", 1);
    expect_close(program, first_result(*rewritten, unfused), wanted, "in kernels fused by hand");
    ways["kernels_by_hand"] = [&] { return seconds_for([&] { rewritten->pass(unfused); }); };
  }

  run.reset(unfused);
  const Contents initial = read_all(run, unfused);
  std::optional<HostBuffers> host;
  const by_hand::Buffers buffers = [&](const std::string& name) { return host->find(name); };
  for (const Loops& loops : load_loops()) {
    host.emplace(program, initial);
    if (!loops.pass(workload, buffers)) break;
    loops.rest();
    expect_close(program, host->contents(), wanted, "by hand");
    ways["by_hand"] = [&] { return seconds_by_hand(workload, buffers); };
  }

  std::map<std::string, std::vector<double>> columns;
  // Whatever ran before leaves its mark on the caches, so the order changes.
  std::vector<std::pair<std::string, std::function<double()>>> turns(ways.begin(), ways.end());
  turns.emplace_back("fused", [&] { return seconds_for([&] { run.pass(fused); }); });
  for (std::mt19937 random; state.KeepRunning();) {
    std::ranges::shuffle(turns, random);
    for (const auto& [way, time] : turns) columns[way + "_ms"].push_back(1e3 * time());
    const double own = columns["fused_ms"].back();
    state.SetIterationTime(own / 1e3);
    for (const auto& [way, time] : ways)
      columns["fused/" + way].push_back(own / columns[way + "_ms"].back());
  }
  for (const auto& [name, values] : columns) state.counters[name] = median(values);
}

void bandwidth(benchmark::State& state) {
  std::vector<float> all(size_t{1} << 27, 0);
  while (state.KeepRunning())
    state.SetIterationTime(
        seconds_by_hand("bandwidth", [&](const std::string&) { return all.data(); }));
  state.SetBytesProcessed(state.iterations() * std::ssize(all) * 4);
}

}  // namespace
}  // namespace sarek

int main(int argc, char** argv) {
  const auto configure = [](benchmark::internal::Benchmark* one) {
    one->Iterations(sarek::kRounds)->UseManualTime()->Unit(benchmark::kMillisecond);
  };
  configure(benchmark::RegisterBenchmark("bandwidth", sarek::bandwidth));
  bool has_failed = false;
  for (const std::filesystem::path& file :
       std::set<std::filesystem::path>(std::filesystem::directory_iterator(SAREK_WORKLOADS), {})) {
    if (file.extension() != ".json") continue;
    configure(benchmark::RegisterBenchmark(file.stem().c_str(),
                                           [file, &has_failed](benchmark::State& state) {
                                             try {
                                               sarek::measure(state, file);
                                             } catch (const std::exception& error) {
                                               has_failed = true;
                                               state.SkipWithError(error.what());
                                             }
                                           }));
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::RunSpecifiedBenchmarks();
  return has_failed ? 1 : 0;
}
