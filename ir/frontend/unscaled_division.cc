#include "ir/frontend/unscaled_division.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {

Kernel unscale_divisions(Kernel kernel) {
  const auto is_fast_division = [](const ExprNode& node) {
    return node.is(Op::kDiv) && node.accuracy() == Accuracy::kApproximate;
  };
  if (!any_of<ExprNode>(kernel.body, is_fast_division)) return kernel;

  std::vector<bool> may_be_denormal(kernel.variables.size());
  std::fill_n(may_be_denormal.begin(), kernel.parameters.size(), true);
  const auto is_large = [](const Expr& term) {
    return term->is_constant() && std::fabs(to_double(kF32, term->bits())) >= 0x1p-100;
  };
  const auto is_normal_or_zero = [&](const Expr& value) {
    if (value->kind == ExprKind::kVariable) return !may_be_denormal[value->variable()];
    return value->type == kF32 && (value->is(Op::kAdd) || value->is(Op::kSub)) &&
           std::ranges::any_of(value->operands, is_large);
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      const VarId* target = parts_of(stmt).target;
      if (target == nullptr || may_be_denormal[*target] ||
          (stmt.is<Assign>() && is_normal_or_zero(stmt.as<Assign>()->value)))
        return;
      may_be_denormal[*target] = grew = true;
    });
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (!is_fast_division(*expr) || !is_normal_or_zero(expr->operands[1])) return expr;
    return binary(
        Op::kMul, expr->operands[0],
        operation(Op::kDiv, {float_constant(kF32, 1), expr->operands[1]}, Accuracy::kFlushing));
  });
  return kernel;
}

}  // namespace sarek::ir::frontend
