// Which files a text names for the preprocessor, whatever its macros and conditions come to.
#pragma once

#include <optional>
#include <set>
#include <string>

namespace sarek::ir {

// The names between the quotes or angle brackets, as any dialect of C or C++ reads them. Null if
// that is not the whole story: a macro names a file, the text asks whether one exists, or this
// build has no Clang.
std::optional<std::set<std::string>> included_names(const std::string& text);

}  // namespace sarek::ir
