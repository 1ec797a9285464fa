#include "ir/passes/interior.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

constexpr int kMaxGuardNodes = 256;

Expr wide(int64_t value) { return constant(kI64, value); }

bool is_group_x(const ExprNode& node) { return node.is(Position::kGroupId) && node.axis() == 0; }

// The least and greatest value of an integer over a group, as i64.
struct Bounds {
  Expr low;
  Expr high;
};

// Bounds one comparison. `conditions` collects what the bounds rest on.
class Bounder {
 public:
  // `last_group` is the group's own x, or that of the last in a run.
  explicit Bounder(Expr last_group) : last_group_(std::move(last_group)) {}

  std::vector<Expr> conditions;
  bool holds_for_runs = true;

  // Every value is required to fit both its type and 32 bits. Then nothing has wrapped, and the
  // next product cannot overflow an i64.
  std::optional<Bounds> bound(const Expr& expr) {
    if (!expr->type.is_integer()) return std::nullopt;
    std::optional<Bounds> result = unchecked(expr);
    const bool always_fits = !varies(expr) && !any_of<ExprNode>(expr, is_group_x) &&
                             (expr->type == kI32 || expr->type.size() < 4);
    if (result && !expr->is_constant() && !always_fits) {
      const auto least = static_cast<int64_t>(std::max(expr->type.min(), kI32.min()));
      const auto most = static_cast<int64_t>(std::min(expr->type.max(), kI32.max()));
      conditions.push_back(binary(Op::kLe, wide(least), result->low));
      conditions.push_back(binary(Op::kLe, result->high, wide(most)));
    }
    return result;
  }

  static bool varies(const Expr& expr) {
    return any_of<ExprNode>(expr, [](const ExprNode& node) {
      return node.is_thread_id() || node.kind == ExprKind::kArray;
    });
  }

 private:
  std::optional<Bounds> unchecked(const Expr& expr) {
    if (expr->is_constant()) {
      const Wide value = to_integer(expr->type, expr->bits());
      if (value < kI32.min() || value > kI32.max()) return std::nullopt;
    }
    if (varies(expr)) return by_parts(expr);
    if (any_of<ExprNode>(expr, is_group_x)) {
      if (is_group_x(*expr)) return Bounds{convert(kI64, expr), convert(kI64, last_group_)};
      if (last_group_->kind == ExprKind::kVariable) {
        if (std::optional<Bounds> over_run = by_parts(expr)) return over_run;
      }
      holds_for_runs = false;
    }
    return Bounds{convert(kI64, expr), convert(kI64, expr)};
  }

  std::optional<Bounds> by_parts(const Expr& expr) {
    if (expr->is_thread_id()) {
      const auto extent = [&](Position which) {
        return convert(kI64, position(which, expr->axis()));
      };
      const Expr size = extent(Position::kGroupSize);
      const Expr first = expr->is(Position::kLocalId)
                             ? wide(0)
                             : binary(Op::kMul, extent(Position::kGroupId), size);
      const Expr last = expr->is(Position::kGlobalId) && expr->axis() == 0
                            ? binary(Op::kMul, convert(kI64, last_group_), size)
                            : first;
      return Bounds{first, binary(Op::kAdd, last, binary(Op::kSub, size, wide(1)))};
    }
    if (expr->kind == ExprKind::kConvert) return bound(expr->operands[0]);
    if (expr->kind != ExprKind::kOperation || expr->operands.size() != 2) return std::nullopt;
    const std::optional<Bounds> a = bound(expr->operands[0]);
    const std::optional<Bounds> b = bound(expr->operands[1]);
    return a && b ? combine(expr->op(), expr->type, *a, *b) : std::nullopt;
  }

  std::optional<Bounds> combine(Op op, Type type, const Bounds& a, const Bounds& b) {
    Bounds rising = {binary(op, a.low, b.low), binary(op, a.high, b.high)};
    Bounds falling = {binary(op, a.low, b.high), binary(op, a.high, b.low)};
    if (op == Op::kAdd || op == Op::kMin || op == Op::kMax) return rising;
    if (op == Op::kSub) return falling;
    if (op != Op::kMul && op != Op::kDiv && op != Op::kShl && op != Op::kShr) return std::nullopt;
    conditions.push_back(binary(Op::kLe, wide(0), a.low));
    conditions.push_back(binary(Op::kLe, wide(op == Op::kDiv ? 1 : 0), b.low));
    if (op == Op::kShl || op == Op::kShr) {
      conditions.push_back(binary(Op::kLt, b.high, wide(std::min(type.bits(), 32))));
    }
    return op == Op::kMul || op == Op::kShl ? rising : falling;
  }

  const Expr last_group_;
};

bool touches_memory(const Body& body) {
  return any_of<Stmt>(body, [](const Stmt& s) { return parts_of(s).address != nullptr; });
}

bool only_leaves(const Body& body) {
  return body.size() == 1 && (body[0].is<Return>() || body[0].is<Exit>());
}

// A guard is a branch with work on one side only. That side is the likely one.
std::optional<bool> likely_outcome(const If& branch) {
  if (only_leaves(branch.then_body)) return false;
  if (!touches_memory(branch.else_body)) return true;
  return touches_memory(branch.then_body) ? std::nullopt : std::optional(false);
}

class GuardRemover {
 public:
  GuardRemover(const Kernel& kernel, Expr last_group)
      : kernel_(kernel), invariants_(kernel), last_group_(std::move(last_group)) {}

  void remove_guards(Body& body) {
    for (Stmt& stmt : body) {
      for_each_operand(stmt, [&](Expr& operand) {
        operand = rewrite(operand, [&](const Expr& expr) { return without_clamp(expr); });
      });
      auto* branch = stmt.as<If>();
      const Expr choice = branch != nullptr ? as_choice_of_groups(branch->condition) : nullptr;
      for_each_body(stmt, [&](Body& inner) {
        const size_t first = conditions.size();
        remove_guards(inner);
        if (!choice || conditions.size() == first) return;
        holds_for_runs = false;
        // A group need not meet the conditions of a branch that it does not take.
        const Expr is_elsewhere = &inner == &branch->then_body ? unary(Op::kNot, choice) : choice;
        for (Expr& condition : std::span(conditions).subspan(first))
          condition = binary(Op::kOr, is_elsewhere, condition);
      });
      if (const std::optional<bool> outcome =
              branch != nullptr ? likely_outcome(*branch) : std::nullopt)
        branch->condition = assume(branch->condition, *outcome);
    }
  }

  std::vector<Expr> conditions;
  bool holds_for_runs = true;

 private:
  // An index that is clamped to 0, or to a size, is so only at the edges.
  Expr without_clamp(const Expr& expr) {
    if (!expr->type.is_integer() || (!expr->is(Op::kMin) && !expr->is(Op::kMax))) return expr;
    for (const int side : {0, 1}) {
      const Expr& index = expr->operands[side];
      int budget = kMaxGuardNodes;
      const Expr limit = expand(expr->operands[1 - side], budget);
      if (budget < 0 || Bounder::varies(limit) || depends_on_group(limit) ||
          (expr->is(Op::kMin) ? limit->is_constant() : !limit->is_constant()))
        continue;
      const Expr test =
          expr->is(Op::kMin) ? binary(Op::kLe, index, limit) : binary(Op::kLe, limit, index);
      if (assume(test, true)->is_constant()) return index;
    }
    return expr;
  }

  // Null unless whole groups, and only some, take one side.
  Expr as_choice_of_groups(const Expr& condition) const {
    int budget = kMaxGuardNodes;
    Expr expanded = expand(condition, budget);
    return budget >= 0 && !Bounder::varies(expanded) && depends_on_group(expanded) ? expanded
                                                                                   : nullptr;
  }

  // Returns `condition` without the comparisons that `conditions` now decide.
  Expr assume(const Expr& condition, bool outcome) {
    const Operands& operands = condition->operands;
    if (condition->is(Op::kNot)) return unary(Op::kNot, assume(operands[0], !outcome));
    if (condition->is(outcome ? Op::kAnd : Op::kOr)) {
      return binary(condition->op(), assume(operands[0], outcome), assume(operands[1], outcome));
    }
    if (!condition->is(Op::kLt) && !condition->is(Op::kLe)) return condition;

    int budget = kMaxGuardNodes;
    const Expr expanded = expand(condition, budget);
    // A test such as `lane < 16` splits every group alike.
    if (budget < 0 || !Bounder::varies(expanded) || !depends_on_group(expanded)) return condition;
    Bounder bounder(last_group_);
    const std::optional<Bounds> left = bounder.bound(expanded->operands[0]);
    const std::optional<Bounds> right = bounder.bound(expanded->operands[1]);
    if (!left || !right) return condition;
    holds_for_runs &= bounder.holds_for_runs;
    conditions.insert(conditions.end(), bounder.conditions.begin(), bounder.conditions.end());
    conditions.push_back(outcome
                             ? binary(condition->op(), left->high, right->low)
                             : unary(Op::kNot, binary(condition->op(), left->low, right->high)));
    return boolean(outcome);
  }

  static bool depends_on_group(const Expr& expr) {
    return any_of<ExprNode>(expr, [](const ExprNode& node) {
      return node.is(Position::kGroupId) || node.is(Position::kGlobalId);
    });
  }

  // Replaces variables by their definitions. The budget ends negative if that fails.
  Expr expand(const Expr& expr, int& budget) const {
    return rewrite(expr, [&](const Expr& node) {
      if (--budget < 0 || node->kind != ExprKind::kVariable ||
          kernel_.is_parameter(node->variable())) {
        return node;
      }
      if (const Expr& definition = invariants_.definition[node->variable()]) {
        return expand(definition, budget);
      }
      budget = -1;
      return node;
    });
  }

  const Kernel& kernel_;
  const Invariants invariants_;
  const Expr last_group_;
};

}  // namespace

std::optional<Interior> find_interior(const Kernel& kernel, bool for_runs) {
  Kernel interior = kernel;
  GuardRemover remover(
      kernel, for_runs ? variable(kU32, Interior::kLastGroup) : position(Position::kGroupId, 0));
  remover.remove_guards(interior.body);
  if (remover.conditions.empty()) return std::nullopt;
  if (for_runs && !remover.holds_for_runs) return find_interior(kernel, false);
  // The two versions must round alike, and the original's own constants are folded already.
  constexpr Folding kFolding = Folding::kIntegersOnly;
  return Interior{std::move(remover.conditions),
                  clean_up(simplify(std::move(interior), kFolding), kFolding), for_runs};
}

}  // namespace sarek::ir
