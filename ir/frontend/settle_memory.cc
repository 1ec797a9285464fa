#include "ir/frontend/settle_memory.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/frontend/draft.h"
#include "ir/frontend/settle_markers.h"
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

void settle_pairs(Kernel& kernel) {
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    auto* load = stmt.as<Load>();
    if (attributes_of(stmt) == nullptr || (attributes_of(stmt)->alignment & kPair) == 0)
      return out.push_back(std::move(stmt));
    MemoryAttributes& first = load != nullptr ? load->attributes : stmt.as<Store>()->attributes;
    first.alignment &= ~kPair;
    const Expr& address = *parts_of(stmt).address;
    if (root_of(address)->kind == ExprKind::kArray) return out.push_back(std::move(stmt));
    MemoryAttributes second = first;
    second.alignment = std::min(first.alignment & ~kPresumed, 2U) | (first.alignment & kPresumed);
    const Expr next = offset(address, constant(kI32, 1), 2);
    const auto emit = [&](auto node) { out.push_back({std::move(node), stmt.location}); };
    if (load == nullptr) {
      const Expr pair = kernel.read(kernel.add_variable("pair", kU32));
      emit(Assign{pair->variable(), stmt.as<Store>()->value});
      emit(Store{address, convert(kU16, pair), first});
      return emit(Store{next, convert(kU16, binary(Op::kShr, pair, word(16))), second});
    }
    const Expr low = kernel.read(kernel.add_variable("low", kU16));
    const Expr high = kernel.read(kernel.add_variable("high", kU16));
    emit(Load{low->variable(), kU16, address, first});
    emit(Load{high->variable(), kU16, next, second});
    emit(Assign{load->target, binary(Op::kOr, convert(kU32, low),
                                     binary(Op::kShl, convert(kU32, high), word(16)))});
  });
}

// The next member of a fusion may have the same shared memory.
void await_copies_at_end(Kernel& kernel) {
  const auto is_copy = [](const Stmt& stmt) {
    return stmt.is<Store>() && stmt.as<Store>()->attributes.hint == CacheHint::kAsync;
  };
  if (!any_of<Stmt>(kernel.body, is_copy)) return;
  const Body wait = {{Fence{Scope::kThread, false, Fence::Copies::kCommit}},
                     {Fence{Scope::kThread, false, Fence::Copies::kWait}}};
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (stmt.is<Return>()) append(out, wait);
    out.push_back(std::move(stmt));
  });
  append(kernel.body, wait);
}

// Each of those that printf has taken as a text is left without a use.
void drop_unused_strings(Kernel& kernel) {
  const auto is_string = [](const Parameter& parameter) {
    const auto* variable = parameter.as<ModuleVariable>();
    return variable != nullptr && variable->name.starts_with("string ");
  };
  if (std::ranges::none_of(kernel.parameters, is_string)) return;
  kernel = remove_dead_code(std::move(kernel));
  remove_unused_parameters(kernel, is_string);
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
  settle_pairs(kernel);
  settle_alignments(kernel);
  for (Parameter& parameter : kernel.parameters) {
    if (parameter.as<ModuleVariable>() != nullptr) parameter.is_restrict = false;
  }
  drop_unused_strings(kernel);
  await_copies_at_end(kernel);
  return settle_markers(std::move(kernel));
}

}  // namespace sarek::ir::frontend
