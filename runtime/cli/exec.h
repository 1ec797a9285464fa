// `sarek exec`: the process becomes the program, so streams, signals and status are its own. Only
// for a profile does it stay, as the parent. The settings reach it, and whatever it starts, as
// environment variables.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sarek::cli {

struct ExecOptions {
  std::string device;
  std::filesystem::path report;
  std::filesystem::path profile;
  bool explains = false;
  bool explains_detail = false;
  bool has_lazy_waits = false;
  std::vector<std::string> command;
};

// Returns the status that a shell would give. Without a profile, only if the program cannot be run.
int exec(ExecOptions options);

}  // namespace sarek::cli
