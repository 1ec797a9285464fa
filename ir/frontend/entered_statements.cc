#include "ir/frontend/entered_statements.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "clang/AST/Stmt.h"

namespace sarek::ir::frontend {

EnteredStatements find_entered_statements(const clang::FunctionDecl& function) {
  if (llvm::none_of(function.decls(), llvm::IsaPred<clang::LabelDecl>)) return {};
  absl::flat_hash_map<const clang::Stmt*, const clang::Stmt*> parents;
  std::vector<const clang::GotoStmt*> jumps;
  for (std::vector<const clang::Stmt*> left = {function.getBody()}; !left.empty();) {
    const clang::Stmt* const stmt = left.back();
    left.pop_back();
    if (const auto* jump = llvm::dyn_cast<clang::GotoStmt>(stmt)) jumps.push_back(jump);
    for (const clang::Stmt* inner : stmt->children()) {
      if (inner != nullptr && parents.try_emplace(inner, stmt).second) left.push_back(inner);
    }
  }
  EnteredStatements entered;
  for (const clang::GotoStmt* jump : jumps) {
    absl::flat_hash_set<const clang::Stmt*> around;
    for (const clang::Stmt* outer = jump; outer != nullptr; outer = parents[outer]) {
      if (llvm::isa<clang::CompoundStmt>(outer)) around.insert(outer);
    }
    // From the label out to the first block that has the goto too.
    std::vector<const clang::Stmt*> path;
    for (const clang::Stmt* outer = jump->getLabel()->getStmt();
         outer != nullptr && !around.contains(outer); outer = parents[outer])
      path.push_back(outer);
    if (llvm::all_of(path, llvm::IsaPred<clang::LabelStmt>) ||
        !llvm::all_of(path, llvm::IsaPred<clang::LabelStmt, clang::CompoundStmt, clang::IfStmt>))
      continue;
    for (const clang::Stmt* stmt : path) {
      if (std::ranges::count(entered[stmt], jump->getLabel()) == 0)
        entered[stmt].push_back(jump->getLabel());
    }
  }
  return entered;
}

}  // namespace sarek::ir::frontend
