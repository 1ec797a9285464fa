#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sarek::ir {

enum class Dialect : uint8_t { kCuda, kOpenCl };

struct Source {
  std::string text;
  std::string path;  // Names the text in messages, and anchors its quoted includes.
  Dialect dialect = Dialect::kCuda;
  std::vector<std::string> defines = {};  // NAME or NAME=VALUE
  std::vector<std::string> include_directories = {};
  bool contract = true;  // Whether a * b + c within one expression becomes an fma.
  // The kernels that stay native code. "*" stands for all.
  std::vector<std::string> pass_through = {};
};

// A source that a device's own compiler gets untouched. Sarek knows only its kernels' parameters.
struct NativeCode {
  Source source;  // With absolute paths, because it is compiled later.
  // The kernels that are passed through. They share the source's variables.
  std::vector<std::string> entries;
};

}  // namespace sarek::ir
