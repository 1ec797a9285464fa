// CUDA C++ and OpenCL C to IR. Clang parses; no header here exposes it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/file_states.h"
#include "ir/kernel.h"

namespace sarek::ir {

// How OpenCL C declares a kernel, beyond what its IR keeps. See sarek::KernelDeclaration.
struct Declaration {
  struct Parameter {
    std::string name;
    std::string type;
    std::string qualifiers;
  };

  std::vector<Parameter> parameters;
  std::string attributes;
};

// A kernel that cannot be lowered does not fail the others in its file.
struct TranslatedKernel {
  std::string name;
  // Cleaned up and verified, or else native. kDataLoss stands for an error in the source.
  absl::StatusOr<Kernel> kernel;
  bool is_template = false;  // It then has no kernel. Those instances that the source makes follow.
  Declaration declaration = {};
};

struct Translation {
  std::vector<TranslatedKernel> kernels;
  std::vector<ModuleVariable> variables = {};      // Those outside functions, used or not.
  std::vector<std::string> native_variables = {};  // Those that native code has to itself.
  // What would fail another compiler, whether or not a kernel is affected: Clang's errors, and uses
  // of what no unit defines. Only OpenCL C has them.
  std::string errors = {};
  std::string missing_definitions = {};
  Source snapshot = {};   // With the headers as they were, for later instances.
  FileStates files = {};  // All that it depends on, besides the source.
};

// Fails with Clang's diagnostics if no kernel is free of errors.
absl::StatusOr<Translation> translate(const Source& source);

// Of the template or overload that `name` picks, such as "scale<float, 4>" or "k(float*, int)".
// The result has that one kernel.
absl::StatusOr<Translation> translate_instance(const Source& source, const std::string& name);

}  // namespace sarek::ir
