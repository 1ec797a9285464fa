// The meaning of CUDA's and OpenCL's built-in functions.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "ir/frontend/builder.h"

namespace sarek::ir::frontend {

struct BuiltinCall {
  absl::string_view name;
  Operands arguments;  // Cheap to repeat, and converted as the chosen overload wants them.
  Type result;         // Meaningless for a void function.
};

// Emits the call and returns its value, which the caller converts to the result type. The value is
// null for a void function. Returns nothing for a function that Sarek lacks.
std::optional<Expr> lower_builtin(const BuiltinCall& call, Builder& builder);

}  // namespace sarek::ir::frontend
