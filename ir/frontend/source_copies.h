// Copies of a parsed source that no longer depend on the user's files as they are now.
#pragma once

#include "ir/frontend/diagnostic_index.h"
#include "ir/kernel.h"

namespace sarek::ir::frontend {

// For parsing it again. It holds the user's headers.
Source snapshot_of(const Source& source, const clang::SourceManager& sources,
                   const DiagnosticIndex& diagnostic_index);

// For a device's own compiler, without entries. CUDA keeps only the declarations of those names.
NativeCode native_code_of(const Source& source, const clang::SourceManager& sources,
                          const DiagnosticIndex& diagnostic_index,
                          const absl::flat_hash_set<const clang::IdentifierInfo*>& needed);

}  // namespace sarek::ir::frontend
