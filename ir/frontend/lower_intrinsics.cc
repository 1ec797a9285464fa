// Calls of the functions that have no body: Clang's, OpenCL's, and those of the built-in headers.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/builtins.h"
#include "ir/frontend/format.h"
#include "ir/frontend/lowering.h"
#include "ir/library_calls.h"
#include "ir/messages.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;

namespace {

Operands as_library_call(const VectorCall& call, const Operands& portable) {
  Operands arguments;
  for (const Operands& argument : call.arguments) arguments.push_back(argument.front());
  for (const absl::string_view name :
       {absl::string_view(call.name), absl::StripSuffix(call.name, "f")}) {
    if (library_function_arity(name) == std::ssize(arguments))
      return {library_call(std::string(name), std::move(arguments), portable.front())};
  }
  return portable;
}

}  // namespace

bool Lowering::is_intrinsic(const clang::FunctionDecl* callee) const {
  if (callee == nullptr || callee->hasBody() || llvm::isa<clang::CXXMethodDecl>(callee))
    return false;
  const clang::FunctionDecl* first = callee->getFirstDecl();
  // Clang declares some anew for each combination of address spaces.
  const std::string name = first->getNameAsString();
  return first->isImplicit() || name.starts_with("__builtin_mem") ||
         (context_.getLangOpts().OpenCL && name.starts_with("to_")) ||
         context_.getSourceManager().isInSystemHeader(first->getLocation());
}

// The built-in headers rely on exact arithmetic.
FastMath Lowering::fast_math_at(const clang::Expr& expr) const {
  if (!context_.getSourceManager().isInSystemHeader(expr.getExprLoc())) return options_.fast_math;
  return {.intrinsics = options_.fast_math.intrinsics};
}

Operands Lowering::intrinsic(const clang::FunctionDecl& callee, const clang::CallExpr& expr) {
  std::string name = callee.getNameAsString();
  if (name == "__builtin_expect" || name == "__builtin_assume_aligned")
    return {value(expr.getArg(0))};
  if (name == "__builtin_assume" || name == "__builtin_unreachable" || name == "__builtin_prefetch")
    return {};
  if (name == "__builtin_addressof") return {address_of(place(expr.getArg(0)))};
  if (name == "__builtin_launder") return {value(expr.getArg(0))};
  if (name == "__builtin_is_constant_evaluated") return {boolean(false)};
  if (name.starts_with("__builtin_")) {
    if (Expr known = expr.getType()->isArithmeticType() ? folded(expr) : nullptr) return {known};
    name.erase(0, std::size("__builtin_") - 1);
  }
  if (name == "constant_p") return {constant(kI32, 0)};
  if (name == "memcpy" || name == "memmove") return {copy_bytes(expr, name == "memmove")};
  if (name == "memset") return {fill_bytes(expr)};
  if (name == "memcmp") return {compare_bytes(expr)};
  if (name == "printf") {
    print(expr);
    return {constant(kI32, context_.getLangOpts().OpenCL ? 0 : expr.getNumArgs() - 1)};
  }
  if (name == "trap" || name == "__trap" || name == "__sarek_assert" || name == "__assert_fail") {
    const clang::StringLiteral* test =
        expr.getNumArgs() != 0 ? literal_in(expr.getArg(0)) : nullptr;
    fail(test == nullptr ? "reached a trap"
                         : absl::StrCat("failed the assertion `", test->getString().str(), "`"));
    return {};
  }

  const clang::QualType result = expr.getType();
  const auto* vector = result->getAs<clang::VectorType>();
  VectorCall builtin{
      name,
      {},
      result->isVoidType() ? kBool : type_of(vector != nullptr ? vector->getElementType() : result),
      result->isVoidType() ? 0
      : vector != nullptr  ? vector->getNumElements()
                           : 1};
  builtin.fast_math = fast_math_at(expr);
  for (const clang::Expr* argument : expr.arguments()) {
    if (!builtin.image) builtin.image = image_argument(argument->getType());
    if (is_object(argument->getType()) || is_wide(argument->getType()))
      refuse("the function '" + name + "'");
    const Expr known =
        argument->getType()->isIntegralOrEnumerationType() ? folded(*argument) : nullptr;
    Operands parts = known ? Operands{known} : components(argument);
    for (Expr& part : parts) part = out_.hold(part);
    builtin.arguments.push_back(std::move(parts));
    if (const clang::QualType pointee = argument->getType()->getPointeeType();
        !pointee.isNull() && !builtin.pointee) {
      builtin.pointee = only_leaf_of(pointee);
      builtin.points_to_shared = pointee.getAddressSpace() == clang::LangAS::opencl_local;
      builtin.pointee_bytes = pointee->isIncompleteType() ? 1 : size_of(pointee);
    }
  }
  const std::optional<Operands> lowered =
      lower_builtin(builtin, out_, [&](const std::string& wanted, const Operands& arguments) {
        return from_library(wanted, arguments);
      });
  if (!lowered) refuse("the built-in function '" + name + "'");
  return context_.getLangOpts().CUDA ? as_library_call(builtin, *lowered) : *lowered;
}

// Inlines the overload of __sarek_NAME that takes these types.
std::optional<Expr> Lowering::from_library(const std::string& name, const Operands& arguments) {
  if (!options_.has_library) throw NeedsLibrary();
  for (const clang::NamedDecl* found :
       context_.getTranslationUnitDecl()->lookup(&context_.Idents.get("__sarek_" + name))) {
    const auto* function = dyn_cast<clang::FunctionDecl>(found);
    const auto takes = [&](const clang::ParmVarDecl* parameter, const Expr& argument) {
      return type_of(parameter->getType()) == argument->type;
    };
    if (function == nullptr || !function->hasBody() ||
        !std::ranges::equal(function->parameters(), arguments, takes))
      continue;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const clang::ParmVarDecl* parameter = function->getParamDecl(i);
      const Place copy = allocate(*parameter);
      write(copy, arguments[i]);
      if (!copy.address && arguments[i]->is_constant() && arguments[i]->type.is_integer() &&
          never_changes(*parameter))
        constants_[copy.variable] = arguments[i];
      places_.insert_or_assign(parameter, copy);
    }
    std::optional<Place> result;
    if (const clang::QualType type = function->getReturnType(); !type->isVoidType())
      result = {type, nullptr, out_.kernel.add_variable(name, type_of(type))};
    inline_body({function, out_.new_label(), result});
    return result ? read(*result) : nullptr;
  }
  return std::nullopt;
}

// The id of the string that an argument for %s is.
Expr Lowering::text_id(const clang::Expr* expr, std::vector<std::string>& texts) {
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(expr->IgnoreParenCasts())) {
    const Expr test = out_.hold(condition(choice->getCond()));
    return select(test, text_id(choice->getTrueExpr(), texts),
                  text_id(choice->getFalseExpr(), texts));
  }
  return constant(kU64, message_id(texts.emplace_back(literal_in(expr)->getString())));
}

bool Lowering::is_literal_choice(const clang::Expr* expr) const {
  if (const auto* choice = dyn_cast<clang::ConditionalOperator>(expr->IgnoreParenCasts()))
    return is_literal_choice(choice->getTrueExpr()) && is_literal_choice(choice->getFalseExpr());
  const clang::StringLiteral* literal = literal_in(expr);
  return literal != nullptr && literal->getCharByteWidth() == 1;
}

void Lowering::print(const clang::CallExpr& expr) {
  const clang::StringLiteral* format = literal_in(expr.getArg(0));
  if (format == nullptr) refuse("printf with a format that is not a literal");
  std::vector<Operands> arguments;
  std::vector<std::string> texts;
  const std::string letters = conversion_letters(format->getString().str());
  for (unsigned i = 1; i < expr.getNumArgs(); ++i) {
    const clang::Expr* argument = expr.getArg(i);
    // A float stays one, so that printing it needs no doubles.
    if (const auto* cast = dyn_cast<clang::ImplicitCastExpr>(argument);
        cast != nullptr && cast->getCastKind() == clang::CK_FloatingCast)
      argument = cast->getSubExpr();
    Operands parts = i <= letters.size() && letters[i - 1] == 's' && is_literal_choice(argument)
                         ? Operands{text_id(argument, texts)}
                         : components(argument);
    if (i <= letters.size() && letters[i - 1] == 's' && !is_literal_choice(argument) &&
        !parts[0]->type.is_pointer())
      refuse(absl::StrCat("printf with a conversion that does not suit its argument ", i));
    for (Expr& part : parts) part = out_.hold(part);
    arguments.push_back(std::move(parts));
  }
  append_message(false, format->getString().str(), arguments, std::move(texts));
}

// Ends the thread, and has the next wait throw.
void Lowering::fail(const std::string& what) {
  std::vector<Operands> ids;
  for (const Position which : {Position::kLocalId, Position::kGroupId}) {
    for (const int axis : {0, 1, 2}) ids.push_back({position(which, axis)});
  }
  const std::string text =
      absl::StrCat(out_.kernel.place(out_.location), ": kernel '", out_.kernel.name, "' ", what);
  append_message(
      true,
      absl::StrReplaceAll(text, {{"%", "%%"}}) + " in thread (%u, %u, %u) of group (%u, %u, %u)\n",
      ids, {});
  out_.emit(Return{});
}

void Lowering::append_message(bool is_failure, const std::string& format,
                              const std::vector<Operands>& arguments,
                              std::vector<std::string> texts) {
  const absl::StatusOr<std::vector<FormatPiece>> pieces = split_format(format, arguments);
  if (!pieces.ok()) refuse(std::string(pieces.status().message()));
  const char* name = is_failure ? "failures" : "output";
  emit_records(*pieces, supplied(name, name, {kU32, false, Messages{is_failure, {}}}),
               message_capacity(is_failure), out_);
  for (const FormatPiece& piece : *pieces) {
    if (piece.kind == FormatPiece::Kind::kText) texts.push_back(piece.text);
  }
  std::vector<std::string>& known =
      std::get<Messages>(supplied_[supplied_by_key_.at(name)].second.role).texts;
  for (std::string& text : texts) {
    if (std::ranges::count(known, text) == 0) known.push_back(std::move(text));
  }
}

}  // namespace sarek::ir::frontend
