#pragma once

#include "absl/status/status.h"
#include "ir/kernel.h"

namespace sarek::ir {

// Passes recurse over statements and expressions, so their depth is bounded.
inline constexpr int kMaxNesting = 1000;
inline constexpr uint64_t kMaxArrayBytes = uint64_t{1} << 30;

// Checks types, ids and labels. Everything that takes a kernel may assume that it passes.
absl::Status verify(const Kernel& kernel);

}  // namespace sarek::ir
