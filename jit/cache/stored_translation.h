// What the front end made of a source, as an entry of the disk cache.
#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "ir/frontend/frontend.h"

namespace sarek::jit {

// `instance` is the name of one, or empty. The files that the source includes are not in the key,
// because only Clang can find them. The entry lists them.
std::optional<std::string> translation_key(const ir::Source& source, const std::string& instance);

// None if another run of the front end might give something else.
std::optional<std::string> store_translation(const ir::Source& source,
                                             const ir::Translation& translation);

// None if a file is no longer as the front end found it.
std::optional<ir::Translation> restore_translation(absl::string_view entry);

}  // namespace sarek::jit
