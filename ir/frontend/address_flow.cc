#include "ir/frontend/address_flow.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/displacement.h"
#include "ir/fold.h"

namespace sarek::ir::frontend {

bool AddressFlow::Origins::add(const Origins& more) {
  const size_t before = bases.size() + (is_foreign ? 1 : 0);
  bases.insert(more.bases.begin(), more.bases.end());
  is_foreign |= more.is_foreign;
  return bases.size() + (is_foreign ? 1 : 0) != before;
}

AddressFlow::AddressFlow(const Kernel& kernel, const Slots& slots)
    : kernel_(kernel),
      slots_(slots),
      invariants_(kernel),
      variables_(kernel.variables.size()),
      arrays_(kernel.arrays.size()) {
  for (VarId id = 0; id < kernel.parameters.size(); ++id) {
    const Type type = kernel.variables[id].type;
    variables_[id] = type.is_pointer() ? Origins{{{false, id}}} : Origins{{}, type.size() == 8};
  }
  for (bool grew = true; grew;)
    grew =
        fold(kernel.body, false, [&](bool& changed, const Stmt& stmt) { changed |= visit(stmt); });
}

AddressFlow::Origins AddressFlow::of(const Expr& value) const {
  if (value->type.is_bool()) return {};
  if (value->kind == ExprKind::kVariable) return variables_[value->variable()];
  if (value->kind == ExprKind::kArray) return {{{true, value->array()}}};
  if (value->kind == ExprKind::kOffset) return of(value->operands[0]);
  // An address plus a distance is that address's, wherever the distance comes from.
  const bool adds = value->is(Op::kAdd) || value->is(Op::kSub) || value->is(Op::kAnd);
  Origins all;
  bool has_own = false;
  for (const Expr& operand : value->operands) {
    const Origins part = of(operand);
    has_own |= adds && !part.bases.empty() && !part.is_foreign && is_address(operand);
    all.add(part);
  }
  if (has_own) all.is_foreign = false;
  return all;
}

std::vector<Slot> AddressFlow::slots_at(const Expr& address, VarId constant) const {
  std::vector<Slot> slots = *slots_[constant];
  if (equal(root_of(address), kernel_.read(constant))) {
    const Displacement reach(address);
    std::erase_if(slots, [&](const Slot& slot) { return !reach.contains(slot.offset); });
  }
  return slots;
}

// Whether it is a pointer's number, moved or rounded, and not such a part of one as its low bits.
bool AddressFlow::is_address(const Expr& value) const {
  if (value->kind == ExprKind::kVariable) {
    const Expr& definition = invariants_.definition[value->variable()];
    return definition && is_address(definition);
  }
  const Operands& operands = value->operands;
  if (value->type.size() != 8 || operands.empty()) return false;
  if (value->is(Op::kSub)) return is_address(operands[0]) && !is_address(operands[1]);
  if (value->is(Op::kAdd)) return is_address(operands[0]) != is_address(operands[1]);
  return (value->kind == ExprKind::kBitcast || value->kind == ExprKind::kConvert) &&
         (operands[0]->type.is_pointer() || is_address(operands[0]));
}

// All dynamic arrays start at one address.
AddressFlow::Origins& AddressFlow::contents_of(ArrayId id) {
  return kernel_.arrays[id].is_dynamic() ? dynamic_arrays_ : arrays_[id];
}

bool AddressFlow::store(const Origins& place, Origins given) {
  bool grew = false;
  bool reaches_buffer = place.is_foreign;
  for (const Base base : place.bases) {
    reaches_buffer |= !base.is_array;
    if (base.is_array) grew |= contents_of(base.id).add(given);
  }
  std::erase_if(given.bases, [](Base base) { return !base.is_array; });
  return (reaches_buffer && buffers_.add(given)) || grew;
}

AddressFlow::Origins AddressFlow::load(const Origins& place, const Stmt& stmt) {
  Origins found;
  if (place.is_foreign) found.add(buffers_);
  for (const Base base : place.bases) {
    if (base.is_array) {
      found.add(contents_of(base.id));
    } else if (!slots_[base.id]) {
      found.add(buffers_);
    } else if (accessed_type(stmt).is_pointer()) {
      for (const Slot& slot : slots_at(*parts_of(stmt).address, base.id))
        found.bases.insert({false, slot.target});
    } else {
      found.is_foreign |= !slots_[base.id]->empty();
    }
  }
  return found;
}

bool AddressFlow::visit(const Stmt& stmt) {
  const Parts<const Stmt> parts = parts_of(stmt);
  if (parts.target == nullptr && !stmt.is<Store>()) return false;
  Origins given;
  for (const Expr* value : parts.values) {
    if (value != nullptr) given.add(of(*value));
  }
  bool grew = false;
  if (parts.address != nullptr) {
    const Origins place = of(*parts.address);
    grew = store(place, std::move(given));
    given = load(place, stmt);
  }
  return (parts.target != nullptr && variables_[*parts.target].add(given)) || grew;
}

}  // namespace sarek::ir::frontend
