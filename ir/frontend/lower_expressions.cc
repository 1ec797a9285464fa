#include "absl/strings/str_cat.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"
#include "ir/frontend/lowering.h"
#include "ir/passes/passes.h"

namespace sarek::ir::frontend {
namespace {

using llvm::dyn_cast;
using llvm::isa;

// Such as the call of a consteval function.
bool is_evaluated(const clang::Expr& expr) {
  const auto* known = dyn_cast<clang::ConstantExpr>(&expr);
  return known != nullptr && known->hasAPValueResult() && known->isPRValue() &&
         known->getType()->isArithmeticType();
}

// Whether it names a part of a static constant.
bool is_in_table(const clang::Expr* expr) {
  expr = expr->IgnoreParenImpCasts();
  if (const auto* element = dyn_cast<clang::ArraySubscriptExpr>(expr))
    return is_in_table(element->getBase());
  if (const auto* member = dyn_cast<clang::MemberExpr>(expr)) return is_in_table(member->getBase());
  const auto* name = dyn_cast<clang::DeclRefExpr>(expr);
  if (name == nullptr) return false;
  const auto* variable = dyn_cast<clang::VarDecl>(name->getDecl());
  return variable != nullptr ? variable->isConstexpr()
                             : isa<clang::TemplateParamObjectDecl>(name->getDecl());
}

// Whether the source spells a product here, negated or not.
bool is_product(const clang::Expr* expr) {
  expr = expr->IgnoreParens();
  if (const auto* sign = dyn_cast<clang::UnaryOperator>(expr)) {
    if (sign->getOpcode() == clang::UO_Minus) expr = sign->getSubExpr()->IgnoreParens();
  }
  const auto* product = dyn_cast<clang::BinaryOperator>(expr);
  return product != nullptr && product->getOpcode() == clang::BO_Mul;
}

Expr truth_of(const Expr& value) {
  if (value->type.is_bool()) return value;
  return arithmetic(Op::kNe, {value, constant(value->type, 0)});
}

}  // namespace

// Skips the nodes that only wrap another expression.
const clang::Expr* Lowering::unwrap(const clang::Expr* expr) {
  while (true) {
    expr = expr->IgnoreParens();
    if (const auto* full = dyn_cast<clang::FullExpr>(expr);
        full != nullptr && !is_evaluated(*expr)) {
      expr = full->getSubExpr();
    } else if (const auto* argument = dyn_cast<clang::CXXDefaultArgExpr>(expr)) {
      expr = argument->getExpr();
    } else if (const auto* member = dyn_cast<clang::CXXDefaultInitExpr>(expr)) {
      expr = member->getExpr();
    } else if (const auto* temporary = dyn_cast<clang::CXXBindTemporaryExpr>(expr)) {
      expr = temporary->getSubExpr();
    } else if (const auto* comparison = dyn_cast<clang::CXXRewrittenBinaryOperator>(expr)) {
      expr = comparison->getSemanticForm();
    } else if (const auto* parameter = dyn_cast<clang::SubstNonTypeTemplateParmExpr>(expr)) {
      expr = parameter->getReplacement();
    } else if (const auto* list = dyn_cast<clang::InitListExpr>(expr);
               list != nullptr && list->getNumInits() == 1 &&
               (list->getType()->isScalarType() || list->isGLValue())) {
      expr = list->getInit(0);
    } else {
      return expr;
    }
  }
}

Expr Lowering::value(const clang::Expr* expr) {
  expr = unwrap(expr);
  if (const auto known = evaluated_.find(expr); known != evaluated_.end()) return known->second;
  const Visit visit(*this, expr->getExprLoc());
  Expr result = compute(*expr);
  // Cutting at a product would keep it from contracting.
  const bool cut = result && result->depth > kMaxExpressionDepth * (is_product(expr) ? 2 : 1);
  return cut ? out_.hold(result) : result;
}

// The value of `first`, which evaluating `second` afterwards cannot change.
Expr Lowering::sequenced_before(const clang::Expr& first, const clang::Expr& second) {
  Expr result = value(&first);
  if (!second.HasSideEffects(context_)) return result;
  if (!is_product(&first)) return out_.hold(result);
  // A product stays one, so that it can still contract.
  const auto held = [&](const auto& self, const Expr& term) -> Expr {
    if (term->is(Op::kNeg)) return unary(Op::kNeg, self(self, term->operands[0]));
    if (!term->is(Op::kMul)) return out_.hold(term);
    return binary(Op::kMul, out_.hold(term->operands[0]), out_.hold(term->operands[1]));
  };
  return held(held, result);
}

Expr Lowering::condition(const clang::Expr* expr) {
  if (is_wide(expr->getType())) return from_wide(components(expr), expr->getType(), kBool);
  const Expr result = value(expr);
  // C widens the result of a comparison to int.
  const bool widened = result->kind == ExprKind::kConvert && result->operands[0]->type.is_bool();
  return widened ? result->operands[0] : truth_of(result);
}

void Lowering::discard(const clang::Expr* expr) {
  expr = unwrap(expr);
  if (isa<clang::CXXDeleteExpr>(expr)) refuse("delete");
  // A name, as in (void)unused, has nothing to compute.
  if (isa<clang::DeclRefExpr>(expr->IgnoreParenImpCasts())) return;
  if (has_components(expr->getType())) {
    components(expr);
  } else if (is_object(expr->getType())) {
    materialise(*expr);
  } else {
    value(expr);
  }
}

// Lowers ({ ... }) up to its last statement, and returns that.
const clang::Expr* Lowering::all_but_result(const clang::StmtExpr& expr) {
  const clang::Stmt* last = expr.getSubStmt()->getStmtExprResult();
  const size_t outer = cleanups_.size();
  for (const clang::Stmt* part : expr.getSubStmt()->body()) {
    if (part != last) statement(part);
  }
  if (cleanups_.size() != outer) refuse("an object with a destructor in a statement expression");
  return llvm::cast<clang::ValueStmt>(last)->getExprStmt();
}

Expr Lowering::compute(const clang::Expr& expr) {
  if (const auto* e = dyn_cast<clang::CastExpr>(&expr)) return cast(*e);
  if (const auto* e = dyn_cast<clang::BinaryOperator>(&expr)) return binary_operator(*e);
  if (const auto* e = dyn_cast<clang::UnaryOperator>(&expr)) return unary_operator(*e);
  if (const auto* e = dyn_cast<clang::CallExpr>(&expr)) return scalar_call(*e, false);
  if (isa<clang::CXXThisExpr>(expr)) return self();
  if (const auto* e = dyn_cast<clang::CXXNewExpr>(&expr)) return construct_in_place(*e);
  if (const auto* e = dyn_cast<clang::MemberExpr>(&expr)) {
    if (const std::optional<Position> which = position_named_by(*e->getBase()))
      return position(*which, e->getMemberDecl()->getName().front() - 'x');
    if (const auto* enumerator = dyn_cast<clang::EnumConstantDecl>(e->getMemberDecl())) {
      discard(e->getBase());
      return constant_value(clang::APValue(enumerator->getInitVal()), e->getType());
    }
  }
  if (const auto* e = dyn_cast<clang::BinaryConditionalOperator>(&expr)) {
    const Place common = materialise(*e->getCommon());
    opaque_values_.insert_or_assign(e->getOpaqueValue(), common);
  }
  if (const auto* e = dyn_cast<clang::AbstractConditionalOperator>(&expr)) {
    const auto arm = [&](const clang::Expr* chosen) -> Expr {
      if (!expr.getType()->isVoidType()) return value(chosen);
      discard(chosen);
      return nullptr;
    };
    return choose(
        condition(e->getCond()), [&] { return arm(e->getTrueExpr()); },
        [&] { return arm(e->getFalseExpr()); });
  }
  if (const auto* e = dyn_cast<clang::StmtExpr>(&expr)) {
    if (!e->getType()->isVoidType()) return value(all_but_result(*e));
    statement(e->getSubStmt());
    return nullptr;
  }
  if (const auto* e = dyn_cast<clang::AsTypeExpr>(&expr)) {
    if (e->getSrcExpr()->getType()->isVectorType())
      return read(reinterpreted(*e->getSrcExpr(), e->getType()));
    return bitcast(type_of(e->getType()), value(e->getSrcExpr()));
  }
  if (isa<clang::DeclRefExpr>(expr) &&
      llvm::cast<clang::DeclRefExpr>(expr).isNonOdrUse() == clang::NOUR_Constant) {
    if (Expr known = folded(expr)) return known;
  }
  if (const auto* e = dyn_cast<clang::DeclRefExpr>(&expr);
      e != nullptr && e->getType()->isSamplerT()) {
    const auto& sampler = llvm::cast<clang::VarDecl>(*e->getDecl());
    if (sampler.hasGlobalStorage() && sampler.hasInit()) return value(sampler.getInit());
  }
  const bool is_part =
      isa<clang::ExtVectorElementExpr, clang::ArraySubscriptExpr, clang::OpaqueValueExpr>(expr) ||
      (isa<clang::MemberExpr>(expr) &&
       isa<clang::FieldDecl>(llvm::cast<clang::MemberExpr>(expr).getMemberDecl()));
  if (is_part && is_in_table(&expr)) {
    if (Expr known = folded(expr)) return known;
  }
  if (expr.isGLValue() || is_part) return read(place(&expr));
  if (expr.getType()->isVoidType() && isa<clang::CXXScalarValueInitExpr>(expr)) return nullptr;
  type_of(expr.getType());  // An unsupported type explains more than the kind of node does.
  if (Expr known = folded(expr)) return known;
  refuse(absl::StrCat("an expression of kind ", expr.getStmtClassName()));
}

Expr Lowering::constant_value(const clang::APValue& known, clang::QualType type) const {
  if (known.isInt()) return constant(type_of(type), known.getInt().extOrTrunc(64).getZExtValue());
  if (known.isFloat()) {
    return constant(type_of(type), known.getFloat().bitcastToAPInt().getZExtValue());
  }
  if (!known.isLValue()) return nullptr;
  if (known.isNullPointer()) return constant(type->isFunctionPointerType() ? kU64 : kPointer, 0);
  const auto* function = llvm::dyn_cast_or_null<clang::FunctionDecl>(
      known.getLValueBase().dyn_cast<const clang::ValueDecl*>());
  return function != nullptr && type->isFunctionPointerType() ? address_of(*function) : nullptr;
}

// Null unless Clang can evaluate the expression.
Expr Lowering::folded(const clang::Expr& expr) const {
  const auto [entry, is_new] = folded_.try_emplace(&expr);
  clang::Expr::EvalResult result;
  if (is_new && !is_wide(expr.getType()) && expr.EvaluateAsRValue(result, context_) &&
      !result.HasSideEffects)
    entry->second = constant_value(result.Val, expr.getType());
  return entry->second;
}

// For threadIdx and its like.
std::optional<Position> Lowering::position_named_by(const clang::Expr& expr) const {
  static constexpr std::pair<const char*, Position> kPositions[] = {
      {"threadIdx", Position::kLocalId},
      {"blockIdx", Position::kGroupId},
      {"blockDim", Position::kGroupSize},
      {"gridDim", Position::kGroupCount}};
  const auto* name = dyn_cast<clang::DeclRefExpr>(expr.IgnoreParenImpCasts());
  if (name == nullptr || name->getDecl()->getIdentifier() == nullptr ||
      !context_.getSourceManager().isInSystemHeader(name->getDecl()->getLocation()))
    return std::nullopt;
  for (const auto& [spelling, which] : kPositions) {
    if (name->getDecl()->getName() == spelling) return which;
  }
  return std::nullopt;
}

Place Lowering::place(const clang::Expr* expr) {
  expr = unwrap(expr);
  const Visit visit(*this, expr->getExprLoc());
  const clang::QualType type = expr->getType();
  constexpr const char* kChosenBits = "one of two bit-fields as an lvalue";
  const auto target_of = [&](const Update& done) {
    if (!done.target) refuse(kChosenBits);
    return *done.target;
  };
  if (const auto* e = dyn_cast<clang::DeclRefExpr>(expr)) {
    const std::optional<Position> which = position_named_by(*e);
    Place result = which ? allocate(e, "", type) : place_of(*e);
    for (int64_t axis = 0; which && axis < 3; ++axis)
      write(part_of(result, 4 * axis, context_.UnsignedIntTy),
            position(*which, static_cast<int>(axis)));
    result.type = type;  // A reference may add qualifiers.
    return result;
  }
  if (const auto* e = dyn_cast<clang::ArraySubscriptExpr>(expr)) {
    const clang::Expr* whole = e->getBase()->IgnoreParenImpCasts();
    const bool is_within =
        e->getBase()->getType()->isVectorType() || whole->getType()->isArrayType();
    // An array in a packed struct passes its misalignment on.
    Place element = is_within ? materialise(*whole)
                              : Place{type, sequenced_before(*e->getBase(), *e->getIdx())};
    if (!element.lanes.empty()) refuse("an index into a swizzle");
    if (is_within && e->getIdx()->HasSideEffects(context_))
      element.address = out_.hold(element.address);
    const Expr index = value(e->getIdx());
    element.type = type;
    element.address = offset(element.address, index->type.is_bool() ? convert(kI32, index) : index,
                             std::max<int64_t>(1, size_of(type)));
    // A typedef's alignment may exceed its size.
    if (element.alignment != 0 || size_of(type) % alignment_of(type) != 0)
      element.alignment = alignment_at(element, size_of(type));
    return element;
  }
  if (const auto* e = dyn_cast<clang::UnaryOperator>(expr)) {
    if (e->getOpcode() == clang::UO_Deref) return {type, value(e->getSubExpr())};
    if (e->isPrefix() && type->isScalarType() && !is_wide(type)) return target_of(increment(*e));
  }
  if (const auto* e = dyn_cast<clang::BinaryOperator>(expr)) {
    if (e->isAssignmentOp() && !has_components(type)) return target_of(assign(*e));
    if (e->isCommaOp()) {
      discard(e->getLHS());
      return place(e->getRHS());
    }
  }
  if (const auto* e = dyn_cast<clang::ConditionalOperator>(expr)) {
    if (e->refersToBitField()) refuse(kChosenBits);
    return {type, choose(
                      condition(e->getCond()), [&] { return address_of(place(e->getTrueExpr())); },
                      [&] { return address_of(place(e->getFalseExpr())); })};
  }
  if (const auto* e = dyn_cast<clang::CastExpr>(expr)) return place_after_cast(*e);
  if (const auto* e = dyn_cast<clang::CallExpr>(expr)) return {type, scalar_call(*e, true)};
  if (const auto* e = dyn_cast<clang::MaterializeTemporaryExpr>(expr)) {
    Place temporary = materialise(*e->getSubExpr());
    if (e->getExtendingDecl() != nullptr && needs_destruction(type))
      cleanups_.back().is_temporary = false;
    return temporary;
  }
  if (const auto* e = dyn_cast<clang::CompoundLiteralExpr>(expr))
    return materialise(*e->getInitializer());
  if (const auto* e = dyn_cast<clang::MemberExpr>(expr)) return member(*e);
  if (const auto* e = dyn_cast<clang::ExtVectorElementExpr>(expr)) return swizzle(*e);
  if (const auto* e = dyn_cast<clang::StringLiteral>(expr)) return string_constant(*e);
  if (const auto* e = dyn_cast<clang::PredefinedExpr>(expr))
    return string_constant(*e->getFunctionName());
  if (const auto found = opaque_values_.find(dyn_cast<clang::OpaqueValueExpr>(expr));
      found != opaque_values_.end())
    return found->second;
  refuse(absl::StrCat("an expression of kind ", expr->getStmtClassName()));
}

Place Lowering::place_after_cast(const clang::CastExpr& expr) {
  const clang::CastKind kind = expr.getCastKind();
  const auto is = [&](auto... kinds) { return ((kind == kinds) || ...); };
  if (is(clang::CK_DerivedToBase, clang::CK_UncheckedDerivedToBase, clang::CK_BaseToDerived))
    return through_bases(expr, materialise(*expr.getSubExpr()));
  if (is(clang::CK_LValueBitCast)) {
    note_punning(expr.getSubExpr()->getType(), expr.getType());
    return {expr.getType(), address_of(place(expr.getSubExpr()))};
  }
  if (!is(clang::CK_NoOp, clang::CK_UserDefinedConversion, clang::CK_AddressSpaceConversion))
    refuse(absl::StrCat("a conversion of kind ", expr.getCastKindName()));
  Place result = place(expr.getSubExpr());
  result.type = expr.getType();  // The cast may add volatile.
  return result;
}

Expr Lowering::cast(const clang::CastExpr& expr) {
  const clang::Expr* operand = expr.getSubExpr();
  const clang::CastKind kind = expr.getCastKind();
  const auto is = [&](auto... kinds) { return ((kind == kinds) || ...); };
  if (is(clang::CK_ToVoid)) {
    discard(operand);
    return nullptr;
  }
  const Type type = type_of(expr.getType());
  if (is(clang::CK_LValueBitCast) || (expr.isGLValue() && expr.getType().isVolatileQualified()))
    return read(place(&expr));
  if (is_wide(operand->getType())) return from_wide(components(operand), operand->getType(), type);
  if (is(clang::CK_IntToOCLSampler)) {
    const Expr known = folded(*operand);
    return convert(type, known ? known : value(operand));
  }
  if (is(clang::CK_LValueToRValue, clang::CK_NoOp, clang::CK_AddressSpaceConversion,
         clang::CK_UserDefinedConversion, clang::CK_AtomicToNonAtomic,
         clang::CK_NonAtomicToAtomic)) {
    return value(operand);
  }
  if (is(clang::CK_IntegralCast, clang::CK_IntegralToFloating, clang::CK_FloatingToIntegral,
         clang::CK_FloatingCast)) {
    return convert(type, value(operand));
  }
  if (is(clang::CK_IntegralToBoolean, clang::CK_FloatingToBoolean, clang::CK_PointerToBoolean)) {
    return condition(operand);
  }
  if (is(clang::CK_BooleanToSignedIntegral)) return unary(Op::kNeg, convert(type, value(operand)));
  if (is(clang::CK_BitCast, clang::CK_LValueToRValueBitCast)) {
    const std::optional<Type> from = scalar_type(operand->getType());
    if (operand->getType()->isPointerType() && expr.getType()->isPointerType()) {
      note_punning(operand->getType()->getPointeeType(), expr.getType()->getPointeeType());
      if (operand->IgnoreParenCasts()->getType()->isArrayType()) note_address_of_member(operand);
    }
    if (!from || from->is_bool() || type.is_bool())
      return read(reinterpreted(*operand, expr.getType()));
    return type.is_pointer() && !from->is_pointer() ? pointer_at(bitcast(kU64, value(operand)))
                                                    : bitcast(type, value(operand));
  }
  if (is(clang::CK_DerivedToBase, clang::CK_UncheckedDerivedToBase, clang::CK_BaseToDerived)) {
    const Expr from = out_.hold(value(operand));
    const Expr to = through_bases(expr, {operand->getType()->getPointeeType(), from}).address;
    const bool may_be_null = !is(clang::CK_UncheckedDerivedToBase) &&
                             !isa<clang::CXXThisExpr>(operand->IgnoreParenImpCasts());
    return to == from || !may_be_null ? to
                                      : select(binary(Op::kEq, from, constant(type, 0)), from, to);
  }
  if (is(clang::CK_ArrayToPointerDecay)) return address_of(materialise(*operand));
  if (is(clang::CK_NullToPointer, clang::CK_ZeroToOCLOpaqueType)) return constant(type, 0);
  if (is(clang::CK_PointerToIntegral)) return convert(type, bitcast(kU64, value(operand)));
  if (is(clang::CK_IntegralToPointer)) {
    const Expr number = convert(kU64, value(operand));
    return type.is_pointer() ? pointer_at(number) : number;
  }
  if (is(clang::CK_FunctionToPointerDecay)) return address_of(place(operand));
  refuse(absl::StrCat("a conversion of kind ", expr.getCastKindName()));
}

Expr Lowering::unary_operator(const clang::UnaryOperator& expr) {
  const clang::Expr* operand = expr.getSubExpr();
  const clang::UnaryOperatorKind op = expr.getOpcode();
  if (expr.isIncrementDecrementOp()) return increment(expr).value;
  if (op == clang::UO_Deref) return read(place(&expr));
  if (op == clang::UO_AddrOf) {
    note_address_of_member(operand);
    return address_of(place(operand));
  }
  if (op == clang::UO_Plus || op == clang::UO_Extension) return value(operand);
  if (op == clang::UO_Minus) return arithmetic(Op::kNeg, {value(operand)});
  if (op == clang::UO_Not) return unary(Op::kNot, value(operand));
  if (op == clang::UO_LNot) {
    return convert(type_of(expr.getType()), unary(Op::kNot, condition(operand)));
  }
  refuse(absl::StrCat("the operator ", clang::UnaryOperator::getOpcodeStr(op).str()));
}

// `change` writes to the place, and gives the expression's value.
Lowering::Update Lowering::update(const clang::Expr& lvalue,
                                  absl::FunctionRef<Expr(const Place&)> change) {
  const auto* choice = dyn_cast<clang::ConditionalOperator>(unwrap(&lvalue));
  // A bit-field has no address to choose.
  if (choice != nullptr && choice->refersToBitField()) {
    return {std::nullopt, choose(
                              condition(choice->getCond()),
                              [&] { return update(*choice->getTrueExpr(), change).value; },
                              [&] { return update(*choice->getFalseExpr(), change).value; })};
  }
  const Place target = place(&lvalue);
  return {target, change(target)};
}

Lowering::Update Lowering::increment(const clang::UnaryOperator& expr) {
  return update(*expr.getSubExpr(), [&](const Place& target) {
    const Expr old = out_.hold(read(target));
    const int step = expr.isIncrementOp() ? 1 : -1;
    Expr updated;
    if (old->type.is_pointer()) {
      updated = offset(old, constant(kI32, step), size_of(target.type->getPointeeType()));
    } else if (old->type.is_bool()) {
      updated = expr.isIncrementOp() ? boolean(true) : unary(Op::kNot, old);
    } else {
      updated = arithmetic(Op::kAdd, {old, convert(old->type, constant(kI32, step))});
    }
    write(target, updated);
    return expr.isPrefix() ? narrowed(target, updated) : old;
  });
}

Lowering::Update Lowering::assign(const clang::BinaryOperator& expr) {
  if (is_object(expr.getType())) {
    const Place from = materialise(*expr.getRHS());
    const Place target = place(expr.getLHS());
    copy(target, from);
    return {target, nullptr};
  }
  if (is_wide(expr.getRHS()->getType())) return {std::nullopt, wide_binary(expr).front()};
  const Expr given = sequenced_before(*expr.getRHS(), *expr.getLHS());
  return update(*expr.getLHS(), [&](const Place& target) {
    Expr result = given;
    if (const auto* compound = dyn_cast<clang::CompoundAssignOperator>(&expr)) {
      const Expr old = convert(type_of(compound->getComputationLHSType()), read(target));
      result = convert(type_of(target.type), apply(expr, old, given));
    }
    write(target, result);
    return target.address ? narrowed(target, result) : read(target);
  });
}

Expr Lowering::binary_operator(const clang::BinaryOperator& expr) {
  if (expr.isAssignmentOp()) return assign(expr).value;
  if (expr.isCommaOp()) {
    discard(expr.getLHS());
    return value(expr.getRHS());
  }
  const Type type = type_of(expr.getType());
  if (expr.isComparisonOp() && is_wide(expr.getLHS()->getType()))
    return convert(type, compare_wide(expr));
  if (!expr.isLogicalOp()) {
    const Expr left =
        expr.isShiftOp() ? sequenced_before(*expr.getLHS(), *expr.getRHS()) : value(expr.getLHS());
    return convert(type, apply(expr, left, value(expr.getRHS())));
  }
  const bool is_and = expr.getOpcode() == clang::BO_LAnd;
  const Expr left = condition(expr.getLHS());
  if (const Expr known = simplify(left); known->is_constant())
    return convert(type, (known->bits() != 0) == is_and ? condition(expr.getRHS()) : known);
  Expr right;
  Body effects = out_.collect([&] { right = condition(expr.getRHS()); });
  if (effects.empty()) return convert(type, binary(is_and ? Op::kAnd : Op::kOr, left, right));
  // The left side stays in the result, so that provers still see the bound in `i < n && x[i] > 0`.
  const Expr first = out_.hold(left);
  const VarId second = out_.kernel.add_variable("", kBool);
  effects.push_back({Assign{second, right}, out_.location});
  Body skipped = {Stmt{Assign{second, boolean(false)}, out_.location}};
  out_.emit(If{is_and ? first : unary(Op::kNot, first), std::move(effects), std::move(skipped)});
  return convert(type, binary(is_and ? Op::kAnd : Op::kOr, first, out_.kernel.read(second)));
}

Expr Lowering::apply(const clang::BinaryOperator& expr, Expr left, Expr right) {
  static constexpr std::pair<clang::BinaryOperatorKind, Op> kOperators[] = {
      {clang::BO_Add, Op::kAdd}, {clang::BO_Sub, Op::kSub}, {clang::BO_Mul, Op::kMul},
      {clang::BO_Div, Op::kDiv}, {clang::BO_Rem, Op::kRem}, {clang::BO_And, Op::kAnd},
      {clang::BO_Or, Op::kOr},   {clang::BO_Xor, Op::kXor}, {clang::BO_Shl, Op::kShl},
      {clang::BO_Shr, Op::kShr}, {clang::BO_EQ, Op::kEq},   {clang::BO_NE, Op::kNe},
      {clang::BO_LT, Op::kLt},   {clang::BO_LE, Op::kLe},   {clang::BO_GT, Op::kLt},
      {clang::BO_GE, Op::kLe}};
  const clang::BinaryOperatorKind kind =
      expr.isCompoundAssignmentOp()
          ? clang::BinaryOperator::getOpForCompoundAssignment(expr.getOpcode())
          : expr.getOpcode();
  const auto* entry =
      std::ranges::find(kOperators, kind, [](const auto& row) { return row.first; });
  if (entry == std::end(kOperators)) refuse("the operator " + expr.getOpcodeStr().str());
  const Op op = entry->second;

  if (op == Op::kAdd || op == Op::kSub) {
    if (left->type.is_pointer() || right->type.is_pointer()) {
      return move_pointer(expr, op == Op::kSub, left, right);
    }
    if (Expr fused = contracted(expr, op == Op::kSub, left, right)) return fused;
  }
  // Only a shift's count may still have another type.
  right = convert(left->type, right);
  if (kind == clang::BO_GT || kind == clang::BO_GE) std::swap(left, right);
  if (op == Op::kDiv && left->type == kF32)
    return operation(op, {left, right}, fast_math_at(expr).division);
  return arithmetic(op, {left, right});
}

Expr Lowering::move_pointer(const clang::BinaryOperator& expr, bool subtracts, Expr left,
                            Expr right) const {
  const clang::Expr* pointer = left->type.is_pointer() ? expr.getLHS() : expr.getRHS();
  const int64_t scale = size_of(pointer->getType()->getPointeeType());
  if (!left->type.is_pointer()) std::swap(left, right);
  if (right->type.is_pointer()) {
    return binary(Op::kDiv, binary(Op::kSub, bitcast(kI64, left), bitcast(kI64, right)),
                  constant(kI64, scale));
  }
  if (right->type.is_bool()) right = convert(kI32, right);
  return offset(left, subtracts ? unary(Op::kNeg, convert(kI64, right)) : right, scale);
}

// The fma for a sum that has a product as an operand, the left one if both are. Otherwise null.
Expr Lowering::contracted(const clang::BinaryOperator& expr, bool subtracts, const Expr& left,
                          const Expr& right) const {
  if ((left->type != kF32 && left->type != kF64) || !options_.has_fma ||
      !expr.getFPFeaturesInEffect(context_.getLangOpts()).allowFPContractWithinStatement()) {
    return nullptr;
  }
  const auto with_sign = [](const Expr& x, bool negated) {
    return negated ? unary(Op::kNeg, x) : x;
  };
  const auto fma = [&](const Expr& term, bool negated, const Expr& addend) -> Expr {
    const bool has_sign = term->is(Op::kNeg);
    const ExprNode& product = has_sign ? *term->operands[0] : *term;
    if (!product.is(Op::kMul)) return nullptr;
    return operation(Op::kFma, {with_sign(product.operands[0], negated != has_sign),
                                product.operands[1], addend});
  };
  if (is_product(expr.getLHS())) {
    if (Expr fused = fma(left, false, with_sign(right, subtracts))) return fused;
  }
  return is_product(expr.getRHS()) ? fma(right, subtracts, left) : nullptr;
}

Expr Lowering::choose(const Expr& test, absl::FunctionRef<Expr()> if_true,
                      absl::FunctionRef<Expr()> if_false) {
  if (const Expr known = simplify(test); known->is_constant())
    return known->bits() != 0 ? if_true() : if_false();
  Expr first;
  Expr second;
  Body then_body = out_.collect([&] { first = if_true(); });
  Body else_body = out_.collect([&] { second = if_false(); });
  if (first && second && then_body.empty() && else_body.empty()) return select(test, first, second);
  Expr result;
  if (first && second) {
    result = out_.kernel.read(out_.kernel.add_variable("", first->type));
    then_body.push_back({Assign{result->variable(), first}, out_.location});
    else_body.push_back({Assign{result->variable(), second}, out_.location});
  }
  out_.emit(If{test, std::move(then_body), std::move(else_body)});
  return result;
}

}  // namespace sarek::ir::frontend
