#include "ir/passes/unroll.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

constexpr size_t kMaxCopiedInAll = 4000;  // Statements, with those of the attempts that fail.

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

class Unroller {
 public:
  Unroller(absl::FunctionRef<bool(const Stmt&)> wanted, size_t max_for_one)
      : wanted_(wanted), max_for_one_(max_for_one) {}

  Body unroll_within(const Body& body, Constants& known) {
    Body out;
    for (Stmt stmt : body) {
      if (stmt.is<While>() && try_unrolling(stmt, known, out)) continue;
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

  bool has_unrolled = false;

 private:
  // Returns false, with nothing changed, unless the loop soon ends.
  bool try_unrolling(const Stmt& stmt, Constants& known, Body& out) {
    const While& loop = *stmt.as<While>();
    if (!wanted_(stmt) || contains<Block>(loop.body) || contains<Exit>(loop.body)) return false;
    Constants later = known;
    Body copies;
    for (size_t size = 0; size <= max_for_one_ && copied_ <= kMaxCopiedInAll;) {
      const Expr goes_on = with_constants(loop.condition, later);
      if (!goes_on->is_constant()) return false;
      if (goes_on->bits() == 0) {
        known = std::move(later);
        append(out, std::move(copies));
        return has_unrolled = true;
      }
      Body copy = unroll_within(loop.body, later);
      if (contains<While>(copy)) return false;
      size += 1 + count_statements(copy);
      copied_ += 1 + count_statements(loop.body);
      append(copies, std::move(copy));
    }
    return false;
  }

  const absl::FunctionRef<bool(const Stmt&)> wanted_;
  const size_t max_for_one_;
  size_t copied_ = 0;
};

}  // namespace

Kernel unroll_loops(Kernel kernel, absl::FunctionRef<bool(const Stmt&)> wanted,
                    size_t max_statements_for_one) {
  if (!contains<While>(kernel.body)) return kernel;
  Unroller unroller(wanted, max_statements_for_one);
  Constants none;
  Body body = unroller.unroll_within(kernel.body, none);
  if (!unroller.has_unrolled) return kernel;
  kernel.body = std::move(body);
  return split_variables(std::move(kernel));
}

Kernel unroll_short_loops(Kernel kernel) {
  return unroll_loops(std::move(kernel),
                      [](const Stmt& loop) { return loop.as<While>()->unroll != 1; });
}

}  // namespace sarek::ir
