#pragma once

#include "absl/strings/string_view.h"

namespace sarek::ir {

// Whether inline PTX, with operands spelt %0 and so on, only computes registers from registers.
bool is_pure_ptx(absl::string_view text);

}  // namespace sarek::ir
