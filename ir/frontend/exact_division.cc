#include "ir/frontend/exact_division.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "ir/fold.h"
#include "ir/frontend/unsupported.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {

Kernel obey_exact_division(Kernel kernel, const Source& source) {
  constexpr const char* kOption = "-cl-fp32-correctly-rounded-divide-sqrt";
  if (source.device.divides_exactly || std::ranges::count(source.flags, kOption) == 0)
    return kernel;
  const auto is_inexact = [](const ExprNode& node) {
    return node.type == kF32 && (node.is(Op::kDiv) || node.is(Op::kSqrt));
  };
  if (!source.device.has_float64) {
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      if (any_of<ExprNode>(stmt, is_inexact))
        throw Unsupported(kernel, stmt.location,
                          absl::StrCat(kOption, " on a device with neither that nor doubles"));
    });
  }
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (!is_inexact(*expr)) return expr;
    Operands wide;
    for (const Expr& operand : expr->operands) wide.push_back(convert(kF64, operand));
    return convert(kF32, operation(expr->op(), wide));
  });
  return kernel;
}

}  // namespace sarek::ir::frontend
