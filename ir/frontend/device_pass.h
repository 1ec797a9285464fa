// The compiler driver's pass over a whole CUDA translation unit, host code and standard library
// included. It lowers each kernel instance that the host's pass will register.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/kernel.h"

namespace sarek::ir {

// All by their mangled names.
struct DeviceCode {
  // Their own names are for people, and differ from each other. An error says what Sarek lacks.
  std::map<std::string, absl::StatusOr<Kernel>> kernels;
  std::map<std::string, ModuleVariable> variables;
  // By path: the files that the host's pass must also read with another text. See chevrons.h.
  std::map<std::string, std::string> respelt_files;
};

// `command` would have clang++ read the unit as CUDA. Of `options`, only what the build options set
// counts. Fails with Clang's diagnostics. It has no limits on time or memory, as a compiler has
// none.
absl::StatusOr<DeviceCode> run_device_pass(const std::vector<std::string>& command,
                                           const Source& options);

}  // namespace sarek::ir
