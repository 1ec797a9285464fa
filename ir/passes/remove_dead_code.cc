#include <utility>
#include <vector>

#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

void keep_needed(Body& body, const Liveness& liveness) {
  Body kept;
  for (Stmt& stmt : body) {
    if (!liveness.needed(stmt)) continue;
    for_each_body(stmt, [&](Body& inner) { keep_needed(inner, liveness); });
    kept.push_back(std::move(stmt));
  }
  body = std::move(kept);
}

// Keeps the used items in their order, and returns the new index of each.
template <typename Item>
std::vector<uint32_t> compact(std::vector<Item>& items, const std::vector<bool>& used) {
  std::vector<uint32_t> new_index(items.size());
  std::vector<Item> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    new_index[i] = static_cast<uint32_t>(kept.size());
    if (used[i]) kept.push_back(std::move(items[i]));
  }
  items = std::move(kept);
  return new_index;
}

}  // namespace

Kernel remove_dead_code(Kernel kernel) {
  keep_needed(kernel.body, Liveness::of_effects(kernel.body));

  std::vector<bool> used_variables(kernel.parameters.size(), true);
  used_variables.resize(kernel.variables.size());
  std::vector<bool> used_arrays(kernel.arrays.size());
  const auto use = [&](VarId id) { used_variables[id] = true; };
  for_each_read(kernel.body, use);
  for_each_write(kernel.body, use);
  for_each<ExprNode>(kernel.body, [&](const ExprNode& node) {
    if (node.kind == ExprKind::kArray) used_arrays[node.array()] = true;
  });

  const std::vector<VarId> variable_ids = compact(kernel.variables, used_variables);
  const std::vector<ArrayId> array_ids = compact(kernel.arrays, used_arrays);
  rename_variables(kernel.body, [&](VarId id) { return variable_ids[id]; });
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (expr->kind != ExprKind::kArray) return expr;
    return array_address(expr->type.space, array_ids[expr->array()]);
  });
  return kernel;
}

std::vector<VarId> remove_unused_parameters(Kernel& kernel, bool (*may_go)(const Parameter&)) {
  std::vector<bool> used(kernel.parameters.size());
  for (VarId id = 0; may_go != nullptr && id < used.size(); ++id)
    used[id] = !may_go(kernel.parameters[id]);
  used.resize(kernel.variables.size(), true);
  for_each_read(kernel.body, [&](VarId id) { used[id] = true; });
  std::vector<VarId> kept;
  for (VarId id = 0; id < kernel.parameters.size(); ++id) {
    if (used[id]) kept.push_back(id);
  }
  compact(kernel.parameters, used);
  const std::vector<VarId> ids = compact(kernel.variables, used);
  rename_variables(kernel.body, [&](VarId id) { return ids[id]; });
  return kept;
}

}  // namespace sarek::ir
