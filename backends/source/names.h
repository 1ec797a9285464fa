#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "ir/kernel.h"

namespace sarek::backends::source {

// Makes identifiers from hints. Each ends in a number, which no keyword, built-in or lower-case
// macro of these languages does.
class Names {
 public:
  std::string fresh(const std::string& hint);

 private:
  absl::flat_hash_map<std::string, int> counts_;
};

// The name of a kernel's function, which profilers show.
std::string entry_name(const ir::Kernel& kernel);

// The same for the kernels of one text, where a name that repeats gets a number.
class EntryNames {
 public:
  std::string next(const ir::Kernel& kernel);

 private:
  absl::flat_hash_map<std::string, int> counts_;
};

// The array in constant memory from which a kernel reads what a parameter points to, if the code
// has one of this name. Whoever launches it must keep that a copy of the variable.
std::string constant_symbol(const std::string& entry, ir::VarId parameter);

}  // namespace sarek::backends::source
