// A constant argument stays one inside the function. That ends a bounded recursion, tells what a
// function pointer or a format is, and keeps a branch that is never taken from being refused.
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;

bool Lowering::never_changes(const clang::VarDecl& variable) {
  if (variable.getType().isVolatileQualified()) return false;
  if (variable.getType().isConstQualified()) return true;
  const auto* function = dyn_cast<clang::FunctionDecl>(variable.getDeclContext());
  if (function == nullptr || !function->hasBody()) return false;
  const auto [entry, is_new] = changing_.try_emplace(function);
  std::vector<const clang::Stmt*> left;
  if (is_new) left.push_back(function->getBody());
  if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(function);
      constructor && is_new) {
    for (const clang::CXXCtorInitializer* step : constructor->inits())
      left.push_back(step->getInit());
  }
  while (!left.empty()) {
    const clang::Stmt* stmt = left.back();
    left.pop_back();
    if (stmt == nullptr) continue;
    if (const auto* cast = dyn_cast<clang::ImplicitCastExpr>(stmt);
        cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue &&
        llvm::isa<clang::DeclRefExpr>(cast->getSubExpr()->IgnoreParens()))
      continue;
    if (const auto* name = dyn_cast<clang::DeclRefExpr>(stmt))
      entry->second.insert(name->getDecl());
    left.insert(left.end(), stmt->child_begin(), stmt->child_end());
  }
  return !entry->second.contains(&variable);
}

void Lowering::initialise_variable(const clang::VarDecl& variable, const Place& place,
                                   const clang::Expr& initialiser) {
  if (place.address || type_of(place.type).is_float() || !never_changes(variable))
    return initialise(place, initialiser);
  if (const clang::StringLiteral* literal = literal_in(&initialiser))
    literals_[place.variable] = literal;
  const Expr given = value(&initialiser);
  write(place, given);
  if (Expr known = simplify(given); known->is_constant())
    constants_[place.variable] = std::move(known);
}

const clang::StringLiteral* Lowering::literal_in(const clang::Expr* expr) const {
  expr = unwrap(unwrap(expr)->IgnoreParenCasts());
  if (const auto* predefined = dyn_cast<clang::PredefinedExpr>(expr))
    return predefined->getFunctionName();
  const auto* name = dyn_cast<clang::DeclRefExpr>(expr);
  const auto* variable = name != nullptr ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
  if (variable == nullptr) return dyn_cast<clang::StringLiteral>(expr);
  if (const auto own = places_.find(variable);
      own != places_.end() && !own->second.address && !name->refersToEnclosingVariableOrCapture()) {
    if (const auto known = literals_.find(own->second.variable); known != literals_.end())
      return known->second;
  }
  return variable->getType().isConstant(context_) && !llvm::isa<clang::ParmVarDecl>(variable) &&
                 variable->getInit() != nullptr
             ? dyn_cast<clang::StringLiteral>(variable->getInit()->IgnoreParenCasts())
             : nullptr;
}

}  // namespace sarek::ir::frontend
