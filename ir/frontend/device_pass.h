// The compiler driver's pass over whole CUDA translation units, host code and standard library
// included. It lowers each kernel instance that the host's pass will register. It has no limits on
// time or memory, as a compiler has none.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/kernel.h"

namespace sarek::ir {

struct UnitSource {
  std::vector<std::string> command;  // It would have clang++ read the unit as CUDA.
  // What the build options set, the working directory, and the texts of any files by their paths.
  // Its architecture is not 0.
  Source options;
};

struct UnitCode {
  // These three are by mangled name. An error says what Sarek lacks, or with kNotFound, which
  // definition the units do.
  std::map<std::string, absl::StatusOr<Kernel>> kernels;
  std::map<std::string, std::string> kernel_names;  // They are for people, and all differ.
  std::map<std::string, ModuleVariable> variables;
  std::vector<std::string> managed_variables;   // Among those.
  std::map<std::string, std::string> textures;  // References, with their names in the IR.
  // What another unit could name, by mangled name.
  std::vector<std::string> exported_functions;
  std::vector<std::string> exported_variables;
  // The user's files as they were read, by the path at which they were found.
  std::map<std::string, std::string> files;
  // Those among them whose text was changed, as the host's pass needs it too. See chevrons.h.
  std::vector<std::string> respelt_files;
  bool delays_templates = false;  // It parses only with -fdelayed-template-parsing.
};

// Each unit's kernels may use what the others export. Variables of one name are one, in all of the
// results. Fails with Clang's diagnostics.
absl::StatusOr<std::vector<UnitCode>> run_device_pass(std::span<const UnitSource> units);

}  // namespace sarek::ir
