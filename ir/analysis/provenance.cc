#include "ir/analysis/provenance.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"

namespace sarek::ir {
namespace {

// Returns whether `into` grew.
bool merge(Provenance& into, const Provenance& from) {
  bool grew =
      (from.may_be_null && !into.may_be_null) || (from.may_be_unknown && !into.may_be_unknown);
  into.may_be_null |= from.may_be_null;
  into.may_be_unknown |= from.may_be_unknown;
  for (const Base base : from.bases) {
    if (std::ranges::find(into.bases, base) != into.bases.end()) continue;
    into.bases.push_back(base);
    grew = true;
  }
  return grew;
}

}  // namespace

ProvenanceAnalysis::ProvenanceAnalysis(const Kernel& kernel) : variables_(kernel.variables.size()) {
  for (VarId id = 0; id < kernel.parameters.size(); ++id) variables_[id].bases = {{false, id}};
  for (bool grew = true; grew;) {
    grew = fold(kernel.body, false, [&](bool& changed, const Stmt& stmt) {
      // Only the front end has these, before its pointers are settled.
      if (const auto* load = stmt.as<Load>(); load != nullptr && load->type.is_pointer())
        changed |= merge(variables_[load->target], {.bases = {}, .may_be_unknown = true});
      const auto* assign = stmt.as<Assign>();
      if (assign == nullptr || !assign->value->type.is_pointer()) return;
      changed |= merge(variables_[assign->target], of(assign->value));
    });
  }
}

Provenance ProvenanceAnalysis::of(const Expr& pointer) const {
  const ExprNode& root = *root_of(pointer);
  if (root.kind == ExprKind::kVariable) return variables_[root.variable()];
  if (root.kind == ExprKind::kArray) return {.bases = {{true, root.array()}}};
  if (root.kind == ExprKind::kBitcast) return {.bases = {}, .may_be_unknown = true};
  if (root.kind != ExprKind::kSelect) return {.bases = {}, .may_be_null = true};
  Provenance either = of(root.operands[1]);
  merge(either, of(root.operands[2]));
  return either;
}

std::vector<bool> find_escaping_parameters(const Kernel& kernel) {
  std::vector<bool> escapes(kernel.parameters.size());
  const auto reveals = [](const ExprNode& node) {
    return node.kind == ExprKind::kBitcast && node.operands[0]->type.is_pointer();
  };
  if (!any_of<ExprNode>(kernel.body, reveals)) return escapes;
  const ProvenanceAnalysis provenance(kernel);
  std::vector<Provenance> carried(kernel.variables.size());
  const auto carried_by = [&](const auto& self, const Expr& value) -> Provenance {
    if (value->type.is_bool() || value->type.is_pointer()) return {};
    if (reveals(*value)) return provenance.of(value->operands[0]);
    Provenance all = value->kind == ExprKind::kVariable ? carried[value->variable()] : Provenance();
    for (const Expr& operand : value->operands) merge(all, self(self, operand));
    return all;
  };
  Provenance stored;
  // A pointer of unknown origin may have been made of any of them.
  const bool makes_pointers = any_of<ExprNode>(kernel.body, [](const ExprNode& node) {
    return node.kind == ExprKind::kBitcast && node.type.is_pointer();
  });
  for_each<ExprNode>(kernel.body, [&](const ExprNode& node) {
    if (makes_pointers && reveals(node)) merge(stored, provenance.of(node.operands[0]));
  });
  for (bool grew = true; std::exchange(grew, false);) {
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      const Parts<const Stmt> parts = parts_of(stmt);
      if (parts.address == nullptr && parts.target == nullptr) return;
      for (const Expr* value : parts.values) {
        if (value != nullptr)
          grew |= merge(parts.address != nullptr ? stored : carried[*parts.target],
                        carried_by(carried_by, *value));
      }
    });
  }
  for (const Base base : stored.bases) {
    if (!base.is_array) escapes[base.id] = true;
  }
  return escapes;
}

}  // namespace sarek::ir
