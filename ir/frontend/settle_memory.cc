#include "ir/frontend/settle_memory.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

// Replaces the variables that hold a fixed place in a private array by that place.
Kernel name_private_places(Kernel kernel) {
  kernel.body = structure_exits(std::move(kernel.body));
  kernel = simplify(remove_dead_code(std::move(kernel)), Folding::kIntegersOnly);
  const Invariants invariants(kernel);
  std::vector<Expr> places(kernel.variables.size());
  const auto rule = [&](const Expr& expr) {
    return expr->kind == ExprKind::kVariable && places[expr->variable()] ? places[expr->variable()]
                                                                         : expr;
  };
  constexpr int kMaxPlaceDepth = 32;
  for (const VarId id : invariants.order) {
    if (!kernel.variables[id].type.is_pointer()) continue;
    const Expr place = rewrite(invariants.definition[id], rule);
    const Expr& root = root_of(place);
    if (root->kind == ExprKind::kArray && root->type.space == AddressSpace::kPrivate &&
        place->depth < kMaxPlaceDepth)
      places[id] = place;
  }
  rewrite_expressions(kernel.body, rule);
  return remove_dead_code(std::move(kernel));
}

}  // namespace

Kernel settle_memory(Kernel kernel) {
  const auto is_private = [](const Array& array) { return array.space == AddressSpace::kPrivate; };
  while (std::ranges::any_of(kernel.arrays, is_private)) {
    kernel = name_private_places(std::move(kernel));
    if (promote_arrays(kernel, false)) continue;
    if (!any_of<Stmt>(kernel.body, moves_pointer)) break;
    kernel = remove_dead_code(resolve_pointers(std::move(kernel)));
    if (!promote_arrays(kernel, true)) break;
  }
  for (Array& array : kernel.arrays) {
    if (!array.element.is_pointer()) continue;
    array.count = array.bytes() / kU32.size();
    array.element = kU32;
  }
  kernel = settle_pointers(std::move(kernel));
  settle_alignments(kernel);
  for (Parameter& parameter : kernel.parameters) {
    if (parameter.as<ModuleVariable>() != nullptr) parameter.is_restrict = false;
  }
  return kernel;
}

}  // namespace sarek::ir::frontend
