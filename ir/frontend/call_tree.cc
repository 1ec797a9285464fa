#include "ir/frontend/call_tree.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/lowering.h"
#include "llvm/ADT/StringExtras.h"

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
      synchronises_grid |= Lowering::name_of(*function) == "__sarek_grid_sync";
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

void CallTree::note_mention(const clang::FunctionDecl& function, const clang::Stmt& stmt) {
  const clang::ASTContext& context = function.getASTContext();
  const clang::SourceManager& sources = context.getSourceManager();
  const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(&stmt);
  // Only a macro can make a literal differ.
  const bool is_macro = llvm::isa<clang::IntegerLiteral>(stmt) && stmt.getBeginLoc().isMacroID();
  if ((name == nullptr && !is_macro) || !context.getLangOpts().CUDA ||
      sources.isInSystemHeader(function.getLocation()))
    return;
  const std::string place = sources.getExpansionLoc(stmt.getBeginLoc()).printToString(sources);
  const auto& expr = *llvm::cast<clang::Expr>(&stmt);
  if (clang::Expr::EvalResult constant; !expr.isValueDependent() && !expr.containsErrors() &&
                                        expr.getType()->isIntegralOrEnumerationType() &&
                                        expr.EvaluateAsInt(constant, context)) {
    constants_.emplace(place, llvm::toString(constant.Val.getInt(), 10));
  } else if (name != nullptr && llvm::isa<clang::VarDecl>(name->getDecl())) {
    mentions_[Lowering::name_of(function)].insert(place);
  }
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
    note_mention(function, *stmt);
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

bool CallTree::may_differ_from(const CallTree& newer) const {
  const auto is_dropped = [&](const std::string& parameter) {
    return !used_.contains(parameter) && newer.used_.contains(parameter);
  };
  const auto has_gap = [&](const auto& own) {
    const auto other = newer.mentions_.find(own.first);
    return other != newer.mentions_.end() && other->second.size() > own.second.size() &&
           std::ranges::includes(other->second, own.second);
  };
  const auto has_changed = [&](const auto& own) {
    return constants_.count(own.first) == 1 && newer.constants_.count(own.first) == 1 &&
           newer.constants_.find(own.first)->second != own.second &&
           own.second != absl::StrCat(kPortableArchitecture, "0");
  };
  return std::ranges::any_of(ignored_, is_dropped) || std::ranges::any_of(mentions_, has_gap) ||
         std::ranges::any_of(constants_, has_changed);
}

}  // namespace sarek::ir::frontend
