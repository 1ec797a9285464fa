#include "ir/provenance.h"

#include <algorithm>

#include "ir/fold.h"

namespace sarek::ir {
namespace {

// Returns whether `into` grew.
bool merge(Provenance& into, const Provenance& from) {
  bool grew = from.may_be_null && !into.may_be_null;
  into.may_be_null |= from.may_be_null;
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
  if (root.kind != ExprKind::kSelect) return {.bases = {}, .may_be_null = true};
  Provenance either = of(root.operands[1]);
  merge(either, of(root.operands[2]));
  return either;
}

}  // namespace sarek::ir
