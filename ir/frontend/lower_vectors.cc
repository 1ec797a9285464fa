// OpenCL's vectors. A value is its components, and a variable is memory.
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

using llvm::dyn_cast;

namespace {

// Vector comparisons give all ones.
Expr as_mask(Type type, const Expr& truth) { return unary(Op::kNeg, convert(type, truth)); }
Expr is_nonzero(const Expr& value) {
  return arithmetic(Op::kNe, {value, constant(value->type, 0)});
}
const clang::VectorType& vector_of(clang::QualType type) {
  return *type->castAs<clang::VectorType>();
}

}  // namespace

Operands Lowering::components(const clang::Expr* expr) {
  if (!has_components(expr->getType())) return {value(expr)};
  expr = unwrap(expr);
  const Visit visit(*this, expr->getExprLoc());
  if (const auto* e = dyn_cast<clang::CompoundLiteralExpr>(expr))
    return components(e->getInitializer());
  const bool wide = is_wide(expr->getType());
  if (clang::Expr::EvalResult known; wide && expr->EvaluateAsInt(known, context_))
    return {constant(kU64, known.Val.getInt().extractBitsAsZExtValue(64, 0)),
            constant(kU64, known.Val.getInt().extractBitsAsZExtValue(64, 64))};
  if (const auto* e = dyn_cast<clang::CastExpr>(expr))
    return wide ? wide_cast(*e) : vector_cast(*e);
  if (const auto* e = dyn_cast<clang::UnaryOperator>(expr))
    return wide ? wide_unary(*e) : vector_unary(*e);
  if (const auto* e = dyn_cast<clang::BinaryOperator>(expr))
    return wide ? wide_binary(*e) : vector_binary(*e);
  if (const auto* e = dyn_cast<clang::ConditionalOperator>(expr)) return vector_choice(*e);
  if (const auto* e = dyn_cast<clang::AsTypeExpr>(expr))
    return read_components(reinterpreted(*e->getSrcExpr(), e->getType()));
  if (const auto* e = dyn_cast<clang::StmtExpr>(expr)) return components(all_but_result(*e));
  if (const auto* e = dyn_cast<clang::CallExpr>(expr); e != nullptr && !expr->isGLValue()) {
    if (is_intrinsic(e->getDirectCallee())) return intrinsic(*e->getDirectCallee(), *e);
    const Place result = allocate(e, "", e->getType());
    call(*e, result);
    return read_components(result);
  }
  if (wide) return read_components(place(expr));
  const clang::VectorType& type = vector_of(expr->getType());
  const Type element = type_of(type.getElementType());
  Operands all;
  if (const auto* e = dyn_cast<clang::ConvertVectorExpr>(expr)) {
    for (const Expr& part : components(e->getSrcExpr())) all.push_back(convert(element, part));
  } else if (const auto* list = dyn_cast<clang::InitListExpr>(expr)) {
    for (const clang::Expr* part : list->inits()) {
      for (const Expr& component : components(part)) all.push_back(out_.hold(component));
    }
  } else if (!llvm::isa<clang::ImplicitValueInitExpr, clang::CXXScalarValueInitExpr>(expr)) {
    return read_components(place(expr));
  }
  all.resize(type.getNumElements(), constant(element, 0));
  return all;
}

Operands Lowering::read_components(const Place& place) {
  if (!has_components(place.type)) return {read(place)};
  const auto* vector = place.type->getAs<clang::VectorType>();
  const Type element = vector != nullptr ? type_of(vector->getElementType()) : kU64;
  Operands all;
  for (uint32_t i = 0; i < (vector != nullptr ? vector->getNumElements() : 2); ++i) {
    const int64_t lane = place.lanes.empty() ? i : place.lanes[i];
    all.push_back(out_.load(element, offset(place.address, constant(kI32, lane), element.size()),
                            attributes_at(place, lane * element.size(), element)));
  }
  return all;
}

void Lowering::write_components(const Place& place, Operands values) {
  if (!has_components(place.type)) return write(place, values[0]);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t lane = place.lanes.empty() ? i : place.lanes[i];
    const Type element = values[i]->type;
    out_.emit(Store{offset(place.address, constant(kI32, lane), element.size()), values[i],
                    attributes_at(place, lane * element.size(), element)});
  }
}

Place Lowering::swizzle(const clang::ExtVectorElementExpr& expr) {
  const clang::Expr* base = expr.getBase();
  const Place whole =
      expr.isArrow() ? Place{base->getType()->getPointeeType(), value(base)} : materialise(*base);
  llvm::SmallVector<uint32_t, 16> chosen;
  expr.getEncodedElementAccess(chosen);
  Place part = part_of(whole, 0, expr.getType());
  part.alignment = whole.alignment;
  // The upper half of three components ends with a fourth, which has no value.
  for (const uint32_t lane : chosen)
    part.lanes.push_back(
        whole.lanes.empty() ? lane : whole.lanes[std::min<size_t>(lane, whole.lanes.size() - 1)]);
  if (expr.getType()->isVectorType()) return part;
  part.address = offset(part.address, constant(kI32, part.lanes[0]), size_of(expr.getType()));
  part.lanes.clear();
  return part;
}

Operands Lowering::vector_cast(const clang::CastExpr& expr) {
  const clang::Expr* operand = expr.getSubExpr();
  const clang::CastKind kind = expr.getCastKind();
  if (expr.isGLValue()) return read_components(place(&expr));
  if (kind == clang::CK_BitCast || kind == clang::CK_LValueToRValueBitCast)
    return read_components(reinterpreted(*operand, expr.getType()));
  const clang::VectorType& type = vector_of(expr.getType());
  Operands all = components(operand);
  for (Expr& part : all) part = convert(type_of(type.getElementType()), part);
  if (kind == clang::CK_VectorSplat) all.assign(type.getNumElements(), out_.hold(all[0]));
  return all;
}

Operands Lowering::vector_unary(const clang::UnaryOperator& expr) {
  const clang::UnaryOperatorKind op = expr.getOpcode();
  if (op == clang::UO_Deref) return read_components(place(&expr));
  if (expr.isIncrementDecrementOp()) {
    const Place target = place(expr.getSubExpr());
    const Operands old = read_components(target);
    Operands updated;
    for (const Expr& part : old)
      updated.push_back(arithmetic(
          Op::kAdd, {part, convert(part->type, constant(kI32, expr.isIncrementOp() ? 1 : -1))}));
    write_components(target, updated);
    return expr.isPrefix() ? updated : old;
  }
  Operands all = components(expr.getSubExpr());
  for (Expr& part : all) {
    if (op == clang::UO_Minus) part = arithmetic(Op::kNeg, {part});
    if (op == clang::UO_Not) part = unary(Op::kNot, part);
    if (op == clang::UO_LNot)
      part = as_mask(type_of(vector_of(expr.getType()).getElementType()),
                     unary(Op::kNot, is_nonzero(part)));
  }
  return all;
}

Operands Lowering::vector_binary(const clang::BinaryOperator& expr) {
  if (expr.isCommaOp()) {
    discard(expr.getLHS());
    return components(expr.getRHS());
  }
  const clang::VectorType& type = vector_of(expr.getType());
  const Type element = type_of(type.getElementType());
  const auto spread = [&](const clang::Expr* operand) {
    Operands all = components(operand);
    if (all.size() == 1) all.assign(type.getNumElements(), out_.hold(all[0]));
    return all;
  };
  Operands left = expr.isAssignmentOp() ? Operands() : spread(expr.getLHS());
  Operands right = spread(expr.getRHS());
  const std::optional<Place> target =
      expr.isAssignmentOp() ? std::optional(place(expr.getLHS())) : std::nullopt;
  if (expr.isCompoundAssignmentOp()) left = read_components(*target);
  for (size_t i = 0; i < left.size(); ++i) {
    Expr& result = right[i];
    result = expr.isLogicalOp() ? binary(expr.getOpcode() == clang::BO_LAnd ? Op::kAnd : Op::kOr,
                                         is_nonzero(left[i]), is_nonzero(result))
                                : apply(expr, left[i], result);
    if (result->type.is_bool()) result = as_mask(element, result);
    if (result->depth > kMaxExpressionDepth) result = out_.hold(result);
  }
  if (target) write_components(*target, right);
  return right;
}

Operands Lowering::vector_choice(const clang::ConditionalOperator& expr) {
  if (!expr.getCond()->getType()->isVectorType()) {
    const Place result = allocate_array(nullptr, "", expr.getType(), AddressSpace::kPrivate);
    const auto fill = [&](const clang::Expr* arm) {
      return out_.collect([&] { write_components(result, components(arm)); });
    };
    const Expr test = condition(expr.getCond());
    out_.emit(If{test, fill(expr.getTrueExpr()), fill(expr.getFalseExpr())});
    return read_components(result);
  }
  Operands all = components(expr.getCond());
  const Operands first = components(expr.getTrueExpr());
  const Operands second = components(expr.getFalseExpr());
  for (size_t i = 0; i < all.size(); ++i) {
    const Type sign = integer_type(all[i]->type.size(), true);
    const Expr test = context_.getLangOpts().OpenCL
                          ? binary(Op::kLt, convert(sign, all[i]), constant(sign, 0))
                          : is_nonzero(all[i]);
    all[i] = select(test, first[i], second[i]);
  }
  return all;
}

}  // namespace sarek::ir::frontend
