#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sarek::ir {

inline constexpr size_t kMaxSourceBytes = size_t{64} << 20;  // Of each file, and of IR text.

enum class Dialect : uint8_t { kCuda, kOpenCl };

// A tenth of __CUDA_ARCH__ where neither the device nor an option has one.
inline constexpr int kPortableArchitecture = 75;

// What a translation depends on of its device.
struct DeviceTraits {
  int architecture = kPortableArchitecture;
  bool has_float64 = true;
  bool has_float16 = true;
  bool has_int64 = true;
  bool has_int64_atomics = true;
  bool has_fma = true;          // Otherwise nothing contracts, since that is there for speed.
  bool divides_exactly = true;  // In f32, and takes square roots so.
};

struct Source {
  std::string text;
  std::string path;  // Names the text in messages, and anchors its quoted includes.
  Dialect dialect = Dialect::kCuda;
  std::vector<std::string> defines = {};  // NAME or NAME=VALUE
  std::vector<std::string> include_directories = {};
  bool contract = true;  // Whether a * b + c within one expression becomes an fma.
  // The kernels that stay native code. "*" stands for all.
  std::vector<std::string> pass_through = {};
  std::map<std::string, std::string> headers = {};  // By the name that an include gives.
  std::vector<std::string> flags = {};              // The build options that are neither -D nor -I.
  int architecture = 0;                             // What -arch says, as in 80. 0 without it.
  std::string working_directory = {};               // For relative paths. Empty for the process's.
  DeviceTraits device = {};
  bool wants_warnings = false;
  // Further units of OpenCL C. All use each other's functions and variables, and are one module.
  std::vector<Source> linked = {};
};

// A source that a device's own compiler gets untouched. Sarek knows only its kernels' parameters.
struct NativeCode {
  Source source;  // With absolute paths, because it is compiled later.
  // The kernels that are passed through. They share the source's variables.
  std::vector<std::string> entries;
  bool has_variables = false;
  // Headers that the source includes and Sarek has skipped. The compiler may lack them, too.
  std::vector<std::string> skipped_headers = {};
};

}  // namespace sarek::ir
