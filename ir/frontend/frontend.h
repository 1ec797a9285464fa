// CUDA C++ and OpenCL C to IR. Clang parses; no header here exposes it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/kernel.h"

namespace sarek::ir {

enum class Dialect : uint8_t { kCuda, kOpenCl };

struct Source {
  std::string text;
  std::string path;  // Names the text in messages, and anchors its quoted includes.
  Dialect dialect = Dialect::kCuda;
  std::vector<std::string> defines = {};  // NAME or NAME=VALUE
  std::vector<std::string> include_directories = {};
  bool contract = true;  // Whether a * b + c within one expression becomes an fma.
};

// A kernel that cannot be lowered does not fail the others in its file.
struct TranslatedKernel {
  std::string name;
  absl::StatusOr<Kernel> kernel;  // Cleaned up and verified.
};

// Fails with Clang's diagnostics if the source does not compile.
absl::StatusOr<std::vector<TranslatedKernel>> translate(const Source& source);

}  // namespace sarek::ir
