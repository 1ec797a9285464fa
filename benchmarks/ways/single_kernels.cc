#include "benchmarks/ways/single_kernels.h"

#include <map>

#include "runtime/cli/failure.h"

namespace sarek::benchmarks {
namespace {

// Kernels' names, by the first step that gives each the most threads.
std::map<size_t, std::string> largest_launches(const cli::Program& program) {
  std::map<std::string, std::pair<int64_t, size_t>> largest;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    const auto* launch = std::get_if<cli::Program::Launch>(&program.steps[step]);
    if (launch == nullptr) continue;
    const Dim3& groups = launch->geometry.groups;
    const Dim3& threads = launch->geometry.threads;
    const int64_t count = groups.x * groups.y * groups.z * threads.x * threads.y * threads.z;
    if (count > largest[launch->kernel].first) largest[launch->kernel] = {count, step};
  }
  std::map<size_t, std::string> by_step;
  for (const auto& [name, found] : largest) by_step[found.second] = name;
  return by_step;
}

// The result submits `launches` as they were recorded, and waits.
Pass as_submission(const Device& device, Queue& queue, int launches,
                   const std::function<void()>& work) {
  SubmissionBuilder builder(device);
  builder.capture(queue, work);
  builder.keep_unfused();
  const auto run = std::make_shared<RunGuard>(builder.finish());
  queue.prepare(*run);
  return [&queue, run, launches] {
    const uint64_t before = queue.statistics().issued;
    queue.submit(*run);
    queue.finish();
    // A repeated launch is dead code, and to have it removed would be no gain.
    if (queue.statistics().issued - before != static_cast<uint64_t>(launches))
      cli::fail("Sarek did not issue every launch");
  };
}

}  // namespace

void time_single_kernels(const cli::Program& program, const Device& device,
                         const cli::ProgramRun& through_sarek, const CudaStream& stream,
                         const NvccRun& through_nvcc, const Schedule& schedule,
                         Findings& findings) {
  constexpr int kFewestRepeats = 4;  // Sarek makes no graph of fewer.
  constexpr int kMostRepeats = 1024;
  Queue queue(device, {.window = 0});
  const auto time_one = [&](size_t step, const std::string& name) {
    Pass nvcc;
    Pass sarek;
    int repeats = kFewestRepeats;
    // Both sides run equally often, so a kernel that works in place meets the same values in each.
    for (;; repeats *= 4) {
      const auto repeated = [&](const std::function<void()>& launch) {
        return [=] {
          for (int i = 0; i < repeats; ++i) launch();
        };
      };
      nvcc = stream.as_graph(repeated([&] { through_nvcc.issue(step); }));
      sarek = as_submission(device, queue, repeats,
                            repeated([&] { through_sarek.issue(queue, step); }));
      seconds_for(sarek, 0);
      if (seconds_for(nvcc, 0) >= schedule.turn_seconds / 10 || repeats == kMostRepeats) break;
    }
    Findings::Json finding = {{"kernel", name}, {"repeats", repeats}};
    for (int round = 0; round < schedule.rounds; ++round) {
      finding["nvcc"].push_back(seconds_for(nvcc, 0) / repeats);
      finding["sarek"].push_back(seconds_for(sarek, 0) / repeats);
    }
    Findings::add(finding);
  };

  const std::map<size_t, std::string> chosen = largest_launches(program);
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (const auto found = chosen.find(step); found != chosen.end()) {
      findings.attempt(found->second + " alone", [&] { time_one(step, found->second); });
    } else {
      through_nvcc.issue(step);
      stream.finish();
      through_sarek.issue(queue, step);
      queue.finish();
    }
  }
}

}  // namespace sarek::benchmarks
