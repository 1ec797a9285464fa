#include <algorithm>

#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;

// Null unless it is always the same one.
const clang::FunctionDecl* Lowering::function_named_by(const clang::Expr& whole) const {
  const clang::Expr* expr = whole.IgnoreParenImpCasts();
  if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(expr))
    return function_named_by(*argument->getExpr());
  if (const auto* unary = dyn_cast<clang::UnaryOperator>(expr);
      unary != nullptr &&
      (unary->getOpcode() == clang::UO_Deref || unary->getOpcode() == clang::UO_AddrOf))
    return function_named_by(*unary->getSubExpr());
  const auto* name = dyn_cast<clang::DeclRefExpr>(expr);
  if (name == nullptr) return nullptr;
  const auto* variable = dyn_cast<clang::VarDecl>(name->getDecl());
  if (variable == nullptr) return dyn_cast<clang::FunctionDecl>(name->getDecl());
  if (const clang::FunctionDecl* bound = functions_.lookup(variable)) return bound;
  return variable->isConstexpr() ? function_named_by(*variable->getInit()) : nullptr;
}

const clang::FunctionDecl* Lowering::definition_of(const clang::FunctionDecl& function) const {
  if (!function.hasBody() && options_.fetch_definition) options_.fetch_definition(function);
  if (function.isPureVirtual())
    refuse(absl::StrCat("the virtual function '", name_of(function), "'"));
  const clang::FunctionDecl* definition = nullptr;
  if (!function.hasBody(definition) || definition->getBody() == nullptr) {
    refuse(absl::StrCat(
        llvm::isa<clang::CXXConstructorDecl>(function) ? "the constructor '" : "the function '",
        name_of(function), "' without its definition"));
  }
  return definition;
}

Expr Lowering::scalar_call(const clang::CallExpr& expr, bool wants_address) {
  if (is_intrinsic(expr)) {
    const Operands result = intrinsic(expr);
    return result.empty() ? nullptr : result[0];
  }
  if (expr.getType()->isVoidType()) {
    call(expr, std::nullopt);
    return nullptr;
  }
  const clang::FunctionDecl* callee = expr.getDirectCallee();
  // Such a function may well be recursive.
  if (callee != nullptr && callee->isConstexpr() && !wants_address &&
      expr.getType()->isIntegralOrEnumerationType()) {
    if (Expr known = folded(expr)) return known;
  }
  const clang::QualType type = wants_address ? context_.VoidPtrTy : expr.getType();
  const Place result{
      type, nullptr,
      out_.kernel.add_variable(callee != nullptr ? callee->getNameAsString() : "", type_of(type))};
  zero(result);
  call(expr, result, wants_address);
  return read(result);
}

void Lowering::call(const clang::CallExpr& expr, const std::optional<Place>& result,
                    bool wants_address) {
  if (llvm::isa<clang::CXXPseudoDestructorExpr>(expr.getCallee()->IgnoreParens()) &&
      !expr.getCallee()->HasSideEffects(context_))
    return;
  const clang::FunctionDecl* callee = expr.getDirectCallee();
  if (callee == nullptr) callee = function_named_by(*expr.getCallee());
  if (callee == nullptr) refuse("a call through a function pointer");
  if (llvm::isa<clang::CUDAKernelCallExpr>(expr)) refuse("a kernel launch");
  if (is_intrinsic(expr) || callee->isVariadic()) refuse("the function '" + name_of(*callee) + "'");

  llvm::ArrayRef<const clang::Expr*> arguments(expr.getArgs(), expr.getNumArgs());
  const auto* method = dyn_cast<clang::CXXMethodDecl>(callee);
  const clang::Expr* object = nullptr;
  if (const auto* member_call = dyn_cast<clang::CXXMemberCallExpr>(&expr)) {
    object = member_call->getImplicitObjectArgument();
  } else if (method != nullptr && llvm::isa<clang::CXXOperatorCallExpr>(expr)) {
    object = arguments.front();
    arguments = arguments.drop_front();
  }
  const auto find_object = [&]() -> Place {
    if (object->getType()->isPointerType())
      return {object->getType()->getPointeeType(), out_.hold(value(object))};
    Place found = materialise(*object);
    found.address = out_.hold(found.address);
    return found;
  };

  if (method != nullptr && method->isTrivial()) {
    if (llvm::isa<clang::CXXDestructorDecl>(method)) return;
    // The right side of an assignment comes first.
    const Place from = allocate(&expr, "", arguments[0]->getType().getUnqualifiedType());
    initialise(from, *arguments[0]);
    const Place to = find_object();
    copy(to, from);
    if (result) write(*result, address_of(to));
    return;
  }
  const clang::FunctionDecl* definition = definition_of(*callee);
  if (const auto* member = dyn_cast<clang::MemberExpr>(expr.getCallee()->IgnoreParenImpCasts());
      member != nullptr && object == nullptr && member->getBase()->HasSideEffects(context_))
    discard(member->getBase());  // Of a static function.
  const auto* as_operator = dyn_cast<clang::CXXOperatorCallExpr>(&expr);
  const bool assigns = object != nullptr && as_operator != nullptr && as_operator->isAssignmentOp();
  Expr self = object != nullptr && !assigns ? address_of(find_object()) : nullptr;
  bind_arguments(*definition, arguments, [&] {
    if (assigns) self = address_of(find_object());
  });
  inline_body({definition, out_.new_label(), result, wants_address, self});
}

// An argument may call the same helper, so all are evaluated before any is bound.
void Lowering::bind_arguments(const clang::FunctionDecl& callee,
                              llvm::ArrayRef<const clang::Expr*> arguments,
                              absl::FunctionRef<void()> before_binding) {
  if (arguments.size() != callee.getNumParams()) refuse("a call without a prototype");
  std::vector<Place> bound;
  std::vector<const clang::FunctionDecl*> functions;
  for (const clang::ParmVarDecl* parameter : callee.parameters()) {
    const clang::Expr& argument = *arguments[bound.size()];
    const clang::QualType type = parameter->getType().getNonReferenceType();
    const bool is_function = type->isFunctionType() || type->isFunctionPointerType();
    functions.push_back(is_function ? function_named_by(argument) : nullptr);
    if (is_function) {
      if (functions.back() == nullptr) refuse("a function pointer");
      bound.push_back({type});
    } else if (parameter->getType()->isReferenceType()) {
      bound.push_back(bind_reference(argument));
    } else {
      const Place copy = allocate(*parameter);
      initialise(copy, argument);
      bound.push_back(copy);
    }
  }
  before_binding();
  for (size_t i = 0; i < bound.size(); ++i) {
    places_.insert_or_assign(callee.getParamDecl(i), bound[i]);
    if (functions[i] != nullptr) functions_[callee.getParamDecl(i)] = functions[i];
  }
}

void Lowering::inline_body(Frame frame) {
  const clang::FunctionDecl& callee = *frame.function;
  if (std::ranges::count(frames_, &callee, &Frame::function) != 0)
    refuse(absl::StrCat("recursion (in '", callee.getNameAsString(), "')"));
  if (options_.has_error && options_.has_error(callee)) throw ReachesError{&callee};
  frames_.push_back(frame);
  out_.emit(Block{*frame.end, out_.collect([&] {
                    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(&callee))
                      initialise_members(
                          *constructor,
                          {context_.getRecordType(constructor->getParent()), frame.self});
                    statement(callee.getBody());
                  })});
  frames_.pop_back();
}

void Lowering::construct(const Place& place, const clang::CXXConstructExpr& expr) {
  if (place.type->isArrayType()) {
    if (expr.getConstructor()->isTrivial() && !expr.requiresZeroInitialization()) return;
    return for_each_element(place, 0, [&](const Place& element) { construct(element, expr); });
  }
  record_of(place.type);
  const clang::CXXConstructorDecl& constructor = *expr.getConstructor();
  if (expr.requiresZeroInitialization()) zero(place);
  // A union's own copy is of its bytes, and has no initialisers to say so.
  const bool copies_bytes = constructor.isCopyOrMoveConstructor() && constructor.isDefaulted() &&
                            constructor.getParent()->isUnion();
  if (constructor.isTrivial() || copies_bytes) {
    if (expr.getNumArgs() == 1) initialise(place, *expr.getArg(0));
    return;
  }
  const clang::FunctionDecl* definition = definition_of(constructor);
  const Expr self = out_.hold(address_of(place));
  bind_arguments(*definition, {expr.getArgs(), expr.getNumArgs()});
  inline_body({definition, out_.new_label(), std::nullopt, false, self});
}

// It gets the arguments of the constructor that is running.
void Lowering::inherit_constructor(const Place& place,
                                   const clang::CXXInheritedCtorInitExpr& expr) {
  const clang::FunctionDecl* definition = definition_of(*expr.getConstructor());
  for (unsigned i = 0; i < definition->getNumParams(); ++i) {
    const Place given = places_.at(frames_.back().function->getParamDecl(i));
    if (given.type->isFunctionType() || given.type->isFunctionPointerType())
      refuse("a function pointer");
    places_.insert_or_assign(definition->getParamDecl(i), given);
  }
  inline_body({definition, out_.new_label(), std::nullopt, false, out_.hold(address_of(place))});
}

Expr Lowering::construct_in_place(const clang::CXXNewExpr& expr) {
  if (expr.isArray() || expr.getOperatorNew() == nullptr ||
      !expr.getOperatorNew()->isReservedGlobalPlacementOperator())
    refuse("new");
  const Place object{expr.getAllocatedType(), out_.hold(value(expr.getPlacementArg(0)))};
  if (expr.hasInitializer()) initialise(object, *expr.getInitializer());
  return object.address;
}

void Lowering::initialise_members(const clang::CXXConstructorDecl& constructor,
                                  const Place& object) {
  for (const clang::CXXCtorInitializer* step : constructor.inits()) {
    if (step->isDelegatingInitializer()) {
      initialise(object, *step->getInit());
    } else if (step->isBaseInitializer()) {
      initialise(base_of(object, clang::QualType(step->getBaseClass(), 0)), *step->getInit());
    } else {
      Place whole = object;
      // A member of an anonymous union or struct.
      if (const clang::IndirectFieldDecl* path = step->getIndirectMember()) {
        for (const clang::NamedDecl* outer : path->chain().drop_back())
          whole = field_of(whole, *llvm::cast<clang::FieldDecl>(outer));
      }
      const auto* by_default = dyn_cast<clang::CXXDefaultInitExpr>(step->getInit());
      initialise_field(whole, *step->getAnyMember(),
                       by_default != nullptr ? *by_default->getExpr() : *step->getInit());
    }
  }
}

// Where the running lambda keeps a variable, or `this` for null.
std::optional<Place> Lowering::capture(const clang::ValueDecl* variable) {
  const Frame frame = frames_.back();
  const auto* method = llvm::dyn_cast_or_null<clang::CXXMethodDecl>(frame.function);
  if (method == nullptr || !method->getParent()->isLambda()) return std::nullopt;
  llvm::DenseMap<const clang::ValueDecl*, clang::FieldDecl*> fields;
  clang::FieldDecl* for_this = nullptr;
  method->getParent()->getCaptureFields(fields, for_this);
  const clang::FieldDecl* field = variable != nullptr ? fields.lookup(variable) : for_this;
  if (field == nullptr) return std::nullopt;
  Place kept = field_of({context_.getRecordType(method->getParent()), frame.self}, *field);
  return field->getType()->isReferenceType() ? Place{field->getType()->getPointeeType(), read(kept)}
                                             : kept;
}

Expr Lowering::self() {
  const std::optional<Place> captured = capture(nullptr);
  if (!captured) return frames_.back().self;
  return captured->type->isPointerType() ? read(*captured) : captured->address;
}

}  // namespace sarek::ir::frontend
