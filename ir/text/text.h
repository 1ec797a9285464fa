// The IR's text form, which docs/ir.md specifies. Users store it, so every later release must read
// what this one prints.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/kernel.h"

namespace sarek::ir {

inline constexpr int kNewestTextVersion = 2;

// In the oldest version that can say it all.
std::string print(std::span<const Kernel* const> kernels);
std::string print(const Kernel& kernel);

// The kernels come back verified. `origin` names the text in errors.
absl::StatusOr<std::vector<Kernel>> parse(absl::string_view text, absl::string_view origin);

}  // namespace sarek::ir
