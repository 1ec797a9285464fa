#include "backends/cpu/plan/edges.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;
using ir::Position;
using ir::Stmt;

// By axis: the one global id for which a condition can hold. Null where there is none.
using Pins = std::array<Expr, 3>;

class EdgeFinder {
 public:
  EdgeFinder(const ir::Kernel& kernel, bool small_ids)
      : kernel_(kernel), invariants_(kernel), small_ids_(small_ids) {}

  void find_pins(const Expr& condition, Pins& pins) const {
    if (condition->is(Op::kAnd)) {
      for (const Expr& part : condition->operands) find_pins(part, pins);
    }
    for (int side = 0; side < 2 && condition->is(Op::kEq); ++side) {
      const ir::ExprNode* id = as_global_id(condition->operands[side]);
      const Expr& value = condition->operands[1 - side];
      const auto varies = [&](const ir::ExprNode& node) {
        return node.kind == ExprKind::kPosition ||
               (node.kind == ExprKind::kVariable && !kernel_.is_parameter(node.variable()));
      };
      if (id != nullptr && !ir::any_of<ir::ExprNode>(value, varies))
        pins[id->axis()] = ir::convert(ir::kU64, value);
    }
  }

  // The statement, after the invariants that it reads. Empty if it needs more than those.
  ir::Body with_inputs(const Stmt& stmt) const {
    ir::Body body = {stmt};
    ir::VariableSet wanted = ir::Liveness::of_effects(body).live_into(body);
    for (auto id = invariants_.order.rbegin(); id != invariants_.order.rend(); ++id) {
      if (!wanted.contains(*id)) continue;
      ir::for_each_read(invariants_.definition[*id], [&](ir::VarId read) { wanted.insert(read); });
      body.push_back({ir::Assign{*id, invariants_.definition[*id]}});
    }
    bool is_complete = true;
    wanted.for_each([&](ir::VarId id) {
      is_complete &= kernel_.is_parameter(id) || invariants_.definition[id];
    });
    std::ranges::reverse(body);
    return is_complete ? body : ir::Body{};
  }

 private:
  const ir::ExprNode* as_global_id(const Expr& expr) const {
    if (expr->kind == ExprKind::kVariable && invariants_.definition[expr->variable()])
      return as_global_id(invariants_.definition[expr->variable()]);
    if (expr->kind == ExprKind::kConvert && expr->type.is_integer() &&
        expr->type.size() >= (small_ids_ ? 4 : 8))
      return as_global_id(expr->operands[0]);
    return expr->is(Position::kGlobalId) ? expr.get() : nullptr;
  }

  const ir::Kernel& kernel_;
  const ir::Invariants invariants_;
  const bool small_ids_;
};

// One lane stands for a thread, where x is pinned. An atomic would be made by all of them.
bool can_be_pinned(const ir::Body& body, const Pins& pins) {
  const auto is_unfit = [](const Stmt& stmt) {
    return stmt.is<ir::Atomic>() || stmt.is<ir::Barrier>();
  };
  const auto is_unknown = [&](const ir::ExprNode& node) {
    return node.kind == ExprKind::kArray || (node.is(Position::kLocalId) && pins[node.axis()]);
  };
  return !body.empty() && !ir::any_of<Stmt>(body, is_unfit) &&
         !ir::any_of<ir::ExprNode>(body, is_unknown);
}

void prepend_edge(GroupProgram& edges, ir::Body body, const Pins& pins, const ir::Extents& size) {
  ir::rewrite_expressions(body, [&](const Expr& expr) {
    return expr->is(Position::kGlobalId) && pins[expr->axis()] ? pins[expr->axis()] : expr;
  });
  // Each edge's variables have shapes of their own.
  absl::flat_hash_map<ir::VarId, ir::VarId> fresh;
  ir::Kernel& kernel = edges.kernel;
  ir::rename_variables(body, [&](ir::VarId id) {
    if (kernel.is_parameter(id)) return id;
    const auto [entry, is_new] = fresh.try_emplace(id);
    if (is_new) entry->second = kernel.add_variable("", kernel.variables[id].type);
    return entry->second;
  });
  Expr is_here = ir::boolean(true);
  const auto label = static_cast<ir::Label>(~edges.pinned_axes.size() - 1);
  for (const int axis : {0, 1, 2}) {
    edges.pinned_axes[label][axis] = pins[axis] != nullptr;
    if (!pins[axis]) continue;
    const Expr group = ir::binary(Op::kDiv, pins[axis], ir::constant(ir::kU64, size[axis]));
    is_here = ir::binary(
        Op::kAnd, is_here,
        ir::binary(Op::kEq, group, ir::convert(ir::kU64, ir::position(Position::kGroupId, axis))));
  }
  kernel.body.insert(kernel.body.begin(),
                     {ir::If{is_here, {Stmt{ir::Block{label, std::move(body)}}}, {}}});
}

}  // namespace

std::optional<GroupProgram> split_off_edges(ir::Kernel& kernel, const ir::Extents& size,
                                            bool small_ids) {
  if (kernel.body.size() < 2 || !kernel.body.back().is<ir::If>() ||
      ir::contains<ir::Return>(kernel.body))
    return std::nullopt;
  const EdgeFinder finder(kernel, small_ids);
  std::optional<GroupProgram> edges;
  for (; kernel.body.size() > 1; kernel.body.pop_back()) {
    if (edges && kernel.body.back().is<ir::Barrier>()) continue;  // Regions are as good.
    const auto* branch = kernel.body.back().as<ir::If>();
    if (branch == nullptr || !branch->else_body.empty()) break;
    Pins pins;
    finder.find_pins(branch->condition, pins);
    if (pins == Pins{}) break;
    ir::Body body = finder.with_inputs(kernel.body.back());
    if (!can_be_pinned(body, pins)) break;
    if (!edges) {
      edges = {kernel, {}};
      edges->kernel.body.clear();
      edges->kernel.arrays.clear();
    }
    prepend_edge(*edges, std::move(body), pins, size);
  }
  return edges;
}

}  // namespace sarek::backends::cpu
