#include "ir/analysis/uniformity.h"

namespace sarek::ir {
namespace {

bool is_private_address(const ExprNode& node) {
  return node.kind == ExprKind::kArray && node.type.space == AddressSpace::kPrivate;
}

bool is_last_lane(const Expr& expr) {
  return expr->is_constant() && expr->bits() % kWarpSize == kWarpSize - 1;
}

}  // namespace

GroupLattice::Value GroupLattice::of_node(const ExprNode& node, std::span<const Value> operands) {
  if (node.is_thread_id() || is_private_address(node)) return Value::kVarying;
  return std::ranges::all_of(operands, is_uniform) ? Value::kUniform : Value::kVarying;
}

WarpLattice::Value WarpLattice::join(Value a, Value b) {
  if (a == b) return a;
  return is_uniform(a) && is_uniform(b) ? Value::kUniform : Value::kVarying;
}

WarpLattice::Value WarpLattice::of_position(const ExprNode& node) const {
  const bool has_whole_rows = threads_[0] % kWarpSize == 0;
  if (node.is(Position::kGroupSize) && threads_[node.axis()] % kWarpSize == 0)
    return Value::kWholeWarps;
  if (!node.is_thread_id()) return Value::kUniform;
  if (node.axis() != 0)
    return has_whole_rows || threads_[node.axis()] == 1 ? Value::kUniform : Value::kVarying;
  const bool is_one_row = node.is(Position::kLocalId) && product(threads_) == threads_[0];
  return has_whole_rows || is_one_row ? Value::kByLane : Value::kVarying;
}

bool WarpLattice::is_id(const Expr& expr) const {
  if (expr->kind == ExprKind::kConvert) return is_id(expr->operands[0]);
  if (expr->kind != ExprKind::kVariable) return expr->is_thread_id();
  const Expr& definition = invariants_.definition[expr->variable()];
  return definition && is_id(definition);
}

WarpLattice::Value WarpLattice::of_operation(const ExprNode& node, Value a, Value b) const {
  const auto [low, high] = std::minmax(a, b);
  if (node.is(Op::kAdd) && low == Value::kWholeWarps) return high;
  if (node.is(Op::kMul) && low == Value::kWholeWarps && is_uniform(high)) return low;
  if (a == Value::kByLane) {
    const Expr& right = node.operands[1];
    const bool drops_lane =
        node.is(Op::kShr) && right->is_constant() && right->bits() >= 5 && right->bits() < 32;
    // A negative dividend would round the other way, and only an id is known not to be one.
    const bool divides = node.is(Op::kDiv) && (!node.type.is_signed() || is_id(node.operands[0]));
    if (node.is(Op::kAnd) && b == Value::kWholeWarps) return b;
    if (drops_lane || (node.is(Op::kLe) && is_last_lane(right)) ||
        (b == Value::kWholeWarps && (divides || node.is(Op::kLt))))
      return Value::kUniform;
  }
  if (b == Value::kByLane &&
      (node.is(Op::kLe) ? a == Value::kWholeWarps
                        : node.is(Op::kLt) && is_last_lane(node.operands[0])))
    return Value::kUniform;
  return is_uniform(high) ? Value::kUniform : Value::kVarying;
}

WarpLattice::Value WarpLattice::of_node(const ExprNode& node,
                                        std::span<const Value> operands) const {
  const bool is_wide = node.type.is_integer() && node.type.size() >= 4;
  if (node.is_constant())
    return is_wide && node.bits() % kWarpSize == 0 ? Value::kWholeWarps : Value::kUniform;
  if (node.kind == ExprKind::kPosition) return of_position(node);
  if (is_private_address(node)) return Value::kVarying;
  const bool takes_integers = !operands.empty() && node.operands[0]->type.is_integer();
  if (node.kind == ExprKind::kConvert && is_wide && takes_integers) return operands[0];
  if (node.kind == ExprKind::kOperation && operands.size() == 2 && takes_integers)
    return of_operation(node, operands[0], operands[1]);
  return std::ranges::all_of(operands, is_uniform) ? Value::kUniform : Value::kVarying;
}

WarpLattice::Value WarpLattice::of_warp(const Warp& warp, std::span<const Value> operands) {
  if (warp.op == WarpOp::kLane) return Value::kByLane;
  const bool is_same =
      warp.op == WarpOp::kActive ||
      ((warp.op == WarpOp::kBallot || warp.op >= WarpOp::kReduceAdd) && is_uniform(operands[0])) ||
      (warp.op == WarpOp::kShuffle && is_uniform(operands[2]) && warp.operands[3]->is_constant() &&
       warp.operands[3]->bits() == kWarpSize);
  return is_same ? Value::kUniform : Value::kVarying;
}

template class Uniformity<GroupLattice>;
template class Uniformity<WarpLattice>;

}  // namespace sarek::ir
