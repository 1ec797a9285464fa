#include "ir/analysis/invariants.h"

#include "ir/analysis/liveness.h"
#include "ir/fold.h"

namespace sarek::ir {

Invariants::Invariants(const Kernel& kernel) : definition(kernel.variables.size()) {
  std::vector<int> writes(kernel.variables.size());
  for_each_write(kernel.body, [&](VarId id) { ++writes[id]; });
  const Liveness liveness = Liveness::of_effects(kernel.body);
  const VariableSet& read_before_written = liveness.live_into(kernel.body);

  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const auto* assign = stmt.as<Assign>();
    if (assign == nullptr || writes[assign->target] != 1) return;
    bool invariant = !read_before_written.contains(assign->target);
    for_each_read(assign->value, [&](VarId id) {
      invariant = invariant && (kernel.is_parameter(id) || definition[id]);
    });
    if (!invariant) return;
    definition[assign->target] = assign->value;
    order.push_back(assign->target);
  });
}

}  // namespace sarek::ir
