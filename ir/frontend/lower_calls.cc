#include <algorithm>

#include "absl/strings/str_cat.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/builtins.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

// `wants_address` asks for what a returned reference refers to, and not for its value.
Expr Lowering::call(const clang::CallExpr& expr, bool wants_address) {
  const clang::FunctionDecl* callee = expr.getDirectCallee();
  if (callee == nullptr) refuse("a call through a function pointer");
  if (llvm::isa<clang::CUDAKernelCallExpr>(expr)) refuse("a kernel launch");
  const auto* method = llvm::dyn_cast<clang::CXXMethodDecl>(callee);
  if (method != nullptr && method->isInstance()) refuse("a member function or a lambda");
  const std::string name = callee->getNameAsString();
  if (callee->isVariadic() && callee->getBuiltinID() == 0) refuse("the function '" + name + "'");
  if (const clang::FunctionDecl* definition = nullptr; callee->hasBody(definition)) {
    return inline_call(expr, *definition, wants_address);
  }

  if (name == "__builtin_expect") return value(expr.getArg(0));
  if (name == "__builtin_assume" || name == "__builtin_unreachable") return nullptr;
  if (callee->getBuiltinID() != 0 && name.starts_with("__builtin_")) {
    if (Expr known = folded(expr)) return known;
  }
  const clang::FunctionDecl* first = callee->getFirstDecl();
  if (!first->isImplicit() && !context_.getSourceManager().isInSystemHeader(first->getLocation())) {
    refuse("the function '" + name + "' without its definition");
  }
  if (callee->isVariadic()) refuse("the function '" + name + "'");

  const bool is_void = expr.getType()->isVoidType();
  BuiltinCall builtin{name, {}, is_void ? kBool : type_of(expr.getType())};
  for (const clang::Expr* argument : expr.arguments()) {
    const Expr known = argument->getType()->isIntegerType() ? folded(*argument) : nullptr;
    builtin.arguments.push_back(known ? known : out_.hold(value(argument)));
  }
  const std::optional<Expr> result = lower_builtin(builtin, out_);
  if (!result) refuse("the built-in function '" + name + "'");
  return is_void ? nullptr : convert(builtin.result, *result);
}

Expr Lowering::inline_call(const clang::CallExpr& expr, const clang::FunctionDecl& callee,
                           bool wants_address) {
  if (std::ranges::any_of(frames_, [&](const Frame& frame) { return frame.function == &callee; })) {
    refuse(absl::StrCat("recursion (in '", callee.getNameAsString(), "')"));
  }
  if (expr.getNumArgs() != callee.getNumParams()) refuse("a call without a prototype");

  // An argument may call the same helper, so all are evaluated before any is bound.
  std::vector<Place> referents(callee.getNumParams());
  std::vector<Expr> values(callee.getNumParams());
  for (unsigned i = 0; i < callee.getNumParams(); ++i) {
    if (callee.getParamDecl(i)->getType()->isReferenceType()) {
      referents[i] = bind_reference(*expr.getArg(i));
    } else {
      values[i] = out_.hold(value(expr.getArg(i)), callee.getParamDecl(i)->getNameAsString());
    }
  }
  for (unsigned i = 0; i < callee.getNumParams(); ++i) {
    const clang::ParmVarDecl* parameter = callee.getParamDecl(i);
    if (values[i]) {
      referents[i] = allocate(parameter, parameter->getNameAsString(), parameter->getType());
      write(referents[i], values[i]);
    }
    places_.insert_or_assign(parameter, referents[i]);
  }

  const Label end = out_.new_label();
  std::optional<VarId> result;
  if (!expr.getType()->isVoidType()) {
    const Type type = wants_address ? kPointer : type_of(expr.getType());
    result = out_.kernel.add_variable(callee.getNameAsString(), type);
    out_.emit(Assign{*result, constant(type, 0)});
  }
  frames_.push_back({&callee, end, result, wants_address});
  out_.emit(Block{end, out_.collect([&] { statement(callee.getBody()); })});
  frames_.pop_back();
  return result ? out_.kernel.read(*result) : nullptr;
}

}  // namespace sarek::ir::frontend
