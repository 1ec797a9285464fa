#include <utility>

#include "backends/source/lowering.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {
namespace {

using ir::Expr;
using ir::Op;
using ir::Type;

bool is_narrow(Type type) { return type.is_integer() && type.size() < 4; }
Type widened(Type type) { return ir::integer_type(4, type.is_signed()); }

Expr widen_operation(const Expr& expr) {
  const Type narrow = expr->operands[0]->type;
  if (!is_narrow(narrow)) return expr;
  const Type wide = widened(narrow);
  const auto number = [&](int value) { return ir::constant(wide, value); };
  ir::Operands operands;
  for (const Expr& operand : expr->operands) operands.push_back(ir::convert(wide, operand));

  if (expr->is(Op::kShl) || expr->is(Op::kShr))
    operands[1] = ir::binary(Op::kAnd, operands[1], number(narrow.bits() - 1));
  if (expr->is(Op::kPopCount) || expr->is(Op::kLeadingZeros))
    operands[0] = ir::binary(Op::kAnd, operands[0], number((1 << narrow.bits()) - 1));
  Expr result = ir::operation(expr->is(Op::kMulHigh) ? Op::kMul : expr->op(), operands);
  if (expr->is(Op::kMulHigh)) result = ir::binary(Op::kShr, result, number(narrow.bits()));
  if (expr->is(Op::kLeadingZeros))
    result = ir::binary(Op::kSub, result, number(32 - narrow.bits()));
  return ir::convert(expr->type, result);
}

Expr widen_conversion(Type to, const Expr& value) {
  const Type from = value->type;
  if (from == to || to.is_pointer()) return ir::convert(to, value);
  // An integer that f32 cannot hold is far beyond f16, so going through f32 rounds only once.
  if ((from == ir::kF16 && to != ir::kF32) || (to == ir::kF16 && !from.is_float()))
    return widen_conversion(to, widen_conversion(ir::kF32, value));
  if (to.is_bool()) return widen_operation(ir::binary(Op::kNe, value, ir::constant(from, 0)));
  if (to.is_float() && (from.is_bool() || is_narrow(from)))
    return ir::convert(to, ir::convert(ir::kI32, value));
  if (!from.is_float() || !is_narrow(to)) return ir::convert(to, value);
  const auto limit = [&](ir::Wide end) {
    return ir::constant(ir::kI32, static_cast<ir::Bits>(end));
  };
  const Expr whole = ir::convert(ir::kI32, value);
  return ir::convert(
      to, ir::binary(Op::kMin, ir::binary(Op::kMax, whole, limit(to.min())), limit(to.max())));
}

}  // namespace

ir::Kernel widen_operations(ir::Kernel kernel) {
  ir::rewrite_expressions(kernel.body, [](const Expr& expr) {
    if (expr->kind == ir::ExprKind::kOperation) return widen_operation(expr);
    if (expr->kind != ir::ExprKind::kConvert) return expr;
    return widen_conversion(expr->type, expr->operands[0]);
  });
  return kernel;
}

}  // namespace sarek::backends::source
