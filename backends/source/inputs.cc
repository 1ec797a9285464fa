#include "backends/source/inputs.h"

#include <algorithm>

#include "ir/analysis/accesses.h"
#include "ir/fold.h"

namespace sarek::backends::source {

Inputs::Inputs(const ir::Kernel& kernel)
    : holds_data_(kernel.variables.size()),
      is_input_(kernel.variables.size()),
      values_(kernel.variables.size()) {
  std::vector<int> writes(kernel.variables.size());
  ir::for_each_write(kernel.body, [&](ir::VarId id) { ++writes[id]; });
  std::fill_n(is_input_.begin(), kernel.parameters.size(), true);
  const std::vector<ir::Access> accesses = ir::accesses_of(kernel);
  std::vector<bool> is_written(kernel.parameters.size());
  for (const ir::Access& access : accesses) {
    if (access.writes) is_written[access.parameter] = true;
  }
  for (const ir::Access& access : accesses) {
    const auto* load = access.stmt->as<ir::Load>();
    if (load != nullptr && access.is_direct && !is_written[access.parameter])
      is_input_[load->target] = writes[load->target] == 1;
  }
  ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* assignment = stmt.as<ir::Assign>();
    if (assignment != nullptr && writes[assignment->target] == 1)
      values_[assignment->target] = &assignment->value;
    // Only single assignments are followed, and those come before their uses.
    if (const ir::VarId* target = ir::parts_of(stmt).target;
        target != nullptr && (assignment == nullptr || is_data(assignment->value)))
      holds_data_[*target] = true;
  });
  compares_inputs_ = ir::any_of<ir::ExprNode>(kernel.body, [&](const ir::ExprNode& node) {
    if (node.kind != ir::ExprKind::kOperation || !ir::is_comparison(node.op())) return false;
    const ir::Operands& sides = node.operands;
    if (!sides[0]->type.is_float()) return is_data(sides[0]) || is_data(sides[1]);
    return (node.is(ir::Op::kEq) || node.is(ir::Op::kNe)) && !ir::equal(sides[0], sides[1]);
  });
}

bool Inputs::is_data(const ir::Expr& expr) const {
  return ir::any_of<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
    if (node.kind == ir::ExprKind::kBitcast) return node.operands[0]->type.is_float();
    return node.kind == ir::ExprKind::kVariable && holds_data_[node.variable()];
  });
}

// It follows the bits of `mask` back, through what unpacks a number.
bool Inputs::decide(const ir::Expr& expr, ir::Bits mask, int depth) const {
  constexpr int kMaxDepth = 16;
  const ir::Type type = expr->type;
  if (depth > kMaxDepth || !(type.is_integer() || type == ir::kF16)) return false;
  const ir::Bits all = ~ir::Bits{0} >> (64 - type.bits());
  mask &= all;
  if (mask == 0) return false;
  const auto follow = [&](const ir::Expr& next, ir::Bits bits) {
    return decide(next, bits, depth + 1);
  };
  if (expr->kind == ir::ExprKind::kVariable) {
    const ir::Expr* value = values_[expr->variable()];
    return value != nullptr ? follow(*value, mask) : is_input_[expr->variable()];
  }
  const ir::Operands& operands = expr->operands;
  if (expr->kind == ir::ExprKind::kBitcast ||
      (expr->kind == ir::ExprKind::kConvert && type.is_integer() && operands[0]->type.is_integer()))
    return follow(operands[0], mask);
  if (expr->kind != ir::ExprKind::kOperation || operands.size() != 2 || !operands[1]->is_constant())
    return false;
  const ir::Bits number = operands[1]->bits();
  if (expr->is(ir::Op::kAnd)) return follow(operands[0], mask & number);
  if (expr->is(ir::Op::kShl)) return follow(operands[0], mask >> number % type.bits());
  if (expr->is(ir::Op::kShr)) return follow(operands[0], mask << number % type.bits());
  return (expr->is(ir::Op::kAdd) || expr->is(ir::Op::kSub)) && mask == all &&
         follow(operands[0], mask);
}

bool Inputs::leave_open(const ir::Expr& expr, int& budget) const {
  if (--budget < 0) return false;
  const ir::Operands& operands = expr->operands;
  const auto is_open = [&](const ir::Expr& operand) { return leave_open(operand, budget); };
  if (expr->kind == ir::ExprKind::kVariable) {
    const ir::Expr* value = values_[expr->variable()];
    return value != nullptr ? is_open(*value) : is_input_[expr->variable()];
  }
  if (expr->kind == ir::ExprKind::kConvert)
    return operands[0]->type.is_float() && is_open(operands[0]);
  // With an unknown exponent it may be a NaN, so not even its product with 0 is known.
  if (expr->kind == ir::ExprKind::kBitcast) {
    const int fraction = expr->type == ir::kF16 ? 10 : expr->type == ir::kF32 ? 23 : 52;
    for (int bit = fraction - 1; bit < expr->type.bits() - 1; ++bit) {
      if (!decide(operands[0], ir::Bits{1} << bit, 0)) return false;
    }
    return is_data(operands[0]);
  }
  if (expr->kind == ir::ExprKind::kMath) return true;  // Its arguments are open, or get hidden.
  const bool passes_nans_on = expr->is(ir::Op::kAdd) || expr->is(ir::Op::kSub) ||
                              expr->is(ir::Op::kMul) || expr->is(ir::Op::kDiv) ||
                              expr->is(ir::Op::kFma) || expr->is(ir::Op::kNeg) ||
                              expr->is(ir::Op::kAbs) || expr->is(ir::Op::kSqrt);
  return passes_nans_on && std::ranges::any_of(operands, is_open);
}

}  // namespace sarek::backends::source
