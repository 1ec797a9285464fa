#include <algorithm>

#include "clang/AST/DeclTemplate.h"
#include "clang/AST/Mangle.h"
#include "ir/frontend/lowering.h"
#include "ir/messages.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;

namespace {

constexpr int kMaxRecursion = 64;

// Clang gives no body to the function that a lambda converts to.
const clang::FunctionDecl& behind_invoker(const clang::FunctionDecl* function) {
  const auto* invoker = dyn_cast<clang::CXXMethodDecl>(function);
  if (invoker == nullptr || !invoker->isLambdaStaticInvoker()) return *function;
  clang::CXXMethodDecl* own = invoker->getParent()->getLambdaCallOperator();
  if (!invoker->getParent()->isGenericLambda()) return *own;
  void* place = nullptr;
  return *own->getDescribedFunctionTemplate()->findSpecialization(
      invoker->getTemplateSpecializationArgs()->asArray(), place);
}

}  // namespace

// It is the same in each parse, so the host may read it from a variable and pass it to any kernel.
Expr Lowering::address_of(const clang::FunctionDecl& function) const {
  const Bits address = message_id(clang::ASTNameGenerator(context_).getName(&function));
  functions_[address] = &function;
  return constant(kU64, address);
}

const clang::FunctionDecl* Lowering::definition_of(const clang::FunctionDecl& function) const {
  if (!function.hasBody() && options_.fetch_definition) options_.fetch_definition(function);
  if (function.isPureVirtual())
    refuse(absl::StrCat("the virtual function '", name_of(function), "'"));
  const clang::FunctionDecl* definition = nullptr;
  if (!function.hasBody(definition) || definition->getBody() == nullptr) {
    refuse_undefined(llvm::isa<clang::CXXConstructorDecl>(function) ? "constructor" : "function",
                     function);
  }
  return definition;
}

Expr Lowering::scalar_call(const clang::CallExpr& expr, bool wants_address) {
  if (is_intrinsic(expr.getDirectCallee())) {
    const Operands result = intrinsic(*expr.getDirectCallee(), expr);
    return result.empty() ? nullptr : result[0];
  }
  if (expr.getType()->isVoidType()) {
    call(expr, std::nullopt);
    return nullptr;
  }
  const clang::FunctionDecl* callee = expr.getDirectCallee();
  // Such a function may well be recursive.
  if (callee != nullptr && callee->isConstexpr() && !wants_address &&
      (expr.getType()->isIntegralOrEnumerationType() || expr.getType()->isFunctionPointerType())) {
    if (Expr known = folded(expr)) return known;
  }
  const clang::QualType type =
      wants_address ? context_.getPointerType(expr.getType()) : expr.getType();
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
  if (llvm::isa<clang::CUDAKernelCallExpr>(expr)) refuse("a kernel launch");
  if (const clang::FunctionDecl* callee = expr.getDirectCallee())
    return call_function(*callee, expr, result, wants_address);
  const clang::QualType type = expr.getCallee()->getType();
  if (!type->isFunctionPointerType()) refuse("a pointer to a member function");
  const Expr pointer = out_.hold(simplify(value(expr.getCallee())));
  if (const auto known = functions_.find(pointer->bits());
      pointer->is_constant() && known != functions_.end())
    return call_function(behind_invoker(known->second), expr, result, wants_address);
  LoweringOptions::Targets& targets = *options_.pointer_targets;
  if (!targets) targets = find_pointer_targets(context_);
  // An argument may be such a call itself, so it is not lowered for each target.
  std::vector<const clang::Expr*> scalars;
  for (const clang::Expr* argument : expr.arguments()) {
    if (!argument->isPRValue() || !scalar_type(argument->getType())) continue;
    Expr given = out_.hold(value(argument));
    evaluated_[scalars.emplace_back(unwrap(argument))] = std::move(given);
  }
  const Label end = out_.new_label();
  Body choice = out_.collect([&] {
    for (const clang::FunctionDecl* target : *targets) {
      if (!context_.hasSameFunctionTypeIgnoringExceptionSpec(target->getType(),
                                                             type->getPointeeType()))
        continue;
      out_.branch(binary(Op::kEq, pointer, address_of(*target)), [&] {
        call_function(behind_invoker(target), expr, result, wants_address);
        out_.emit(Exit{end});
      });
    }
    fail("called through a pointer that leads to no function of its file");
  });
  out_.emit(Block{end, std::move(choice)});
  for (const clang::Expr* argument : scalars) evaluated_.erase(argument);
}

void Lowering::call_function(const clang::FunctionDecl& function, const clang::CallExpr& expr,
                             const std::optional<Place>& result, bool wants_address) {
  const clang::FunctionDecl* const callee = &function;
  if (is_intrinsic(callee) && expr.getDirectCallee() == nullptr && !is_object(expr.getType())) {
    const Operands given = intrinsic(function, expr);
    if (result) write(*result, given.front());
    return;
  }
  if (is_intrinsic(callee) || callee->isVariadic())
    refuse("the function '" + name_of(*callee) + "'");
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

  if (llvm::isa<clang::CXXDestructorDecl>(callee)) return destroy(find_object());
  if (method != nullptr && method->isTrivial()) {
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
  invoke({definition, out_.new_label(), result, wants_address}, arguments,
         [&] { return assigns ? address_of(find_object()) : self; });
}

// An argument may call the same helper, so all are evaluated before any is bound.
void Lowering::invoke(Frame frame, llvm::ArrayRef<const clang::Expr*> arguments,
                      absl::FunctionRef<Expr()> find_self) {
  const clang::FunctionDecl& callee = *frame.function;
  if (arguments.size() != callee.getNumParams()) refuse("a call without a prototype");
  std::vector<Place> bound;
  for (const clang::ParmVarDecl* parameter : callee.parameters()) {
    const clang::Expr& argument = *arguments[bound.size()];
    if (parameter->getType()->isReferenceType()) {
      bound.push_back(bind_reference(argument));
    } else {
      const Place copy = allocate(*parameter);
      initialise_variable(*parameter, copy, argument);
      destroy_later(copy, nullptr);
      bound.push_back(copy);
    }
    const auto known =
        bound.back().address ? constants_.end() : constants_.find(bound.back().variable);
    frame.known_arguments.push_back(known != constants_.end() ? std::optional(known->second->bits())
                                                              : std::nullopt);
  }
  frame.self = find_self();
  const bool recurs = std::ranges::count(frames_, &callee, &Frame::function) != 0;
  auto outer = recurs ? std::pair(places_, labels_) : decltype(std::pair(places_, labels_))();
  for (size_t i = 0; i < bound.size(); ++i)
    places_.insert_or_assign(callee.getParamDecl(i), bound[i]);
  inline_body(std::move(frame));
  if (recurs) std::tie(places_, labels_) = std::move(outer);
}

void Lowering::inline_body(Frame frame) {
  const clang::FunctionDecl& callee = *frame.function;
  const auto is_same_call = [&](const Frame& outer) {
    return outer.function == &callee && outer.known_arguments == frame.known_arguments;
  };
  if (std::ranges::any_of(frames_, is_same_call) ||
      std::ranges::count(frames_, &callee, &Frame::function) >= kMaxRecursion)
    refuse(absl::StrCat("recursion that constants do not end within ", kMaxRecursion,
                        " calls (in '", callee.getNameAsString(), "')"));
  if (options_.has_error && options_.has_error(callee)) throw ReachesError{&callee};
  frame.cleanups = cleanups_.size();
  frames_.push_back(frame);
  note_entered_statements(callee);
  auto callers = std::exchange(evaluated_, {});
  out_.emit(Block{*frame.end, out_.collect([&] {
                    if (const auto* constructor = dyn_cast<clang::CXXConstructorDecl>(&callee))
                      initialise_members(
                          *constructor,
                          {context_.getRecordType(constructor->getParent()), frame.self});
                    statement(callee.getBody());
                  })});
  evaluated_ = std::move(callers);
  frames_.pop_back();
}

void Lowering::construct(const Place& place, const clang::CXXConstructExpr& expr) {
  if (place.type->isArrayType()) {
    if (expr.getConstructor()->isTrivial() && !expr.requiresZeroInitialization()) return;
    return for_each_element(place, 0, [&](const Place& element) { construct(element, expr); });
  }
  record_of(place.type);
  // Before C++17 the tree has the copies that every compiler leaves out.
  if (expr.isElidable()) {
    const auto* temporary = dyn_cast<clang::MaterializeTemporaryExpr>(unwrap(expr.getArg(0)));
    if (temporary != nullptr && context_.hasSameUnqualifiedType(temporary->getType(), place.type))
      return initialise(place, *temporary->getSubExpr());
  }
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
  Expr self = out_.hold(address_of(place));
  invoke({definition, out_.new_label()}, {expr.getArgs(), expr.getNumArgs()}, [&] { return self; });
}

// It gets the arguments of the constructor that is running.
void Lowering::inherit_constructor(const Place& place,
                                   const clang::CXXInheritedCtorInitExpr& expr) {
  const clang::FunctionDecl* definition = definition_of(*expr.getConstructor());
  for (unsigned i = 0; i < definition->getNumParams(); ++i) {
    const Place given = places_.at(frames_.back().function->getParamDecl(i));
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
  const auto take = [&](const clang::CXXCtorInitializer* step) {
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
  };
  for (const clang::CXXCtorInitializer* step : constructor.inits())
    full_expression([&] { take(step); });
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
