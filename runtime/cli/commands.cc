#include "runtime/cli/commands.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/cli/failure.h"
#include "runtime/cli/graph.h"
#include "runtime/cli/npy.h"
#include "runtime/cli/profile.h"
#include "runtime/cli/program_run.h"
#include "runtime/cli/progress.h"
#include "runtime/tooling.h"

namespace sarek::cli {
namespace {

using Report = nlohmann::ordered_json;

void print(const Report& report) {
  // Paths and names need not be UTF-8.
  std::cout << report.dump(2, ' ', false, Report::error_handler_t::replace) << '\n';
}

std::string in_units(uint64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (bytes >= 1 << 20) return absl::StrFormat("%.1f MiB", amount / (1 << 20));
  return bytes >= 1 << 10 ? absl::StrFormat("%.1f KiB", amount / (1 << 10))
                          : absl::StrCat(bytes, " bytes");
}

std::string emit(const Module& module, const std::vector<std::string>& names,
                 const Options& options, bool is_fused = false) {
  const Progress progress("Emitting");
  return tooling::emit(module, names,
                       {options.emit.empty() ? "ir" : options.emit, options.architecture,
                        options.device_options.contraction == Contraction::kDriver, is_fused});
}

// A program after its first pass through a queue that fuses, or the first that follows a warm-up.
struct FirstPass {
  explicit FirstPass(const Options& options, bool will_repeat = false, int warm_up_passes = 0)
      : progress(std::in_place, "Loading the program"),
        device(Device::open(options.device, options.device_options)),
        program(Program::read(options.file), device, options.module_options, options.inputs,
                options.seed),
        queue(device) {
    if (will_repeat) {
      Queue early(device);
      program.remember_variables(early);
    }
    if (options.replays) program.record(device);
    for (int pass = 0; pass < warm_up_passes; ++pass) {
      progress->set("Warming up: pass", pass, warm_up_passes);
      Queue early(device);
      if (pass == 0) program.reset(early);
      program.pass(early);
      device.wait_for_background();
    }
    if (options.draws)
      tooling::on_group(
          device, [to = groups](tooling::IssuedGroup group) { to->push_back(std::move(group)); });
    const auto decisions = std::make_shared<std::vector<Decision>>();
    if (options.explain)
      device.on_decision([decisions](const Decision& made) { decisions->push_back(made); });
    const auto fused = std::make_shared<std::vector<std::string>>();
    if (!options.emit.empty())
      tooling::on_fused_kernel(device,
                               [fused](std::string text) { fused->push_back(std::move(text)); });
    progress->set("Filling the buffers");
    program.reset(queue);
    progress->set("Compiling and running");
    program.pass(queue);
    progress.reset();
    device.on_decision(nullptr);
    counts = queue.statistics();
    temporary_bytes = program.temporary_bytes();
    report = {{"device", device.info().name},
              {"submitted", counts.submitted},
              {"issued", counts.issued},
              {"temporary_bytes", temporary_bytes},
              {"compilations", device.statistics().compilations},
              {"cache_hits", device.statistics().cache_hits},
              {"translations", device.statistics().translations}};
    if (options.explain) explain(*decisions, options);
    if (!options.emit.empty()) show_fused(*fused, options);
  }

  void show_fused(const std::vector<std::string>& texts, const Options& options) {
    Report& list = report["fused_kernels"] = Report::array();
    for (const std::string& text : texts) {
      const Module module = Device::open("interpreter").load_source(text, Language::kIr);
      const std::string code =
          options.emit == "ir" ? text : emit(module, module.kernel_names(), options, true);
      list.push_back({{"name", module.kernel_names().front()}, {"code", code}});
      if (!options.json) std::cout << code << '\n';
    }
  }

  void explain(const std::vector<Decision>& decisions, const Options& options) {
    Report& list = report["decisions"] = Report::array();
    for (const Decision& made : decisions) {
      list.push_back({{"kernels", made.kernels},
                      {"fused", made.fused},
                      {"rule", made.rule},
                      {"reason", made.reason},
                      {"remedy", made.remedy},
                      {"detail", made.detail}});
      if (options.json) continue;
      std::cout << absl::StrFormat("%-9s  %s (%s)\n%11s%s\n", made.fused ? "fused" : "not fused",
                                   absl::StrJoin(made.kernels, " + "), made.rule, "", made.reason);
      for (const std::string& more : {made.remedy, options.explains_detail ? made.detail : ""}) {
        if (!more.empty()) std::cout << absl::StrFormat("%11s%s\n", "", more);
      }
    }
    if (!options.json)
      std::cout << (decisions.empty() ? "No two launches waited in the window together.\n\n"
                                      : "\n");
  }

  std::optional<Progress> progress;
  Device device;
  ProgramRun program;
  Queue queue;
  std::shared_ptr<std::vector<tooling::IssuedGroup>> groups =
      std::make_shared<std::vector<tooling::IssuedGroup>>();
  QueueStatistics counts;
  uint64_t temporary_bytes = 0;
  Report report;
};

struct Contestant {
  const ProgramRun* program;
  Queue* queue;

  double seconds_of_pass() const {
    const auto start = std::chrono::steady_clock::now();
    program->pass(*queue);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Taking turns in short runs spreads a noisy machine's moods over all of them.
std::vector<double> time_in_turns(const std::vector<Contestant>& contestants, int passes) {
  constexpr int kPassesPerTurn = 3;
  constexpr double kTargetSeconds = 1;
  Progress progress("Timing");
  if (passes == 0) {
    double all = 0;
    for (const Contestant& contestant : contestants) all += contestant.seconds_of_pass();
    passes = static_cast<int>(
        std::clamp(kTargetSeconds / all, all > kTargetSeconds ? 3.0 : 15.0, 999.0));
  }
  std::vector<std::vector<double>> times(contestants.size());
  for (int done = 0; done < passes; done += kPassesPerTurn) {
    progress.set("Timing: pass", done, passes);
    for (size_t who = 0; who < contestants.size(); ++who) {
      for (int i = done; i < std::min(passes, done + kPassesPerTurn); ++i)
        times[who].push_back(contestants[who].seconds_of_pass());
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

}  // namespace

void list_devices(const Options& options) {
  Report devices = Report::array();
  for (const DeviceInfo& info : Device::list()) {
    devices.push_back(
        {{"name", info.name}, {"available", info.available}, {"description", info.description}});
    const auto& [group_threads, threads, groups, shared_bytes] = info.limits;
    if (info.available) {
      devices.back()["limits"] = {{"group_threads", group_threads},
                                  {"threads", threads},
                                  {"groups", groups},
                                  {"shared_bytes", shared_bytes}};
    }
    if (options.json) continue;
    std::cout << absl::StrFormat("%-12s %s%s\n", info.name,
                                 info.available ? "" : "unavailable: ", info.description);
  }
  if (options.json) print({{"devices", devices}});
}

void show_cache(const Options& options, bool clears) {
  const CacheInfo info = clears ? clear_cache() : cache_info();
  if (options.json) {
    return print({{"folder", info.folder.string()},
                  {clears ? "removed_entries" : "entries", info.entries},
                  {clears ? "removed_bytes" : "bytes", info.bytes},
                  {"max_bytes", info.max_bytes}});
  }
  if (info.folder.empty()) {
    std::cout
        << "There is no cache, because none of SAREK_CACHE_DIR, XDG_CACHE_HOME and HOME is set.\n";
    return;
  }
  std::cout << absl::StrFormat("%s: %s%d %s, %s; the limit is %s\n", info.folder.string(),
                               clears ? "removed " : "", info.entries,
                               info.entries == 1 ? "entry" : "entries", in_units(info.bytes),
                               in_units(info.max_bytes));
}

void compile(const Options& options) {
  const Module module = showing("Loading the source", [&] {
    const Device device = Device::open("interpreter", options.device_options);
    tooling::assume_architecture(device, options.architecture);
    return device.load(options.file, options.module_options);
  });
  std::vector<std::string> supported;
  std::vector<std::string> problems;
  Report kernels = Report::array();
  for (const auto& [name, status, reason] : showing(
           "Instantiating templates", [&] { return tooling::report(module, options.kernels); })) {
    if (status == "ok") supported.push_back(name);
    if (status == "not instantiated" && !options.json) std::cerr << reason << "\n";
    if (status == "opaque" || status == "error") problems.push_back(reason);
    kernels.push_back({{"name", name}, {"status", status}, {"reason", reason}});
  }
  if (options.json) return print({{"kernels", kernels}});
  std::cout << emit(module, supported, options);
  if (!problems.empty()) fail(absl::StrJoin(problems, "\n"));
}

void run(const Options& options) {
  // Before the work, so that a bad path does not cost its results.
  if (std::error_code error; !options.outputs.empty()) {
    std::filesystem::create_directories(options.outputs, error);
    if (error) fail("cannot create the folder ", options.outputs.string(), ": ", error.message());
  }
  FirstPass pass(options);
  if (!options.outputs.empty()) {
    const Progress progress("Writing the outputs");
    pass.program.for_each_output(
        pass.queue, [&](const Program::BufferSpec& spec, const Bytes& bytes) {
          write_npy(options.outputs / (spec.name + ".npy"), spec.type, bytes);
        });
  }
  if (options.json) return print(pass.report);
  if (options.draws) {
    std::cout << draw_graph(*pass.groups);
    return;
  }
  std::cout << absl::StrFormat("%s: %d launches submitted, %d issued; temporaries took %s\n",
                               pass.device.info().name, pass.counts.submitted, pass.counts.issued,
                               in_units(pass.temporary_bytes));
}

namespace {

// On a device of its own, so that being timed launch by launch has no part in the comparison.
void profile_passes(Options options) {
  constexpr int kUsualPasses = 20;
  const ProfileSession session(options.profile);
  options.explain = false;
  {
    FirstPass first(options);
    Progress progress("Profiling");
    const int passes = options.passes != 0 ? options.passes : kUsualPasses;
    for (int pass = 1; pass < passes; ++pass) {
      progress.set("Profiling: pass", pass, passes);
      first.queue.timestamp();  // So that the wait between two passes is not laid to the program.
      first.program.pass(first.queue);
    }
  }
  std::ostream& table = options.json ? std::cerr : std::cout;
  session.finish(options.file.string(), table << '\n');
}

void compare_passes(const Options& options) {
  // For the proofs, the compilations and the timed trials of a program's groups.
  constexpr int kWarmUpPasses = 40;
  FirstPass fused(
      options, true,
      options.device_options.compilation == Compilation::kBackground ? kWarmUpPasses : 0);
  ProgramRun& program = fused.program;
  std::optional<Progress> progress(std::in_place, "Running unfused, and comparing");
  std::map<std::string, Bytes> outputs;
  program.for_each_output(fused.queue, [&](const Program::BufferSpec& spec, Bytes bytes) {
    outputs[spec.name] = std::move(bytes);
  });

  const ProgramRun queued = program.without_replay();
  Queue unfused(fused.device, {.window = 0});
  program.reset(unfused);
  queued.pass(unfused);
  std::vector<std::string> differing;
  uint64_t compared = 0;
  program.for_each_output(unfused, [&](const Program::BufferSpec& spec, const Bytes& bytes) {
    if (spec.is_ever_discarded) return;
    if (outputs.extract(spec.name).mapped() != bytes) differing.push_back(spec.name);
    compared += bytes.size();
  });

  std::vector<Contestant> contestants = {{&program, &fused.queue}, {&queued, &unfused}};
  std::optional<ProgramRun> original;
  if (options.with_original) {
    ModuleOptions untouched = options.module_options;
    untouched.pass_through = {"*"};
    original.emplace(program.with_kernels(fused.device, untouched));
    original->pass(unfused);
    contestants.push_back({&*original, &unfused});
  }
  if (options.replays) contestants.push_back({&queued, &fused.queue});
  progress.reset();
  const std::vector<double> seconds = time_in_turns(contestants, options.passes);
  const double fused_seconds = seconds[0];
  const double unfused_seconds = seconds[1];
  const auto fail_if_results_differ = [&] {
    if (!differing.empty())
      fail("the results differ, fused and unfused, in ", absl::StrJoin(differing, ", "),
           ": look for a data race, or a dependence on the order of atomics");
  };
  if (options.json) {
    if (original) fused.report["original_seconds"] = seconds[2];
    if (options.replays) fused.report["queued_seconds"] = seconds.back();
    fused.report.update({{"fused_seconds", fused_seconds},
                         {"unfused_seconds", unfused_seconds},
                         {"equal", differing.empty()}});
    print(fused.report);
    return fail_if_results_differ();
  }
  const auto row = [&](const char* name, bool is_fused, double time) {
    return absl::StrFormat(
        "%-8s %8d %12s %11.3f ms\n", name, is_fused ? fused.counts.issued : fused.counts.submitted,
        in_units(is_fused ? fused.temporary_bytes : program.temporary_bytes()), 1e3 * time);
  };
  std::cout << absl::StrFormat("%s (%s)\n", fused.device.info().name,
                               fused.device.info().description)
            << absl::StrFormat("%17s %12s %14s\n", "launches", "temporaries", "median pass")
            << (original ? row("original", false, seconds[2]) : "")
            << row("unfused", false, unfused_seconds)
            << row("fused", true, options.replays ? seconds.back() : fused_seconds)
            << (options.replays ? row("replayed", true, fused_seconds) : "")
            << absl::StrFormat("%s is %.2f times as fast. ", options.replays ? "Replayed" : "Fused",
                               unfused_seconds / fused_seconds);
  std::cout << (differing.empty()
                    ? "All " + in_units(compared) + " of results are equal, byte for byte.\n"
                    : "The results DIFFER.\n");
  fail_if_results_differ();
}

}  // namespace

void bench(const Options& options) {
  compare_passes(options);
  if (!options.profile.empty()) profile_passes(options);
}

}  // namespace sarek::cli
