// Runs a program file in every way on one device, checks that the results agree, and times the ways
// in turns. The GPU kit reads its output; see docs/gpu-kit.md.
#include <CLI/CLI.hpp>
#include <cstdlib>
#include <memory>
#include <optional>

#include "benchmarks/ways/way.h"
#include "runtime/cli/failure.h"
#include "runtime/tooling.h"
#if SAREK_HAS_CUDA
#include "benchmarks/ways/single_kernels.h"
#endif

namespace sarek::benchmarks {
namespace {

struct Request {
  std::filesystem::path program;
  std::filesystem::path by_hand;
  bool with_nvcc = false;
  int quiet_passes = kQuietPasses;
  Schedule schedule;
};

Way sarek_way(const std::string& name, const Device& device, const cli::ProgramRun& given,
              const QueueOptions& options) {
  struct State {
    cli::ProgramRun run;
    Queue queue;
    uint64_t launches = 0;
  };
  const auto own = std::make_shared<State>(State{given, Queue(device, options)});
  return {.name = name,
          .same_bytes_as = "unfused",
          .upload =
              [own](const Contents& contents) {
                own->run.upload(own->queue, contents);
                own->queue.finish();
              },
          .pass =
              [own] {
                const uint64_t before = own->queue.statistics().issued;
                own->run.pass(own->queue);
                own->launches = own->queue.statistics().issued - before;
              },
          .read =
              [own] {
                if (own->queue.statistics().fallbacks != 0) cli::fail("a fused kernel has failed");
                return read_all(own->run, own->queue);
              },
          .launches = [own] { return own->launches; }};
}

// All three share the run's buffers.
std::vector<Way> sarek_ways(const Device& device, const cli::ProgramRun& run,
                            const Request& request, Findings& findings) {
  std::vector<Way> ways;
  const auto add = [&](const std::string& name, bool replays, const QueueOptions& options) {
    findings.attempt(name, [&] {
      cli::ProgramRun own = run;
      if (replays) own.record(device);
      Way way = sarek_way(name, device, own, options);
      const bool is_settled = warm_up(device, way.pass, request.quiet_passes);
      Findings::add({{"way", name}, {"settled", is_settled}});
      ways.push_back(std::move(way));
    });
  };
  add("unfused", false, {.window = 0});
  add("queue", false, {});
  add("replay", true, {});
  return ways;
}

void compare_and_time(const cli::Program& program, const Contents& initial, std::vector<Way> ways,
                      const Request& request, Findings& findings) {
  compare_results(program, initial, ways, findings);
  time_in_turns(ways, request.schedule);
}

#if SAREK_HAS_CUDA
Way nvcc_way(const std::string& name, const CudaStream& stream,
             const std::shared_ptr<const NvccRun>& run, bool is_graph) {
  const Pass one_by_one = [&stream, run] {
    run->issue_all();
    stream.finish();
  };
  return {.name = name,
          .same_bytes_as = name == "nvcc_graph" ? "nvcc" : "",
          .upload = [run](const Contents& contents) { run->upload(contents); },
          .pass = is_graph ? stream.as_graph([&] { run->issue_all(); }) : one_by_one,
          .read = [run] { return run->read(); },
          .launches = [run] { return run->steps(); }};
}

void run_beside_nvcc(const cli::Program& program, const Device& device, const cli::ProgramRun& run,
                     const Contents& initial, const Request& request, Findings& findings) {
  const bool is_cuda = device.info().name.starts_with("cuda");
  const CudaStream stream(is_cuda ? device.native_context().ordinal : 0);
  std::shared_ptr<const NvccRun> original;
  std::vector<Way> ways;
  findings.attempt("nvcc", [&] {
    original = std::make_shared<NvccRun>(stream, program);
    ways.push_back(nvcc_way("nvcc", stream, original, false));
    ways.push_back(nvcc_way("nvcc_graph", stream, original, true));
  });
  if (!request.by_hand.empty()) {
    findings.attempt("by_hand", [&] {
      const auto own = std::make_shared<NvccRun>(stream, cli::Program::read(request.by_hand));
      ways.push_back(nvcc_way("by_hand", stream, own, true));
    });
  }
  for (Way& way : sarek_ways(device, run, request, findings)) ways.push_back(std::move(way));
  compare_and_time(program, initial, std::move(ways), request, findings);
  if (!is_cuda || !original) return;
  Queue queue(device);
  run.upload(queue, initial);
  queue.finish();
  original->upload(initial);
  time_single_kernels(program, device, run, stream, *original, request.schedule, findings);
}
#endif

void run_ways(const Device& device, const Request& request, Findings& findings) {
  const cli::Program program = cli::Program::read(request.program);
  cli::ProgramRun run(program, device, {}, {}, 1);
  Queue queue(device);
  run.reset(queue);
  const Contents initial = read_all(run, queue);
  if (!request.with_nvcc) {
    return compare_and_time(program, initial, sarek_ways(device, run, request, findings), request,
                            findings);
  }
#if SAREK_HAS_CUDA
  run_beside_nvcc(program, device, run, initial, request, findings);
#else
  cli::fail("this build has no CUDA back end");
#endif
}

}  // namespace
}  // namespace sarek::benchmarks

int main(int argc, char** argv) try {
  using sarek::benchmarks::Findings;
  sarek::benchmarks::Request request;
  CLI::App app("Times a program in every way, on the device that SAREK_DEVICE names.");
  app.option_defaults()->always_capture_default();
  app.add_option("program", request.program, "Without one, it only describes the device");
  CLI::Option* nvcc = app.add_flag("--nvcc", request.with_nvcc,
                                   "Also run SOURCE.cubin or SOURCE.ptx, without Sarek");
  app.add_option("--by-hand", request.by_hand, "The same program, fused by hand")->needs(nvcc);
  app.add_option("--rounds", request.schedule.rounds, "Each way's turns")
      ->check(CLI::Range(1, 999));
  app.add_option("--turn-seconds", request.schedule.turn_seconds, "The length of a turn");
  app.add_option("--quiet-passes", request.quiet_passes,
                 "Passes without compiling that end a warm-up")
      ->check(CLI::Range(1, 100));
  CLI11_PARSE(app, argc, argv);

  Findings findings;
  findings.attempt("the harness", [&] {
    const sarek::Device device = sarek::Device::open();
    Findings::add({{"device", device.info().name},
                   {"description", device.info().description},
                   {"is_gpu", device.info().is_gpu}});
    if (!request.program.empty()) sarek::benchmarks::run_ways(device, request, findings);
  });
  return findings.has_problems() ? EXIT_FAILURE : EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "sarek_ways: " << error.what() << '\n';
  return EXIT_FAILURE;
}
