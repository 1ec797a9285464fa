#include "ir/analysis/convergence.h"

#include "ir/analysis/uniformity.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

bool is_for_all_lanes(const Stmt& stmt) {
  const auto* warp = stmt.as<Warp>();
  return warp != nullptr && !warp->operands.empty() && warp->operands[0]->is_constant() &&
         warp->operands[0]->bits() == kU32.max();
}

std::optional<Location> find_twin(const If& branch) {
  std::optional<Location> found;
  for_each<Stmt>(branch.then_body, [&](const Stmt& own) {
    const auto is_twin = [&](const Stmt& other) {
      return is_for_all_lanes(other) && other.as<Warp>()->op == own.as<Warp>()->op;
    };
    if (!found && is_for_all_lanes(own) && any_of<Stmt>(branch.else_body, is_twin))
      found = own.location;
  });
  return found;
}

}  // namespace

Convergence::Convergence(const Kernel& kernel, const Extents& threads) {
  const Uniformity lanes(kernel, kernel.body, WarpLattice(kernel, threads), Among::kReaders);
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    if (!partial && meets_warp(stmt) && lanes.is_partial(stmt)) partial = stmt.location;
    if (!split && stmt.is<If>() && lanes.diverges(stmt)) split = find_twin(*stmt.as<If>());
  });
}

}  // namespace sarek::ir
