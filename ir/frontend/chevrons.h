// nvcc takes a launch's <<< and >>> with spaces in them, and Clang does not.
#pragma once

#include <optional>
#include <string>

#include "llvm/ADT/StringRef.h"

namespace sarek::ir::frontend {

// The text with those spaces moved behind the chevrons, so that all else keeps its line and column.
// Nothing if it has none. A zero must follow the text.
std::optional<std::string> join_chevrons(llvm::StringRef text);

}  // namespace sarek::ir::frontend
