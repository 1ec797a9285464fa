// A private array that is only accessed through its name, at constant offsets, is some variables:
// one cell for each widest access. Its pointers get cells apart from its numbers.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ir/fold.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/reach.h"
#include "ir/frontend/settle_memory.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

// An index that is not a constant picks among at most so many pointers.
constexpr size_t kMaxPointerCells = 256;

struct Cell {
  Type type;
  Expr variable = nullptr;
};
using Cells = std::map<int64_t, Cell>;  // By offset.

struct ArrayPlan {
  int other_uses = 0;
  bool keeps_numbers = false;
  bool keeps_pointers = false;
  Cells numbers = {};
  Cells pointers = {};
  std::set<std::pair<Reach, int>> number_accesses = {};  // With their sizes.
  std::set<Reach> pointer_accesses = {};
};

Type bits_like(Type type) { return integer_type(type.size(), false); }

// Accesses are aligned, so two either nest or lie apart.
void add_number(Cells& cells, int64_t at, Type type) {
  auto next = cells.upper_bound(at);
  if (next != cells.begin()) {
    auto& [start, cell] = *std::prev(next);
    if (start + cell.type.size() >= at + type.size()) {
      if (cell.type != type) cell.type = bits_like(cell.type);
      return;
    }
  }
  const auto end = cells.lower_bound(at + type.size());
  const bool swallows = cells.lower_bound(at) != end;
  cells.erase(cells.lower_bound(at), end);
  cells.emplace(at, Cell{swallows ? bits_like(type) : type});
}

std::optional<ArrayId> array_behind(const Stmt& stmt) {
  if (!stmt.is<Load>() && !stmt.is<Store>()) return std::nullopt;
  const Expr& root = root_of(*parts_of(stmt).address);
  return root->kind == ExprKind::kArray && root->type.space == AddressSpace::kPrivate
             ? std::optional(root->array())
             : std::nullopt;
}

// Whether a pointer's bytes may be accessed as a number, as by a union or a loop over bytes.
bool is_punned(const ArrayPlan& plan, const Array& array) {
  const bool indices_are_typed = array.element.is_pointer();
  return std::ranges::any_of(plan.pointer_accesses, [&](const Reach& pointer) {
    return std::ranges::any_of(plan.number_accesses, [&](const auto& access) {
      const auto& [number, size] = access;
      return (!indices_are_typed || (number.step == 0 && pointer.step == 0)) &&
             number.may_overlap(size, pointer, kPointer.size());
    });
  });
}

std::vector<ArrayPlan> plan_arrays(const Kernel& kernel, bool at_any_index) {
  std::vector<ArrayPlan> plans(kernel.arrays.size());
  for_each<ExprNode>(kernel.body, [&](const ExprNode& node) {
    if (node.kind == ExprKind::kArray) ++plans[node.array()].other_uses;
  });
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const std::optional<ArrayId> id = array_behind(stmt);
    if (!id) return;
    ArrayPlan& plan = plans[*id];
    --plan.other_uses;
    const Reach reach(*parts_of(stmt).address);
    const Type type = accessed_type(stmt);
    const auto last = static_cast<int64_t>(kernel.arrays[*id].bytes()) - type.size();
    // The interpreter reports an access outside the array, so that one stays.
    const bool is_fixed = reach.step == 0 && reach.first >= 0 && reach.first <= last &&
                          reach.first % type.size() == 0;
    const bool is_aligned =
        (reach.first % type.size() == 0 && reach.step % type.size() == 0) ||
        (!is_misaligned(stmt) && (attributes_of(stmt)->alignment & kPresumed) == 0);
    if (type.is_pointer()) plan.pointer_accesses.insert(reach);
    if (!type.is_pointer()) {
      plan.number_accesses.emplace(reach, type.size());
      if (is_fixed) add_number(plan.numbers, reach.first, type);
      plan.keeps_numbers |= !is_fixed;
    } else if (is_fixed) {
      plan.pointers.emplace(reach.first, Cell{kPointer});
    } else if (!at_any_index || reach.step == 0 || !is_aligned ||
               std::cmp_greater(last / reach.step, kMaxPointerCells)) {
      plan.keeps_pointers = true;
    } else if (stmt.is<Store>()) {
      for (int64_t at = 0; at <= last; at += kPointer.size()) {
        if (reach.contains(at)) plan.pointers.emplace(at, Cell{kPointer});
      }
    }
  });
  for (size_t id = 0; id < plans.size(); ++id) {
    ArrayPlan& plan = plans[id];
    plan.keeps_pointers |= plan.other_uses != 0 || is_punned(plan, kernel.arrays[id]);
    plan.keeps_numbers |= plan.keeps_pointers;
  }
  return plans;
}

void append_number_access(const Stmt& stmt, const Cells& cells, Body& out) {
  const int64_t at = Reach(*parts_of(stmt).address).first;
  const auto& [start, cell] = *std::prev(cells.upper_bound(at));
  const Type type = accessed_type(stmt);
  const bool is_whole = type.size() == cell.type.size();
  const Expr shift = constant(cell.type, 8 * (at - start));
  if (const auto* load = stmt.as<Load>()) {
    const Expr bits =
        is_whole ? cell.variable : convert(bits_like(type), binary(Op::kShr, cell.variable, shift));
    return out.push_back({Assign{load->target, bitcast(type, bits)}, stmt.location});
  }
  Expr value = bitcast(is_whole ? cell.type : bits_like(type), stmt.as<Store>()->value);
  if (!is_whole) {
    const Expr others =
        constant(cell.type, ~(static_cast<Bits>(value->type.max()) << shift->bits()));
    value = binary(Op::kOr, binary(Op::kAnd, cell.variable, others),
                   binary(Op::kShl, convert(cell.type, value), shift));
  }
  out.push_back({Assign{cell.variable->variable(), value}, stmt.location});
}

void append_pointer_access(const Stmt& stmt, const Cells& cells, Kernel& kernel, Body& out) {
  const Expr& address = *parts_of(stmt).address;
  const Reach reach(address);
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
      out.push_back({Assign{cell.variable->variable(),
                            reach.step == 0 ? given : select(is_meant, given, cell.variable)},
                     stmt.location});
    } else {
      found = found ? hold(select(is_meant, cell.variable, found)) : cell.variable;
    }
  }
  if (!given)
    out.push_back(
        {Assign{stmt.as<Load>()->target, found ? found : constant(kPointer, 0)}, stmt.location});
}

}  // namespace

bool promote_arrays(Kernel& kernel, bool at_any_index) {
  std::vector<ArrayPlan> plans = plan_arrays(kernel, at_any_index);
  for (size_t id = 0; id < plans.size(); ++id) {
    ArrayPlan& plan = plans[id];
    if (plan.keeps_numbers) plan.numbers.clear();
    if (plan.keeps_pointers) plan.pointers.clear();
    for (Cells* cells : {&plan.numbers, &plan.pointers}) {
      for (auto& [at, cell] : *cells)
        cell.variable = kernel.read(kernel.add_variable(kernel.arrays[id].name, cell.type));
    }
  }
  bool changed = false;
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const std::optional<ArrayId> id = array_behind(stmt);
    const bool is_pointer = id && accessed_type(stmt).is_pointer();
    if (!id || (is_pointer ? plans[*id].keeps_pointers : plans[*id].keeps_numbers))
      return out.push_back(std::move(stmt));
    changed = true;
    if (is_pointer) return append_pointer_access(stmt, plans[*id].pointers, kernel, out);
    append_number_access(stmt, plans[*id].numbers, out);
  });
  return changed;
}

}  // namespace sarek::ir::frontend
