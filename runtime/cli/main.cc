#include <CLI/CLI.hpp>
#include <iostream>
#include <map>
#include <new>

#include "runtime/cli/commands.h"
#include "runtime/cli/exec.h"
#include "runtime/tooling.h"

namespace sarek::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsage = 2;

constexpr const char* kFooter = R"(Environment:
  SAREK_DEVICE       The device to use when none is named.
  SAREK_EXPLAIN=1    Print each fusion decision once, on standard error. With =detail,
                     also what each rule made of a refused pair.
  SAREK_OPT_DISABLE  Optimisations to switch off, such as window, epilogue or temporaries.
  SAREK_CPU_THREADS  How many threads run kernels on the processor.
  SAREK_TRACE=FILE   Write a timeline that Perfetto opens.
  SAREK_VERIFY=1     Compare each new fused kernel with its members, on copies of the data.
  SAREK_CAPTURE=DIR  Have any program that uses Sarek write its launches as a program file.
  SAREK_CACHE_DIR    Where compiled kernels are kept (default: ~/.cache/sarek).
  SAREK_CACHE_MIB    The most that is kept there (default: 256). 0 keeps nothing.

Example:
  sarek bench docs/examples/layer.json --explain)";

constexpr const char* kProgramFooter = R"(A program file is JSON:
  {"sources": ["kernels.cu"],
   "buffers": {"x": {"type": "f32", "count": 1024, "random": [-1, 1]},
               "y": {"type": "f32", "count": 1024}},
   "steps": [{"launch": "scale", "groups": [4], "threads": [256], "args": ["x", "y", 2, 1024]}]}
The manual's command.md has the whole format.)";

void add_source_options(CLI::App& command, Options& options) {
  command.add_option("-D,--define", options.module_options.defines, "Define a macro")
      ->type_name("NAME[=VALUE]")
      ->allow_extra_args(false);
  command
      .add_option_function<std::vector<std::string>>(
          "-I,--include",
          [&](const std::vector<std::string>& folders) {
            options.module_options.include_directories.assign(folders.begin(), folders.end());
          },
          "Search a folder for headers")
      ->type_name("DIR")
      ->allow_extra_args(false);
  command
      .add_option("--build-options", options.module_options.build_options,
                  "Options as clBuildProgram or nvcc takes them")
      ->type_name("TEXT");
  static const std::map<std::string, Language> languages = {
      {"cuda", Language::kCuda}, {"opencl", Language::kOpenCl}, {"ir", Language::kIr}};
  command
      .add_option_function<std::string>(
          "--language",
          [&](const std::string& name) { options.module_options.language = languages.at(name); },
          "The source's language, whatever its extension")
      ->check(CLI::IsMember(languages));
  static const std::map<std::string, Contraction> modes = {{"source", Contraction::kSource},
                                                           {"off", Contraction::kOff},
                                                           {"driver", Contraction::kDriver}};
  command
      .add_option_function<std::string>(
          "--contraction",
          [&](const std::string& mode) { options.device_options.contraction = modes.at(mode); },
          "When a*b+c becomes an fma (default: source)")
      ->check(CLI::IsMember(modes));
}

// CLI11's own conversion to a path would drop quotes and stop at spaces.
CLI::Option* add_path(CLI::App& command, const char* name, std::filesystem::path& path,
                      const char* help) {
  return command.add_option_function<std::string>(
      name, [&](const std::string& text) { path = text; }, help);
}

void add_json_flag(CLI::App& command, Options& options) {
  command.add_flag("--json", options.json, "Print one JSON object");
}

void add_profile_option(CLI::App& command, std::filesystem::path& page) {
  add_path(command, "--profile", page, "Write where the time goes as a web page, and print a table")
      ->type_name("FILE.html");
}

void add_detail_flag(CLI::App& command, bool& is_set) {
  command.add_flag("--explain-detail", is_set,
                   "Explain, with what each rule made of a refused pair");
}

void add_emit_options(CLI::App& command, Options& options, const char* help) {
  CLI::Option* emit =
      command.add_option("--emit", options.emit, help)->check(CLI::IsMember(tooling::formats()));
  command.add_option("--arch", options.architecture, "The architecture for ptx, such as sm_90")
      ->type_name("NAME")
      ->needs(emit);
}

CLI::App& add_program_command(CLI::App& app, const char* name, const char* help, Options& options) {
  CLI::App& command = *app.add_subcommand(name, help)->footer(kProgramFooter);
  add_path(command, "program", options.file, "The program file")->type_name("FILE")->required();
  command.add_option("--device", options.device, "A name from 'sarek devices' (default: the best)")
      ->type_name("NAME[:INDEX]");
  add_path(command, "--inputs", options.inputs,
           "Take buffer NAME's initial contents from DIR/NAME.npy")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  command.add_option("--seed", options.seed, "The seed of random buffers (default: 1)");
  add_source_options(command, options);
  command
      .add_option("--pass-through", options.module_options.pass_through,
                  "Give a kernel, or '*' for all, to the device's compiler untouched")
      ->type_name("KERNEL")
      ->allow_extra_args(false);
  static const std::map<std::string, Compilation> modes = {
      {"synchronous", Compilation::kSynchronous},
      {"background", Compilation::kBackground},
      {"frozen", Compilation::kFrozen}};
  command
      .add_option_function<std::string>(
          "--compile",
          [&](const std::string& mode) { options.device_options.compilation = modes.at(mode); },
          "How fused kernels come to be (default: synchronous)")
      ->check(CLI::IsMember(modes));
  command.add_flag("--replay", options.replays,
                   "Record the steps as submissions, and submit those");
  add_json_flag(command, options);
  return command;
}

int dispatch(int argc, char** argv) {
  Options options;
  CLI::App app("Runs CUDA C++ and OpenCL C kernels, and fuses their launches.", "sarek");
  app.footer(kFooter);
  app.set_version_flag("--version", "sarek " SAREK_VERSION);
  app.require_subcommand(0, 1);

  CLI::App& devices = *app.add_subcommand("devices", "List the devices, best first");
  add_json_flag(devices, options);
  devices.callback([&] { list_devices(options); });

  CLI::App& runs = add_program_command(app, "run", "Run a program once", options);
  add_path(runs, "--outputs", options.outputs,
           "Write each buffer that is not temporary to DIR/NAME.npy")
      ->type_name("DIR");
  runs.callback([&] { run(options); });

  CLI::App& benches =
      add_program_command(app, "bench", "Compare and time a program fused and unfused", options);
  benches
      .add_option("--passes", options.passes,
                  "Timed passes of each (default: about a second's worth)")
      ->check(CLI::Range(1, 1'000'000).description(""));
  benches.add_flag("--explain", options.explain, "Also show each fusion decision");
  add_detail_flag(benches, options.explains_detail);
  add_profile_option(benches, options.profile);
  benches.add_flag("--original", options.with_original,
                   "Also time the sources as they are, passed through to the driver");
  benches.callback([&] {
    options.explain |= options.explains_detail;
    bench(options);
  });

  CLI::App& explains = add_program_command(
      app, "explain", "Run a program once, and say what fused and why", options);
  add_detail_flag(explains, options.explains_detail);
  add_emit_options(explains, options, "Also show each fused kernel");
  explains
      .add_flag("--dot", options.draws,
                "Print the graph of launches for Graphviz, with fused groups boxed")
      ->excludes("--json", "--emit");
  explains.callback([&] {
    options.explain = !options.draws;
    run(options);
  });

  CLI::App& compiles = *app.add_subcommand(
      "compile", "Print a source's kernels as IR text, or as a device gets them");
  add_path(compiles, "source", options.file, "A .cu, .cl or .sir file")
      ->type_name("FILE")
      ->required();
  add_source_options(compiles, options);
  add_emit_options(compiles, options, "The form to print (default: ir)");
  compiles.add_option("--kernel", options.kernels, "Print only this kernel")
      ->type_name("NAME")
      ->allow_extra_args(false);
  compiles
      .add_flag("--json", options.json,
                "Print whether each kernel is ok, opaque, an error or not instantiated")
      ->excludes("--emit");
  compiles.callback([&] { compile(options); });

  ExecOptions execution;
  CLI::App& execs =
      *app.add_subcommand("exec", "Run a program that uses Sarek or OpenCL, with these settings");
  execs.add_option("--device", execution.device, "A name from 'sarek devices' (default: the best)")
      ->type_name("NAME[:INDEX]");
  add_path(execs, "--report", execution.report, "Write the launch counts as one JSON object")
      ->type_name("FILE");
  execs.add_flag("--explain", execution.explains, "Print each fusion decision and each error");
  add_detail_flag(execs, execution.explains_detail);
  add_profile_option(execs, execution.profile);
  execs.add_flag("--lazy-waits", execution.has_lazy_waits,
                 "Let fusion cross a wait that only a clock could observe");
  execs.footer("The program and its arguments follow, after --.");

  CLI::App& cache = *app.add_subcommand("cache", "Show the cache of compiled kernels, or clear it");
  std::string action = "show";
  cache.add_option("action", action, "What to do (default: show)")
      ->check(CLI::IsMember({"show", "clear"}));
  add_json_flag(cache, options);
  cache.callback([&] { show_cache(options, action == "clear"); });

  try {
    // CLI11 would take the program's arguments apart.
    char** const end = argv + argc;
    char** const mark =
        argc > 1 && argv[1] == execs.get_name() ? std::find(argv, end, std::string("--")) : end;
    if (mark != end) execution.command.assign(mark + 1, end);
    execs.allow_extras(mark == end);  // So that the error below names what is missing.
    app.parse(mark - argv, argv);
    if (execs.parsed() && execution.command.empty()) throw CLI::RequiredError("-- PROGRAM");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return kBadUsage;
  }
  if (execs.parsed()) return exec(std::move(execution));
  if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace
}  // namespace sarek::cli

int main(int argc, char** argv) {
  try {
    return sarek::cli::dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::cerr << "sarek: error: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "sarek: error: " << error.what() << '\n';
  }
  return sarek::cli::kFailed;
}
