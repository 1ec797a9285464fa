#include <optional>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/passes/expand_packed.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

bool is_constant(const Expr& expr, Bits bits) {
  return expr->is_constant() && expr->bits() == bits;
}

// The position that `expr` is, or is a conversion of.
const ExprNode* as_position(const Expr& expr) {
  const ExprNode* node = expr.get();
  if (node->kind == ExprKind::kConvert) node = node->operands[0].get();
  return node->kind == ExprKind::kPosition ? node : nullptr;
}

// group_id * group_size + local_id, with the operands in any order. Integer arithmetic wraps, so
// this is the global id in the sum's type.
Expr as_global_id(const ExprNode& sum) {
  for (const int side : {0, 1}) {
    const ExprNode* local = as_position(sum.operands[side]);
    const ExprNode* product = sum.operands[1 - side].get();
    if (product->kind == ExprKind::kConvert) product = product->operands[0].get();
    if (local == nullptr || !local->is(Position::kLocalId) || !product->is(Op::kMul) ||
        !product->type.is_integer() || product->type.size() < sum.type.size())
      continue;
    const ExprNode* group = as_position(product->operands[0]);
    const ExprNode* size = as_position(product->operands[1]);
    if (group == nullptr || size == nullptr) continue;
    if (size->is(Position::kGroupId)) std::swap(group, size);
    if (group->is(Position::kGroupId) && size->is(Position::kGroupSize) &&
        group->axis() == local->axis() && size->axis() == local->axis()) {
      return convert(sum.type, position(Position::kGlobalId, local->axis()));
    }
  }
  return nullptr;
}

Expr negated(const Expr& condition) {
  const Operands& operands = condition->operands;
  if (condition->is(Op::kNot)) return operands[0];
  if (condition->is(Op::kEq)) return operation(Op::kNe, operands);
  if (condition->is(Op::kNe)) return operation(Op::kEq, operands);
  // NaN makes both a < b and b <= a false.
  if (condition->is(Op::kLt) && !operands[0]->type.is_float()) {
    return binary(Op::kLe, operands[1], operands[0]);
  }
  if (condition->is(Op::kLe) && !operands[0]->type.is_float()) {
    return binary(Op::kLt, operands[1], operands[0]);
  }
  return unary(Op::kNot, condition);
}

// Floats get no algebra: x + 0 and x * 1 are not x for every encoding.
Expr simplify_operation(const Expr& expr) {
  const Operands& operands = expr->operands;
  if (expr->accuracy() == Accuracy::kApproximate) return expr;
  if (std::ranges::all_of(operands, &ExprNode::is_constant)) {
    const auto bits = [&](size_t i) { return i < operands.size() ? operands[i]->bits() : 0; };
    return constant(expr->type, evaluate(expr->op(), operands[0]->type, bits(0), bits(1), bits(2)));
  }
  if (expr->is(Op::kNot) && expr->type.is_bool()) return negated(operands[0]);
  if (operands.size() != 2 || operands[0]->type.is_float()) return expr;
  const Bits ones = wrap(expr->type, ~Bits{0});
  for (const int side : {0, 1}) {
    const Expr& known = operands[side];
    const Expr& other = operands[1 - side];
    if ((expr->is(Op::kAdd) || expr->is(Op::kOr)) && is_constant(known, 0)) return other;
    if ((expr->is(Op::kMul) || expr->is(Op::kAnd)) && is_constant(known, 0)) return known;
    if (expr->is(Op::kMul) && is_constant(known, 1)) return other;
    if (expr->is(Op::kAnd) && is_constant(known, ones)) return other;
    if (expr->is(Op::kOr) && is_constant(known, ones)) return known;
  }
  if (expr->is(Op::kAdd) && expr->type.size() >= 4) {
    if (Expr id = as_global_id(*expr)) return id;
  }
  return expr;
}

Expr simplify_conversion(const Expr& expr) {
  const Expr& value = expr->operands[0];
  if (value->is_constant()) {
    return constant(expr->type, evaluate_conversion(value->type, expr->type, value->bits()));
  }
  if (value->kind != ExprKind::kConvert) return expr;
  const Expr& source = value->operands[0];
  const Type middle = value->type;
  if (!middle.is_integer() || source->type.is_float() || expr->type.is_float()) return expr;
  const bool keeps_value = middle.min() <= source->type.min() && source->type.max() <= middle.max();
  const bool keeps_needed_bits = expr->type.is_integer() && expr->type.size() <= middle.size();
  return keeps_value || keeps_needed_bits ? convert(expr->type, source) : expr;
}

Expr simplify_bitcast(const Expr& expr) {
  const Expr& value = expr->operands[0];
  if (value->is_constant() && (!expr->type.is_pointer() || value->bits() == 0))
    return constant(expr->type, value->bits());
  // A half may be held widened, and a pointer would regain a provenance.
  const bool returns = value->kind == ExprKind::kBitcast &&
                       value->operands[0]->type == expr->type && value->type != kF16 &&
                       !expr->type.is_pointer();
  return returns ? value->operands[0] : expr;
}

Expr simplify_node(const Expr& expr);

Expr simplify_packed(const Expr& expr) {
  if (!std::ranges::all_of(expr->operands, &ExprNode::is_constant)) return expr;
  const auto folded = [](const Expr& value) { return rewrite(value, simplify_node); };
  return folded(expand_packed(*expr, folded));
}

Expr simplify_node(const Expr& expr) {
  const Operands& operands = expr->operands;
  switch (expr->kind) {
    case ExprKind::kOperation: return simplify_operation(expr);
    case ExprKind::kConvert: return simplify_conversion(expr);
    case ExprKind::kBitcast: return simplify_bitcast(expr);
    case ExprKind::kPacked: return simplify_packed(expr);
    case ExprKind::kLibrary:  // All that give integers are exact.
      return expr->type.is_integer() && operands.back()->is_constant() ? operands.back() : expr;
    case ExprKind::kSelect:
      if (!operands[0]->is_constant()) return expr;
      return operands[operands[0]->bits() != 0 ? 1 : 2];
    case ExprKind::kOffset: return is_constant(operands[1], 0) ? operands[0] : expr;
    case ExprKind::kConstant:
    case ExprKind::kVariable:
    case ExprKind::kPosition:
    case ExprKind::kArray:
    case ExprKind::kAssembly:
    case ExprKind::kMath: return expr;
  }
  return expr;
}

bool computes_with_floats(const ExprNode& node) {
  if (node.kind == ExprKind::kPacked) return node.packed().is_float();
  return (node.kind == ExprKind::kOperation || node.kind == ExprKind::kConvert) &&
         (node.type.is_float() || node.operands[0]->type.is_float());
}

// Small enough to repeat at each use. The global id is not: its variable's name helps readers.
bool is_copy(const Expr& value) {
  if (const ExprNode* id = as_position(value)) {
    return !value->type.is_float() && !id->is(Position::kGlobalId);
  }
  if (value->kind == ExprKind::kConvert && value->type.is_integer()) {
    return value->operands[0]->kind == ExprKind::kVariable && value->operands[0]->type.is_integer();
  }
  return value->operands.empty();
}

// An access needs no generic pointer where the space is known.
Expr without_generic(const Expr& address) {
  if (address->kind == ExprKind::kConvert) return without_generic(address->operands[0]);
  if (address->kind != ExprKind::kOffset) return address;
  return offset(without_generic(address->operands[0]), address->operands[1], address->scale());
}

void simplify_statement(Stmt stmt, Body& out) {
  if (Expr* address = parts_of(stmt).address) *address = without_generic(*address);
  if (auto* branch = stmt.as<If>()) {
    if (branch->condition->is_constant()) {
      const bool taken = branch->condition->bits() != 0;
      return append(out, std::move(taken ? branch->then_body : branch->else_body));
    }
    if (branch->then_body.empty()) {
      branch->condition = negated(branch->condition);
      std::swap(branch->then_body, branch->else_body);
    }
  }
  if (stmt.is<While>() && is_constant(stmt.as<While>()->condition, 0)) return;
  out.push_back(std::move(stmt));
}

}  // namespace

Expr simplify(const Expr& whole) {
  return rewrite(whole, [](const Expr& expr) {
    return computes_with_floats(*expr) ? expr : simplify_node(expr);
  });
}

Kernel simplify(Kernel kernel, Folding folding) {
  const Invariants invariants(kernel);
  std::vector<Expr> copies(kernel.variables.size());
  const auto rule = [&](const Expr& expr) {
    if (expr->kind == ExprKind::kVariable && copies[expr->variable()]) {
      return copies[expr->variable()];
    }
    return folding == Folding::kIntegersOnly && computes_with_floats(*expr) ? expr
                                                                            : simplify_node(expr);
  };
  for (const VarId id : invariants.order) {
    Expr value = rewrite(invariants.definition[id], rule);
    if (is_copy(value)) copies[id] = std::move(value);
  }
  rewrite_expressions(kernel.body, rule);
  rewrite_statements(kernel.body, simplify_statement);
  return kernel;
}

}  // namespace sarek::ir
