// The functions of CUDA's device library that have no operation in the IR. A call of one also
// carries its value as portable code computes it, for the devices without that library.
#pragma once

#include <optional>

#include "absl/strings/string_view.h"

namespace sarek::ir {

// Nothing if there is no such function. One that exists for f32 and f64 has the latter's name.
// Those whose names start with underscores are exact.
std::optional<int> library_function_arity(absl::string_view name);

}  // namespace sarek::ir
