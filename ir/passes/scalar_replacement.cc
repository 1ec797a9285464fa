#include "ir/passes/scalar_replacement.h"

#include <map>
#include <utility>

#include "ir/analysis/displacement.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

struct Cell {
  Type type;
  Expr variable = nullptr;
};
using Cells = std::map<int64_t, Cell>;  // By offset.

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

void append_number_access(const Stmt& stmt, const Cells& cells, Body& out) {
  const int64_t at = Displacement(*parts_of(stmt).address).first;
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

}  // namespace

std::optional<ArrayId> array_behind(const Stmt& stmt) {
  if (!stmt.is<Load>() && !stmt.is<Store>()) return std::nullopt;
  const Expr& root = root_of(*parts_of(stmt).address);
  return root->kind == ExprKind::kArray && root->type.space == AddressSpace::kPrivate
             ? std::optional(root->array())
             : std::nullopt;
}

// The interpreter reports an access outside the array, so that one stays.
bool is_at_fixed_place(const Stmt& access, const Array& array) {
  const Displacement place(*parts_of(access).address);
  const int size = accessed_type(access).size();
  return place.step == 0 && place.first >= 0 && place.first % size == 0 &&
         place.first <= static_cast<int64_t>(array.bytes()) - size;
}

std::vector<bool> find_escaping_arrays(const Kernel& kernel) {
  std::vector<int> other_uses(kernel.arrays.size());
  for_each<ExprNode>(kernel.body, [&](const ExprNode& node) {
    if (node.kind == ExprKind::kArray) ++other_uses[node.array()];
  });
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    if (const std::optional<ArrayId> id = array_behind(stmt)) --other_uses[*id];
  });
  return {other_uses.begin(), other_uses.end()};
}

bool replace_arrays_by_scalars(Kernel& kernel, std::vector<bool> kept) {
  const auto array_of = [&](const Stmt& stmt) {
    const std::optional<ArrayId> id = array_behind(stmt);
    return id && !kept[*id] && !accessed_type(stmt).is_pointer() ? id : std::nullopt;
  };
  std::vector<Cells> cells(kernel.arrays.size());
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const std::optional<ArrayId> id = array_of(stmt);
    if (!id) return;
    kept[*id] = !is_at_fixed_place(stmt, kernel.arrays[*id]);
    if (kept[*id]) return cells[*id].clear();
    add_number(cells[*id], Displacement(*parts_of(stmt).address).first, accessed_type(stmt));
  });
  bool changed = false;
  for (size_t id = 0; id < cells.size(); ++id) {
    for (auto& [at, cell] : cells[id])
      cell.variable = kernel.read(kernel.add_variable(kernel.arrays[id].name, cell.type));
    changed |= !cells[id].empty();
  }
  if (!changed) return false;
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    const std::optional<ArrayId> id = array_of(stmt);
    id ? append_number_access(stmt, cells[*id], out) : out.push_back(std::move(stmt));
  });
  return true;
}

}  // namespace sarek::ir
