// The blocks and branches that a goto leads into. None is found that lies in a loop or a switch
// which the goto is outside of.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "clang/AST/Decl.h"

namespace sarek::ir::frontend {

// For each such statement, the labels in it that are meant.
using EnteredStatements =
    absl::flat_hash_map<const clang::Stmt*, std::vector<const clang::LabelDecl*>>;

EnteredStatements find_entered_statements(const clang::FunctionDecl& function);

}  // namespace sarek::ir::frontend
