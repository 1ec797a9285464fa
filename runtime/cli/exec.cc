#include "runtime/cli/exec.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>

#include "runtime/cli/failure.h"
#include "sarek/device.h"

namespace sarek::cli {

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
