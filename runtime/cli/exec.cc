#include "runtime/cli/exec.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>

#include "absl/strings/str_join.h"
#include "runtime/cli/failure.h"
#include "runtime/cli/profile.h"
#include "sarek/device.h"

namespace sarek::cli {

namespace {

// It lies beside the library. Empty in a build without it.
std::filesystem::path opencl_driver() {
  Dl_info library = {};
  if (dladdr(reinterpret_cast<void*>(&Device::list), &library) == 0) return {};
  std::error_code error;
  return canonical(std::filesystem::path(library.dli_fname).replace_filename("libsarek_opencl.so"),
                   error);
}

// Debian's loader takes a library in the first variable. Khronos's takes it in the second, and
// finds no folder in the first. Sarek's OpenCL back end is told what they would have found.
void offer_only_own_platform() {
  const std::filesystem::path driver = opencl_driver();
  if (driver.empty()) return;
  const auto value_of = [](const char* name, const char* otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
  };
  const std::string vendors =
      std::string(
          value_of("OCL_ICD_VENDORS", value_of("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors"))) +
      ":" + value_of("OCL_ICD_FILENAMES", "");
  setenv("SAREK_OPENCL_VENDORS", vendors.c_str(), 0);  // An outer `sarek exec` knew better.
  setenv("OCL_ICD_VENDORS", driver.c_str(), 1);
  setenv("OCL_ICD_FILENAMES", driver.c_str(), 1);
}

int cannot_run(const char* program, int error) {
  std::cerr << "sarek: error: cannot run '" << program << "': " << std::strerror(error) << '\n';
  return error == ENOENT ? 127 : 126;
}

volatile std::sig_atomic_t profiled_child = 0;

// A program that is interrupted still gets its profile. The terminal signals it by itself.
int await_child(pid_t child) {
  profiled_child = child;
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGQUIT, SIG_IGN);
  for (const int signal : {SIGTERM, SIGHUP})
    std::signal(signal, [](int own) { kill(profiled_child, own); });
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  for (const int signal : {SIGINT, SIGQUIT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// By default it shows the program as it runs once everything has been compiled.
int run_profiled(const ExecOptions& options, char* const* argv) {
  const ProfileSession session(options.profile);
  setenv("SAREK_COMPILE", "synchronous", 0);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, argv[0], nullptr, nullptr, argv, environ); error != 0)
    return cannot_run(argv[0], error);
  const int status = await_child(child);
  std::cerr << '\n';
  session.finish(absl::StrJoin(options.command, " "), std::cerr);
  return status;
}

}  // namespace

int exec(ExecOptions options) {
  if (!options.device.empty()) {
    Device::open(options.device);  // A program may well not check for the error.
    setenv("SAREK_DEVICE", options.device.c_str(), 1);
  }
  if (options.explains) setenv("SAREK_EXPLAIN", "1", 1);
  if (options.explains_detail) setenv("SAREK_EXPLAIN", "detail", 1);
  if (options.has_lazy_waits) setenv("SAREK_LAZY_WAITS", "1", 1);
  if (!options.report.empty()) {
    if (!(std::ofstream(options.report) << R"({"submitted":0,"issued":0})"
                                           "\n")
             .flush())
      fail("cannot write the report '", options.report.string(), "': ", std::strerror(errno));
    setenv("SAREK_REPORT", absolute(options.report).c_str(), 1);
  }
  offer_only_own_platform();
  std::vector<char*> argv;
  argv.reserve(options.command.size() + 1);
  for (std::string& word : options.command) argv.push_back(word.data());
  argv.push_back(nullptr);
  if (!options.profile.empty()) return run_profiled(options, argv.data());
  execvp(argv[0], argv.data());
  return cannot_run(argv[0], errno);
}

}  // namespace sarek::cli
