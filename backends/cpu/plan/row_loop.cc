#include "backends/cpu/plan/row_loop.h"

#include <algorithm>

#include "backends/cpu/plan/substitution.h"
#include "ir/analysis/invariants.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kMaxRowLoopStatements = 64;

// What an expression gains in each iteration, or 0 if that is unknown. One operand at most may
// rise, so that no wrap can make up for another.
int64_t rise_of(const ir::Expr& expr, ir::VarId counter, const ir::VariableSet& written) {
  constexpr int64_t kSteepest = 8;
  if (expr->kind == ir::ExprKind::kVariable) return expr->variable() == counter ? 1 : 0;
  const auto changes = [&](const ir::Expr& operand) { return reads_any(operand, written); };
  const ir::Operands& operands = expr->operands;
  if ((!expr->type.is_integer() && !expr->type.is_pointer()) ||
      std::ranges::count_if(operands, changes) != 1)
    return 0;
  const bool is_first = changes(operands.front());
  const ir::Expr& other = is_first ? operands.back() : operands.front();
  ir::Wide factor = 0;
  if (expr->kind == ir::ExprKind::kOffset) factor = is_first ? 1 : expr->scale();
  if (expr->kind == ir::ExprKind::kConvert || expr->is(ir::Op::kAdd) ||
      (expr->is(ir::Op::kSub) && is_first))
    factor = 1;
  if (expr->is(ir::Op::kMul) && other->is_constant())
    factor = ir::to_integer(other->type, other->bits());
  if (factor <= 0 || factor > kSteepest) return 0;
  const ir::Wide rise =
      factor * rise_of(is_first ? operands.front() : operands.back(), counter, written);
  return rise <= kSteepest ? static_cast<int64_t>(rise) : 0;
}

}  // namespace

std::optional<RowLoop> find_row_loop(const ir::While& loop) {
  const ir::Expr& test = loop.condition;
  if ((!test->is(ir::Op::kLt) && !test->is(ir::Op::kLe)) ||
      loop.body.size() > kMaxRowLoopStatements)
    return std::nullopt;
  RowLoop found{test->operands[0], test->operands[1], test->is(ir::Op::kLe), {}};
  const ir::VariableSet written = written_by(loop.body);
  if (found.counter->kind != ir::ExprKind::kVariable || !found.counter->type.is_integer() ||
      reads_any(found.limit, written))
    return std::nullopt;
  const ir::VarId counter = found.counter->variable();

  Substitution in_iteration;
  for (const ir::Stmt& stmt : loop.body) {
    const auto* load = stmt.as<ir::Load>();
    if ((ir::attributes_of(stmt) == nullptr && !stmt.is<ir::Assign>()) || ir::is_volatile(stmt))
      return std::nullopt;
    if (const auto* store = stmt.as<ir::Store>()) {
      const ir::Expr& address = found.stores.emplace_back(in_iteration.expand(store->address));
      if (!address || reads_any(address, written)) return std::nullopt;
    }
    if (const ir::Expr address = load != nullptr ? in_iteration.expand(load->address) : nullptr;
        address && rise_of(address, counter, written) == load->type.size())
      found.rows.push_back({load, address});
    in_iteration.pass(stmt);
  }
  const ir::Expr next = in_iteration.expand(found.counter);
  const bool counts_by_one = next && next->is(ir::Op::kAdd) &&
                             next->operands[0]->kind == ir::ExprKind::kVariable &&
                             next->operands[0]->variable() == counter &&
                             next->operands[1]->is_constant() && next->operands[1]->bits() == 1;
  return counts_by_one ? std::optional(std::move(found)) : std::nullopt;
}

bool stores_along_rows(const ir::Kernel& kernel) {
  const ir::Invariants invariants(kernel);
  ir::VariableSet by_thread;
  const auto differs_along_x = [&](const ir::Expr& expr) {
    return reads_any(expr, by_thread) ||
           ir::any_of<ir::ExprNode>(expr, [](const ir::ExprNode& node) {
             return node.is_thread_id() && node.axis() == 0;
           });
  };
  for (const ir::VarId id : invariants.order) {
    if (differs_along_x(invariants.definition[id])) by_thread.insert(id);
  }
  const auto is_math = [](const ir::ExprNode& node) { return node.kind == ir::ExprKind::kMath; };
  return ir::any_of<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::While>();
    const auto* step =
        loop != nullptr && !loop->body.empty() ? loop->body.back().as<ir::Assign>() : nullptr;
    if (step == nullptr || !step->value->is(ir::Op::kAdd) ||
        !step->value->operands[1]->is_constant() || step->value->operands[1]->bits() != 1 ||
        ir::any_of<ir::ExprNode>(loop->body, is_math))
      return false;
    const ir::VariableSet written = written_by(loop->body);
    return std::ranges::any_of(loop->body, [&](const ir::Stmt& inner) {
      const auto* store = inner.as<ir::Store>();
      const auto scales_thread = [&](const ir::ExprNode& node) {
        return node.is(ir::Op::kMul) &&
               (differs_along_x(node.operands[0]) || differs_along_x(node.operands[1]));
      };
      return store != nullptr && ir::root_of(store->address)->kind != ir::ExprKind::kArray &&
             rise_of(store->address, step->target, written) == store->value->type.size() &&
             ir::any_of<ir::ExprNode>(store->address, scales_thread);
    });
  });
}

}  // namespace sarek::backends::cpu
