#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ir/analysis/liveness.h"
#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

// `pointer` is built from one base by offsets, conversions and selections.
Expr distance_from_base(const Expr& pointer, int64_t unit) {
  Expr distance = distance_from_root(pointer, unit);
  const ExprNode& root = *root_of(pointer);
  if (root.kind != ExprKind::kSelect) return distance;
  return binary(Op::kAdd, distance,
                select(root.operands[0], distance_from_base(root.operands[1], unit),
                       distance_from_base(root.operands[2], unit)));
}

}  // namespace

Kernel resolve_pointers(Kernel kernel) {
  const auto first_local = static_cast<VarId>(kernel.parameters.size());
  const auto count = static_cast<VarId>(kernel.variables.size());
  const auto is_pointer = [&](VarId id) { return kernel.variables[id].type.is_pointer(); };

  // A pointer that is read before it is assigned is null, which no offset expresses.
  Body nulls = initial_zeros(kernel);
  std::erase_if(nulls, [&](const Stmt& zero) { return !is_pointer(zero.as<Assign>()->target); });
  kernel.body.insert(kernel.body.begin(), nulls.begin(), nulls.end());
  const ProvenanceAnalysis provenance(kernel);

  // Offsets count elements where they can, which keeps unit strides visible.
  std::map<Base, int64_t> units;
  for_each<ExprNode>(kernel.body, [&](const ExprNode& node) {
    if (node.kind != ExprKind::kOffset) return;
    const int64_t unit = node.scale() & -node.scale();
    for (const Base base : provenance.of(node.operands[0]).bases) {
      int64_t& known = units.try_emplace(base, unit).first->second;
      known = std::min(known, unit);
    }
  });

  struct Resolved {
    Expr pointer;
    VarId distance = 0;
    int64_t unit = 1;
  };
  std::vector<Resolved> resolved(count);
  for (VarId id = first_local; id < count; ++id) {
    if (!is_pointer(id)) continue;
    const Provenance origin = provenance.of(kernel.read(id));
    if (!origin.is_single()) continue;
    const Base base = origin.bases.front();
    const Expr start =
        base.is_array ? array_address(kernel.arrays[base.id].space, base.id) : kernel.read(base.id);
    const int64_t unit = units.try_emplace(base, 1).first->second;
    const VarId distance = kernel.add_variable(kernel.variables[id].name, kI64);
    resolved[id] = {convert(kernel.variables[id].type, offset(start, kernel.read(distance), unit)),
                    distance, unit};
  }

  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    const bool replaced = expr->kind == ExprKind::kVariable && resolved[expr->variable()].pointer;
    return replaced ? resolved[expr->variable()].pointer : expr;
  });
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (auto* assign = stmt.as<Assign>(); assign != nullptr && resolved[assign->target].pointer) {
      const Resolved& target = resolved[assign->target];
      *assign = {target.distance, distance_from_base(assign->value, target.unit)};
    }
    out.push_back(std::move(stmt));
  });
  return kernel;
}

}  // namespace sarek::ir
