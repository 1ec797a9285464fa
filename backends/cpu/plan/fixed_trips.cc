#include "backends/cpu/plan/fixed_trips.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/plan/substitution.h"
#include "ir/analysis/invariants.h"

namespace sarek::backends::cpu {
namespace {

constexpr ir::Bits kMostFixedTrips = 16;

// Through the variables that are assigned once.
const ir::Expr& value_of(const ir::Expr& expr, const ir::Invariants& invariants) {
  const bool is_known = expr->kind == ir::ExprKind::kVariable &&
                        expr->variable() < invariants.definition.size() &&
                        invariants.definition[expr->variable()];
  return is_known ? value_of(invariants.definition[expr->variable()], invariants) : expr;
}

// Returns false unless the test is only that the counter lies below them.
bool find_limits(const ir::Expr& test, ir::VarId counter, const ir::Invariants& invariants,
                 std::vector<ir::Expr>& limits) {
  if (test->is(ir::Op::kAnd))
    return std::ranges::all_of(test->operands, [&](const ir::Expr& part) {
      return find_limits(part, counter, invariants, limits);
    });
  if (!test->is(ir::Op::kLt) || test->operands[0]->kind != ir::ExprKind::kVariable ||
      test->operands[0]->variable() != counter)
    return false;
  const ir::Expr& limit = value_of(test->operands[1], invariants);
  if (limit->is(ir::Op::kMin)) {
    limits.insert(limits.end(), limit->operands.begin(), limit->operands.end());
  } else {
    limits.push_back(limit);
  }
  return true;
}

// `start` comes right before the loop. Nothing unless the loop is of that kind.
std::optional<ir::Stmt> count_from_zero(ir::Kernel& kernel, const ir::Invariants& invariants,
                                        const ir::Assign& start, const ir::Stmt& stmt,
                                        int all_reads) {
  const ir::While& loop = *stmt.as<ir::While>();
  const ir::Expr counter = kernel.read(start.target);
  const ir::Type type = counter->type;
  std::vector<ir::Expr> limits;
  if (!type.is_integer() || start.value->is_constant() || loop.body.empty() || loop.unroll == 1 ||
      !find_limits(loop.condition, start.target, invariants, limits))
    return std::nullopt;
  const auto own = std::ranges::find_if(limits, [&](const ir::Expr& limit) {
    const ir::Expr& sum = value_of(limit, invariants);
    return sum->is(ir::Op::kAdd) && sum->operands[1]->is_constant() &&
           sum->operands[1]->bits() - 1 < kMostFixedTrips &&
           ir::equal(value_of(sum->operands[0], invariants), value_of(start.value, invariants));
  });
  const ir::Expr one = ir::constant(type, 1);
  const auto* step = loop.body.back().as<ir::Assign>();
  ir::Body work(loop.body.begin(), loop.body.end() - 1);
  Substitution in_iteration;
  for (const ir::Stmt& inner : work) in_iteration.pass(inner);
  const ir::Expr next =
      step != nullptr && step->target == start.target ? in_iteration.expand(step->value) : nullptr;
  const ir::VariableSet written = written_by(loop.body);
  const auto changes = [&](const ir::Expr& expr) { return reads_any(expr, written); };
  if (own == limits.end() || !next || !ir::equal(next, ir::binary(ir::Op::kAdd, counter, one)) ||
      written_by(work).contains(start.target) || changes(start.value) ||
      std::ranges::any_of(limits, changes) || count_reads(stmt, start.target) != all_reads)
    return std::nullopt;

  const ir::Expr trips = value_of(*own, invariants)->operands[1];
  limits.erase(own);
  for (const ir::Expr& limit : limits)
    work = {{ir::If{ir::binary(ir::Op::kLt, counter, limit), std::exchange(work, {}), {}},
             stmt.location}};
  const ir::Expr passed = kernel.read(kernel.add_variable("", type));
  work.insert(work.begin(),
              {ir::Assign{start.target, ir::binary(ir::Op::kAdd, start.value, passed)}});
  work.push_back({ir::Assign{passed->variable(), ir::binary(ir::Op::kAdd, passed, one)}});
  // If its limit wraps, the loop does not run.
  const ir::Expr runs =
      ir::binary(ir::Op::kLe, start.value,
                 ir::constant(type, static_cast<ir::Bits>(type.max()) - trips->bits()));
  ir::Body counted = {{ir::Assign{passed->variable(), ir::constant(type, 0)}}};
  counted.push_back(
      {ir::While{ir::binary(ir::Op::kLt, passed, trips), std::move(work)}, stmt.location});
  return ir::Stmt{ir::If{runs, std::move(counted), {}}, stmt.location};
}

}  // namespace

bool count_fixed_trips_from_zero(ir::Kernel& kernel) {
  if (!ir::contains<ir::While>(kernel.body)) return false;
  const ir::Invariants invariants(kernel);
  const std::vector<int> reads = count_reads(kernel);
  bool has_found = false;
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    const auto* start = stmt.is<ir::While>() && !out.empty() && !ir::contains<ir::Barrier>(stmt)
                            ? out.back().as<ir::Assign>()
                            : nullptr;
    std::optional<ir::Stmt> counted =
        start != nullptr ? count_from_zero(kernel, invariants, *start, stmt, reads[start->target])
                         : std::nullopt;
    has_found |= counted.has_value();
    out.push_back(counted ? *std::move(counted) : std::move(stmt));
  });
  return has_found;
}

}  // namespace sarek::backends::cpu
