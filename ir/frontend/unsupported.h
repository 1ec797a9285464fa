#pragma once

#include <stdexcept>
#include <string>

#include "absl/strings/str_cat.h"
#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Unwinds the lowering of one kernel. It never passes through Clang's own frames.
struct Unsupported : std::runtime_error {
  Unsupported(const Kernel& kernel, Location where, const std::string& construct,
              bool is_undefined = false)
      : std::runtime_error(absl::StrCat(kernel.place(where), ":", where.column, ": kernel '",
                                        kernel.name, "' uses ", construct,
                                        ", which Sarek does not support")),
        lacks_definition(is_undefined) {}

  bool lacks_definition;  // Another unit may have it.
};

}  // namespace sarek::ir::frontend
