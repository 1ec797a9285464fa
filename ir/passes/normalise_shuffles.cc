#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/fold.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

constexpr size_t kMaxUnrolledStatements = 400;

// The variables that are known to hold a constant at some point.
using Constants = absl::flat_hash_map<VarId, Expr>;

Expr with_constants(const Expr& whole, const Constants& known) {
  return rewrite(whole, [&](const Expr& expr) {
    if (expr->kind == ExprKind::kVariable) {
      const auto found = known.find(expr->variable());
      return found != known.end() ? found->second : expr;
    }
    const Operands& operands = expr->operands;
    const auto is_number = [](const Expr& operand) {
      return operand->is_constant() && operand->type.is_integer();
    };
    if (operands.empty() || expr->type.is_float() || !std::ranges::all_of(operands, is_number))
      return expr;
    const Type from = operands[0]->type;
    if (expr->kind == ExprKind::kConvert)
      return constant(expr->type, evaluate_conversion(from, expr->type, operands[0]->bits()));
    if (expr->kind != ExprKind::kOperation) return expr;
    return constant(expr->type,
                    evaluate(expr->op(), from, operands[0]->bits(), operands.back()->bits()));
  });
}

Body unroll_within(const Body& body, Constants& known);

// Returns false, with nothing changed, unless the loop soon ends.
bool try_unrolling(const While& loop, Constants& known, Body& out) {
  if (!any_of<Stmt>(loop.body, meets_warp) || contains<Block>(loop.body) ||
      contains<Exit>(loop.body))
    return false;
  Constants later = known;
  Body copies;
  for (size_t size = 0; size <= kMaxUnrolledStatements;) {
    const Expr goes_on = with_constants(loop.condition, later);
    if (!goes_on->is_constant()) return false;
    if (goes_on->bits() == 0) {
      known = std::move(later);
      append(out, std::move(copies));
      return true;
    }
    Body copy = unroll_within(loop.body, later);
    size += count_statements(copy);
    append(copies, std::move(copy));
  }
  return false;
}

Body unroll_within(const Body& body, Constants& known) {
  Body out;
  for (Stmt stmt : body) {
    if (const auto* loop = stmt.as<While>(); loop != nullptr && try_unrolling(*loop, known, out))
      continue;
    const auto forget = [&] { for_each_write(stmt, [&](VarId id) { known.erase(id); }); };
    if (stmt.is<While>()) forget();
    for_each_operand(stmt, [&](Expr& operand) { operand = with_constants(operand, known); });
    for_each_body(stmt, [&](Body& inner) {
      Constants inside = known;
      inner = unroll_within(inner, inside);
    });
    forget();
    if (const auto* assign = stmt.as<Assign>();
        assign != nullptr && assign->value->is_constant() && assign->value->type.is_integer())
      known[assign->target] = assign->value;
    out.push_back(std::move(stmt));
  }
  return out;
}

// As PTX's shfl.sync has it. A width is a power of two.
Expr source_lane(const Warp& shuffle, const Expr& own) {
  const Expr given = binary(Op::kAnd, shuffle.operands[2], constant(kU32, kWarpSize - 1));
  const Expr within = binary(Op::kAnd, binary(Op::kSub, shuffle.operands[3], constant(kU32, 1)),
                             constant(kU32, kWarpSize - 1));
  const Expr first = binary(Op::kAnd, own, unary(Op::kNot, within));
  if (shuffle.op == WarpOp::kShuffle) {
    const bool is_whole =
        shuffle.operands[3]->is_constant() && shuffle.operands[3]->bits() == kWarpSize;
    return is_whole ? given : binary(Op::kOr, first, binary(Op::kAnd, given, within));
  }
  if (shuffle.op == WarpOp::kShuffleUp)
    return select(binary(Op::kLe, binary(Op::kAdd, first, given), own),
                  binary(Op::kSub, own, given), own);
  const Expr other = binary(shuffle.op == WarpOp::kShuffleDown ? Op::kAdd : Op::kXor, own, given);
  return select(binary(Op::kLe, other, binary(Op::kOr, first, within)), other, own);
}

}  // namespace

Kernel normalise_shuffles(Kernel kernel) {
  if (!contains<Warp>(kernel.body)) return kernel;
  Constants none;
  kernel.body = unroll_within(kernel.body, none);
  const Expr lane = kernel.read(kernel.add_variable("lane", kU32));
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (auto* warp = stmt.as<Warp>(); warp != nullptr && warp->op >= WarpOp::kShuffle) {
      out.push_back({Warp{WarpOp::kLane, lane->variable(), {}}, stmt.location});
      warp->operands[2] = source_lane(*warp, lane);
      warp->operands[3] = constant(kU32, kWarpSize);
      warp->op = WarpOp::kShuffle;
    }
    out.push_back(std::move(stmt));
  });
  return kernel;
}

}  // namespace sarek::ir
