#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>

#include "absl/strings/string_view.h"

namespace sarek::jit {

// A BLAKE3 hash, as 64 hexadecimal digits. Moving bytes from one piece to the next changes it.
std::string digest_of(std::initializer_list<absl::string_view> pieces);

inline constexpr size_t kDigestLength = 64;

// Identifies this very build of Sarek, whose code generators may differ from any other's. Empty if
// the linker left no build id.
const std::string& build_id();

}  // namespace sarek::jit
