#include "ir/frontend/call_tree.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {
namespace {

const clang::FunctionDecl* function_in(const clang::Stmt& stmt) {
  if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&stmt))
    return llvm::dyn_cast<clang::FunctionDecl>(name->getDecl());
  if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(&stmt))
    return llvm::dyn_cast<clang::FunctionDecl>(member->getMemberDecl());
  const auto* construction = llvm::dyn_cast<clang::CXXConstructExpr>(&stmt);
  return construction != nullptr ? construction->getConstructor() : nullptr;
}

bool ends_the_launch(const clang::Stmt& stmt) {
  if (const auto* assembly = llvm::dyn_cast<clang::GCCAsmStmt>(&stmt))
    return assembly->getAsmString()->getString().trim().starts_with("trap");
  const clang::FunctionDecl* function = function_in(stmt);
  const llvm::StringRef name =
      function != nullptr && function->getIdentifier() != nullptr ? function->getName() : "";
  return name == "__trap" || name == "__builtin_trap" || name == "__sarek_assert";
}

// As in (void)x, which only quietens a warning.
bool is_idle(const clang::Stmt& stmt, const clang::ASTContext& context) {
  const auto* cast = llvm::dyn_cast<clang::CastExpr>(&stmt);
  return cast != nullptr && cast->getCastKind() == clang::CK_ToVoid &&
         !cast->isInstantiationDependent() && !cast->HasSideEffects(context);
}

}  // namespace

CallTree::CallTree(const clang::FunctionDecl& kernel, bool has_errors) {
  absl::flat_hash_set<const clang::FunctionDecl*> seen;
  for (std::vector<const clang::FunctionDecl*> left = {&kernel}; !left.empty();) {
    const clang::FunctionDecl* function = left.back();
    left.pop_back();
    if (!seen.insert(function->getCanonicalDecl()).second) continue;
    if (function->getDefinition() != nullptr) {
      visit(*function->getDefinition(), has_errors, left);
    } else {
      synchronises_grid |= Lowering::name_of(*function) == "cooperative_groups::grid_group::sync";
    }
  }
}

// The built-in headers and options turn the attributes that Clang would skip into annotations.
void CallTree::check_attributes(const clang::Decl& declaration) {
  if (!refused_attribute.empty()) return;
  if (declaration.hasAttr<clang::CleanupAttr>()) refused_attribute = "cleanup";
  for (const auto* annotation : declaration.specific_attrs<clang::AnnotateAttr>()) {
    if (llvm::StringRef text = annotation->getAnnotation(); text.consume_front("sarek: "))
      refused_attribute = text;
  }
  refused_at = declaration.getLocation();
}

void CallTree::visit(const clang::FunctionDecl& function, bool has_errors,
                     std::vector<const clang::FunctionDecl*>& callees) {
  check_attributes(function);
  absl::flat_hash_set<const clang::Decl*> named;
  bool names_this = false;
  bool may_trap = false;
  std::vector<const clang::Stmt*> left = {function.getBody()};
  if (const auto* constructor = llvm::dyn_cast<clang::CXXConstructorDecl>(&function)) {
    for (const clang::CXXCtorInitializer* step : constructor->inits())
      left.push_back(step->getInit());
  }
  while (!left.empty()) {
    const clang::Stmt* stmt = left.back();
    left.pop_back();
    if (stmt == nullptr || is_idle(*stmt, function.getASTContext())) continue;
    if (const clang::FunctionDecl* callee = function_in(*stmt)) callees.push_back(callee);
    if (const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(stmt)) named.insert(name->getDecl());
    if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(stmt)) {
      for (const clang::Decl* declaration : declarations->decls()) check_attributes(*declaration);
    }
    may_trap |= ends_the_launch(*stmt);
    names_this |= llvm::isa<clang::CXXThisExpr>(stmt);
    left.insert(left.end(), stmt->child_begin(), stmt->child_end());
  }
  if (function.getASTContext().getSourceManager().isInSystemHeader(function.getLocation())) return;
  const std::string name = Lowering::name_of(function);
  (names_this ? used_ : ignored_).insert(name + " this");
  (may_trap ? ignored_ : used_).insert(name + " its end");
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    const bool is_used = named.contains(parameter) || (has_errors && parameter->isReferenced());
    (is_used ? used_ : ignored_)
        .insert(absl::StrCat(name, " ", parameter->getFunctionScopeIndex()));
  }
}

bool CallTree::is_stub_of(const CallTree& whole) const {
  return std::ranges::any_of(ignored_, [&](const std::string& parameter) {
    return !used_.contains(parameter) && whole.used_.contains(parameter);
  });
}

}  // namespace sarek::ir::frontend
