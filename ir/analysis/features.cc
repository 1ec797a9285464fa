#include "ir/analysis/features.h"

#include "ir/analysis/polling.h"
#include "ir/analysis/provenance.h"
#include "ir/analysis/requirements.h"
#include "ir/fold.h"

namespace sarek::ir {

Features::Features(const Kernel& kernel) {
  const ProvenanceAnalysis provenance(kernel);
  const Liveness liveness = Liveness::of_effects(kernel.body);
  const Invariants invariants(kernel);
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const auto note = [&](std::optional<Location>& feature, bool present) {
      if (present && !feature) feature = stmt.location;
    };
    note(barrier, stmt.is<Barrier>());
    note(grid_barrier, stmt.is<Barrier>() && stmt.as<Barrier>()->spans_grid);
    note(talk_between_groups, grid_barrier.has_value());
    note(warp, uses_warp(stmt));
    note(atomic, stmt.is<Atomic>());
    note(wide_access, wide_alignment(stmt) > 1);
    note(loop, stmt.is<While>());
    for_each_operand(stmt, [&](const Expr& operand) {
      note(loop, uses_intrinsic(operand, name_of(Math::kFmod)));
    });
    note(talk_between_groups, stmt.is<Fence>() && stmt.as<Fence>()->scope > Scope::kGroup);
    // Whoever sees it may count on all that earlier launches have done.
    note(talk_between_groups, stmt.is<Atomic>() && stmt.as<Atomic>()->scope == Scope::kSystem);
    if (const Expr* address = parts_of(stmt).address) {
      const Provenance origin = provenance.of(*address);
      note(unknown_pointer, origin.may_be_unknown);
      for (const Base base : origin.bases) {
        note(shared_memory, base.is_array && kernel.arrays[base.id].space == AddressSpace::kShared);
        note(talk_between_groups, !base.is_array && is_volatile(stmt));
      }
    }
    if (stmt.is<While>()) {
      const Polling polling = classify_loop(stmt, liveness, invariants);
      note(talk_between_groups, polling != Polling::kNone);
      note(waiting_loop, polling == Polling::kWaits);
    }
  });
}

}  // namespace sarek::ir
