#pragma once

#include "absl/status/status.h"
#include "ir/source.h"

namespace sarek::ir {

// Adds what a string of clBuildProgram's or nvcc's options says. An error names the option.
// The source must have its device's traits and its mode of contraction.
absl::Status add_build_options(absl::string_view options, Source& source);

}  // namespace sarek::ir
