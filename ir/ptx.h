// Inline PTX, as text.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace sarek::ir {

// Whether inline PTX, with operands spelt %0 and so on, only computes registers from registers.
bool is_pure_ptx(absl::string_view text);

// The same PTX, with .rn on each float add, sub and mul that names no rounding. Those round to
// nearest anyway, but the assembler may contract them, even with another statement's.
std::string with_explicit_rounding(absl::string_view text);

}  // namespace sarek::ir
