// The subcommands. Each prints its result, or throws.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sarek/sarek.h"

namespace sarek::cli {

struct Options {
  std::filesystem::path file;
  std::string device;
  DeviceOptions device_options = {.compilation = Compilation::kSynchronous};
  ModuleOptions module_options;
  std::filesystem::path inputs;
  std::filesystem::path outputs;
  std::filesystem::path profile;
  uint64_t seed = 1;
  int passes = 0;    // 0 lets bench choose.
  std::string emit;  // A format, or empty.
  std::string architecture;
  std::vector<std::string> kernels;
  bool replays = false;
  bool with_original = false;
  bool explain = false;
  bool explains_detail = false;
  bool draws = false;
  bool json = false;
};

void list_devices(const Options& options);
void show_cache(const Options& options, bool clears);
void compile(const Options& options);
void run(const Options& options);
void bench(const Options& options);

}  // namespace sarek::cli
