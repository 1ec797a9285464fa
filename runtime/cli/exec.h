// `sarek exec`: the process becomes the program, so streams, signals and status are its own. The
// settings reach it, and whatever it starts, as environment variables.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sarek::cli {

struct ExecOptions {
  std::string device;
  std::filesystem::path report;
  bool explains = false;
  bool has_lazy_waits = false;
  std::vector<std::string> command;
};

// Returns only if the program cannot be run, with the status that a shell would give.
int exec(ExecOptions options);

}  // namespace sarek::cli
