// nvcc's command line.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace sarek::cuda {

using Words = std::vector<std::string>;

// main() prints the message and exits with 1.
template <typename... Pieces>
[[noreturn]] void refuse(const Pieces&... pieces) {
  throw std::runtime_error(absl::StrCat(pieces...));
}

enum class SourceKind : uint8_t { kByExtension, kCuda, kCpp, kC };

struct Request {
  // The last step to take.
  enum class Phase : uint8_t {
    kLink,
    kArchive,
    kDeviceLink,
    kCompile,
    kPreprocess,
    kVersion,
    kHelp
  };

  Phase phase = Phase::kLink;
  SourceKind language = SourceKind::kByExtension;
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  std::filesystem::path output_folder;
  std::string host_compiler = "g++";  // For plain C and C++, and for linking.
  int standard = 17;
  Words compiler_options;    // For every source.
  Words cuda_options;        // Clang's, for CUDA alone.
  Words dependency_options;  // Those that ask for a dependency file.
  Words host_options;        // What -Xcompiler gave. The linker gets them, too.
  Words linker_options;
  std::string device_options;  // As ModuleOptions::build_options.
  bool is_relocatable = false;
  bool links_runtime = true;
  bool runs_program = false;
  bool refuses_warnings = false;
  bool hides_warnings = false;
  bool is_verbose = false;
  bool is_dry = false;
};

// Reads option files, and NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS. Throws, naming the option.
Request parse_command_line(const Words& arguments);

// Each option on a line.
std::string list_options();

}  // namespace sarek::cuda
