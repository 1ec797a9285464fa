// The pointers in a private array become variables apart from its numbers, and may do so even where
// an index is not a constant.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/analysis/displacement.h"
#include "ir/fold.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/settle_memory.h"
#include "ir/passes/scalar_replacement.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

// An index that is not a constant picks among at most so many pointers.
constexpr size_t kMaxPointerCells = 256;

using PointerCells = std::map<int64_t, Expr>;  // By offset.

struct ArrayPlan {
  bool keeps_pointers = false;
  PointerCells pointers = {};
  std::set<std::pair<Displacement, int>> number_accesses = {};  // With their sizes.
  std::set<Displacement> pointer_accesses = {};
};

// Whether a pointer's bytes may be accessed as a number, as by a union or a loop over bytes.
bool is_punned(const ArrayPlan& plan, const Array& array) {
  const bool indices_are_typed = array.element.is_pointer();
  return std::ranges::any_of(plan.pointer_accesses, [&](const Displacement& pointer) {
    return std::ranges::any_of(plan.number_accesses, [&](const auto& access) {
      const auto& [number, size] = access;
      return (!indices_are_typed || (number.step == 0 && pointer.step == 0)) &&
             number.may_overlap(size, pointer, kPointer.size());
    });
  });
}

std::vector<ArrayPlan> plan_arrays(const Kernel& kernel, bool at_any_index) {
  std::vector<ArrayPlan> plans(kernel.arrays.size());
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const std::optional<ArrayId> id = array_behind(stmt);
    if (!id) return;
    ArrayPlan& plan = plans[*id];
    const Displacement reach(*parts_of(stmt).address);
    const Type type = accessed_type(stmt);
    const auto last = static_cast<int64_t>(kernel.arrays[*id].bytes()) - type.size();
    const bool is_aligned =
        (reach.first % type.size() == 0 && reach.step % type.size() == 0) ||
        (!is_misaligned(stmt) && (attributes_of(stmt)->alignment & kPresumed) == 0);
    if (type.is_pointer()) plan.pointer_accesses.insert(reach);
    if (!type.is_pointer()) {
      plan.number_accesses.emplace(reach, type.size());
    } else if (is_at_fixed_place(stmt, kernel.arrays[*id])) {
      plan.pointers.emplace(reach.first, nullptr);
    } else if (!at_any_index || reach.step == 0 || !is_aligned ||
               std::cmp_greater(last / reach.step, kMaxPointerCells)) {
      plan.keeps_pointers = true;
    } else if (stmt.is<Store>()) {
      for (int64_t at = 0; at <= last; at += kPointer.size()) {
        if (reach.contains(at)) plan.pointers.emplace(at, nullptr);
      }
    }
  });
  const std::vector<bool> escapes = find_escaping_arrays(kernel);
  for (size_t id = 0; id < plans.size(); ++id)
    plans[id].keeps_pointers |= escapes[id] || is_punned(plans[id], kernel.arrays[id]);
  return plans;
}

void append_pointer_access(const Stmt& stmt, const PointerCells& cells, Kernel& kernel, Body& out) {
  const Expr& address = *parts_of(stmt).address;
  const Displacement reach(address);
  const auto hold = [&](const Expr& value) {
    const VarId id = kernel.add_variable("", value->type);
    out.push_back({Assign{id, value}, stmt.location});
    return kernel.read(id);
  };
  const Expr distance = hold(distance_from_root(address, 1));
  const Expr given = stmt.is<Store>() ? hold(stmt.as<Store>()->value) : nullptr;
  Expr found;
  for (const auto& [at, cell] : cells) {
    if (!reach.contains(at)) continue;
    const Expr is_meant =
        reach.step == 0 ? boolean(true) : binary(Op::kEq, distance, constant(kI64, at));
    if (given) {
      out.push_back(
          {Assign{cell->variable(), reach.step == 0 ? given : select(is_meant, given, cell)},
           stmt.location});
    } else {
      found = found ? hold(select(is_meant, cell, found)) : cell;
    }
  }
  if (!given)
    out.push_back(
        {Assign{stmt.as<Load>()->target, found ? found : constant(kPointer, 0)}, stmt.location});
}

}  // namespace

bool promote_arrays(Kernel& kernel, bool at_any_index) {
  std::vector<ArrayPlan> plans = plan_arrays(kernel, at_any_index);
  std::vector<bool> kept;
  for (size_t id = 0; id < plans.size(); ++id) {
    kept.push_back(plans[id].keeps_pointers);
    if (kept.back()) continue;
    for (auto& [at, cell] : plans[id].pointers)
      cell = kernel.read(kernel.add_variable(kernel.arrays[id].name, kPointer));
  }
  bool changed = replace_arrays_by_scalars(kernel, kept);
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const std::optional<ArrayId> id = array_behind(stmt);
    if (!id || kept[*id] || !accessed_type(stmt).is_pointer())
      return out.push_back(std::move(stmt));
    changed = true;
    append_pointer_access(stmt, plans[*id].pointers, kernel, out);
  });
  return changed;
}

}  // namespace sarek::ir::frontend
