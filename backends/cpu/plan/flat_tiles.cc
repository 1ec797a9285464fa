#include "backends/cpu/plan/flat_tiles.h"

#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;
using ir::Position;

// Narrower rows would not fill a vector, and the shapes of lanes see through wider ones.
constexpr uint32_t kWidth = 16;
constexpr uint32_t kWidthBits = 4;

enum class Piece : uint8_t { kNone, kColumn, kRow };

bool is_local_id(const Expr& expr, const ir::Invariants& invariants) {
  if (expr->kind == ExprKind::kVariable) {
    const Expr& definition = invariants.definition[expr->variable()];
    return definition && is_local_id(definition, invariants);
  }
  if (expr->kind == ExprKind::kConvert)
    return expr->type.is_integer() && expr->type.size() >= 2 &&
           is_local_id(expr->operands[0], invariants);
  return expr->is(Position::kLocalId) && expr->axis() == 0;
}

Piece piece_of(const ir::ExprNode& node, const ir::Invariants& invariants) {
  const auto is = [&](Op op, uint32_t constant) {
    return node.is(op) && node.type.is_integer() && node.operands[1]->is_constant() &&
           node.operands[1]->bits() == constant && is_local_id(node.operands[0], invariants);
  };
  if (is(Op::kRem, kWidth) || is(Op::kAnd, kWidth - 1)) return Piece::kColumn;
  return is(Op::kDiv, kWidth) || is(Op::kShr, kWidthBits) ? Piece::kRow : Piece::kNone;
}

}  // namespace

void unflatten_tiles(ir::Kernel& kernel, ir::Extents& size) {
  const uint32_t count = size[0];
  if (ir::product(size) != count || count % kWidth != 0 || count == kWidth) return;
  const ir::Invariants invariants(kernel);
  if (!ir::any_of<ir::ExprNode>(kernel.body, [&](const ir::ExprNode& node) {
        return piece_of(node, invariants) != Piece::kNone;
      }))
    return;

  // No other axis is in use, so z can stand for the column while x is still the flat id.
  const Expr column = ir::position(Position::kLocalId, 0);
  const Expr row = ir::position(Position::kLocalId, 1);
  ir::rewrite_expressions(kernel.body, [&](const Expr& expr) {
    const Piece piece = piece_of(*expr, invariants);
    if (piece == Piece::kNone) return expr;
    return ir::convert(expr->type,
                       piece == Piece::kRow ? row : ir::position(Position::kLocalId, 2));
  });
  const auto linear = [](const Expr& outer, uint32_t stride, const Expr& inner) {
    return ir::operation(
        Op::kAdd, {ir::operation(Op::kMul, {outer, ir::constant(outer->type, stride)}), inner});
  };
  const Expr flat = linear(row, kWidth, column);
  ir::rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (!expr->is_thread_id() || expr->axis() == 1) return expr;
    if (expr->is(Position::kLocalId)) return expr->axis() == 0 ? flat : column;
    return linear(ir::convert(ir::kU64, ir::position(Position::kGroupId, 0)), count,
                  ir::convert(ir::kU64, flat));
  });
  size = {kWidth, count / kWidth, 1};
}

}  // namespace sarek::backends::cpu
