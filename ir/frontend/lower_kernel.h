// All the steps from a kernel's syntax tree to its IR.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "ir/frontend/call_tree.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

// Cleaned up and verified. An error names the construct that Sarek lacks, and its line. Throws
// NeedsLibrary and ReachesError.
absl::StatusOr<Kernel> lower_kernel(const clang::FunctionDecl& function, const std::string& name,
                                    const CallTree& calls, const LoweringOptions& options,
                                    const Source& source);

}  // namespace sarek::ir::frontend
