#include "runtime/cli/exec.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>

#include "runtime/cli/failure.h"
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

}  // namespace

int exec(ExecOptions options) {
  if (!options.device.empty()) {
    Device::open(options.device);  // A program may well not check for the error.
    setenv("SAREK_DEVICE", options.device.c_str(), 1);
  }
  if (options.explains) setenv("SAREK_EXPLAIN", "1", 1);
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
  execvp(argv[0], argv.data());
  const int error = errno;
  std::cerr << "sarek: error: cannot run '" << argv[0] << "': " << std::strerror(error) << '\n';
  return error == ENOENT ? 127 : 126;
}

}  // namespace sarek::cli
