#include "backends/cpu/plan/row_loop.h"

#include <algorithm>

#include "backends/cpu/plan/substitution.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kMaxRowLoopStatements = 96;

// What an expression gains as the counter gains one, or 0 if that is unknown. One operand at most
// may change, so that no wrap can make up for another.
int64_t rise_of(const ir::Expr& expr, ir::VarId counter, const ir::VariableSet& written) {
  constexpr int64_t kSteepest = 8;
  if (expr->type.size() < 4) return 0;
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
  if (expr->kind == ir::ExprKind::kConvert || expr->is(ir::Op::kAdd)) factor = 1;
  if (expr->is(ir::Op::kSub)) factor = is_first ? 1 : -1;
  if (expr->is(ir::Op::kMul) && other->is_constant())
    factor = ir::to_integer(other->type, other->bits());
  if (factor == 0 || ir::magnitude(factor) > kSteepest) return 0;
  const ir::Wide rise =
      factor * rise_of(is_first ? operands.front() : operands.back(), counter, written);
  return ir::magnitude(rise) <= kSteepest ? static_cast<int64_t>(rise) : 0;
}

// 0 unless `next` is the counter plus or minus one.
int step_of(const ir::Expr& next, const ir::Expr& counter) {
  if (!next || (!next->is(ir::Op::kAdd) && !next->is(ir::Op::kSub)) ||
      !ir::equal(next->operands[0], counter) || !next->operands[1]->is_constant())
    return 0;
  const ir::Bits by = next->operands[1]->bits();
  const int sign = by == 1 ? 1 : by == ir::wrap(next->type, ~uint64_t{0}) ? -1 : 0;
  return next->is(ir::Op::kAdd) ? sign : -sign;
}

// Returns false if the access lies too far from the row's others, or would store to a second place.
bool join_row(RowLoop::Row& row, RowLoop::Access access, const AccessGrouper& grouper, int reach) {
  const std::optional<int64_t> distance =
      grouper.distance_between(row.accesses.front().address, access.address);
  if (!distance || *distance % row.size != 0) return false;
  access.place = *distance / row.size * row.direction;
  const int64_t first = std::min<int64_t>(access.place, 0);
  if (std::max(access.place, row.accesses.back().place) - first > reach ||
      (access.stmt->is<ir::Store>() && row.store() != nullptr &&
       row.store()->place != access.place))
    return false;
  row.accesses.insert(
      std::ranges::upper_bound(row.accesses, access.place, {}, &RowLoop::Access::place), access);
  for (RowLoop::Access& each : row.accesses) each.place -= first;
  return true;
}

}  // namespace

const RowLoop::Access* RowLoop::Row::store() const {
  const auto found = std::ranges::find_if(
      accesses, [](const Access& access) { return access.stmt->is<ir::Store>(); });
  return found != accesses.end() ? &*found : nullptr;
}

std::optional<RowLoop> find_row_loop(const ir::While& loop, const AccessGrouper& grouper,
                                     int reach) {
  const ir::Expr& test = loop.condition;
  const auto is_unfit = [](const ir::Stmt& stmt) {
    return ir::is_volatile(stmt) || !(stmt.is<ir::Assign>() || stmt.is<ir::Load>() ||
                                      stmt.is<ir::Store>() || stmt.is<ir::If>());
  };
  if ((!test->is(ir::Op::kLt) && !test->is(ir::Op::kLe)) ||
      loop.body.size() > kMaxRowLoopStatements || ir::any_of<ir::Stmt>(loop.body, is_unfit))
    return std::nullopt;
  const ir::VariableSet written = written_by(loop.body);
  const bool rises = reads_any(test->operands[0], written);
  RowLoop found{test->operands[rises ? 0 : 1], test->operands[rises ? 1 : 0], rises ? 1 : -1,
                test->is(ir::Op::kLe)};
  if (found.counter->kind != ir::ExprKind::kVariable || !found.counter->type.is_integer() ||
      reads_any(found.limit, written))
    return std::nullopt;

  Substitution in_iteration;
  const auto add_to_row = [&](const ir::Stmt& stmt) {
    const ir::Expr address = in_iteration.expand(*ir::parts_of(stmt).address);
    if (!address || !ir::accessed_type(stmt).is_number()) return false;
    const int size = ir::accessed_type(stmt).size();
    const int64_t rise = rise_of(address, found.counter->variable(), written) * found.step;
    if (ir::magnitude(rise) != size && reads_any(address, written)) return false;
    const int direction = static_cast<int>(rise / size);
    for (RowLoop::Row& row : found.rows) {
      if (direction != 0 && row.direction == direction && row.size == size &&
          join_row(row, {&stmt, address, 0}, grouper, reach))
        return true;
    }
    found.rows.push_back({{{&stmt, address, 0}}, size, direction});
    return true;
  };
  for (const ir::Stmt& stmt : loop.body) {
    ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& inner) {
      if (ir::attributes_of(inner) != nullptr && (&inner != &stmt || !add_to_row(stmt)))
        found.others.push_back(&inner);
    });
    in_iteration.pass(stmt);
  }
  if (step_of(in_iteration.expand(found.counter), found.counter) != found.step) return std::nullopt;
  return found;
}

}  // namespace sarek::backends::cpu
