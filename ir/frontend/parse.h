#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "ir/file_states.h"
#include "ir/frontend/diagnostic_index.h"
#include "ir/source.h"

namespace sarek::ir::frontend {

// Holds the macros of the options. It follows the built-in headers, and precedes the source.
inline constexpr const char* kCommandLineFile = "/<command line>";

using Reader = absl::FunctionRef<void(const clang::ASTContext&, const DiagnosticIndex&)>;

// Runs Clang on all but the bodies of host functions, and calls `reader` whatever errors the source
// has. `reader` must not throw. Fails only if Clang does not get that far. `seen` gains each
// path of the machine that Clang asks about.
absl::Status parse(const Source& source, bool with_library, FileStates& seen, Reader reader);

}  // namespace sarek::ir::frontend
