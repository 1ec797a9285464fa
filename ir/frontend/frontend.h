// CUDA C++ and OpenCL C to IR. Clang parses; no header here exposes it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/kernel.h"

namespace sarek::ir {

// A kernel that cannot be lowered does not fail the others in its file.
struct TranslatedKernel {
  std::string name;
  absl::StatusOr<Kernel> kernel;  // Cleaned up and verified, or native.
};

// Fails with Clang's diagnostics if the source does not compile.
absl::StatusOr<std::vector<TranslatedKernel>> translate(const Source& source);

}  // namespace sarek::ir
