#include "ir/frontend/settle_memory.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/fold.h"
#include "ir/frontend/builder.h"
#include "ir/frontend/unsupported.h"
#include "ir/invariants.h"
#include "ir/passes/passes.h"
#include "ir/provenance.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

bool moves_pointer(const Stmt& stmt) {
  return (stmt.is<Load>() || stmt.is<Store>()) && accessed_type(stmt).is_pointer();
}
bool makes_pointer(const ExprNode& node) {
  return node.kind == ExprKind::kBitcast && node.type.is_pointer();
}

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

// The bases whose addresses an integer may hold. All of an array counts as one variable.
class AddressFlow {
 public:
  struct Origins {
    std::set<Base> bases;
    bool is_foreign =
        false;  // It comes from a buffer or an argument, and is wide enough for an address.

    bool add(const Origins& more) {
      const size_t before = bases.size() + (is_foreign ? 1 : 0);
      bases.insert(more.bases.begin(), more.bases.end());
      is_foreign |= more.is_foreign;
      return bases.size() + (is_foreign ? 1 : 0) != before;
    }
  };

  explicit AddressFlow(const Kernel& kernel)
      : provenance_(kernel),
        invariants_(kernel),
        variables_(kernel.variables.size()),
        arrays_(kernel.arrays.size()) {
    for (VarId id = 0; id < kernel.parameters.size(); ++id)
      variables_[id].is_foreign = kernel.variables[id].type.size() == 8;
    for (bool grew = true; grew;)
      grew = fold(kernel.body, false,
                  [&](bool& changed, const Stmt& stmt) { changed |= visit(stmt); });
  }

  Origins of(const Expr& value) const {
    if (value->type.is_bool() || value->type.is_pointer()) return {};
    if (value->kind == ExprKind::kVariable) return variables_[value->variable()];
    const Operands& operands = value->operands;
    if (value->kind == ExprKind::kBitcast && operands[0]->type.is_pointer()) {
      const Provenance origin = provenance_.of(operands[0]);
      return {{origin.bases.begin(), origin.bases.end()}, origin.may_be_unknown};
    }
    // An address plus a distance is that address's, wherever the distance comes from.
    const bool adds = value->is(Op::kAdd) || value->is(Op::kSub) || value->is(Op::kAnd);
    Origins all;
    bool has_own = false;
    for (const Expr& operand : operands) {
      const Origins part = of(operand);
      has_own |= !part.bases.empty() && !part.is_foreign && is_address(operand);
      all.add(part);
    }
    if (adds && has_own) all.is_foreign = false;
    return all;
  }

 private:
  // Whether it is a pointer's number, moved or rounded, and not such a part of one as its low bits.
  bool is_address(const Expr& value) const {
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

  bool visit(const Stmt& stmt) {
    const Parts<const Stmt> parts = parts_of(stmt);
    Origins given;
    for (const Expr* value : parts.values) {
      if (value != nullptr) given.add(of(*value));
    }
    bool grew = false;
    if (parts.address != nullptr) {
      const Provenance origin = provenance_.of(*parts.address);
      Origins found{{}, origin.may_be_unknown};
      for (const Base base : origin.bases) {
        if (base.is_array) grew |= arrays_[base.id].add(given);
        found.add(base.is_array ? arrays_[base.id] : Origins{{}, true});
      }
      given = std::move(found);
    }
    return (parts.target != nullptr && variables_[*parts.target].add(given)) || grew;
  }

  const ProvenanceAnalysis provenance_;
  const Invariants invariants_;
  std::vector<Origins> variables_;
  std::vector<Origins> arrays_;
};

Kernel with_pointers_as_numbers(Kernel kernel) {
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (!moves_pointer(stmt)) return out.push_back(std::move(stmt));
    if (auto* store = stmt.as<Store>()) {
      store->value = bitcast(kU64, store->value);
      return out.push_back(std::move(stmt));
    }
    const Load load = *stmt.as<Load>();
    const VarId number = kernel.add_variable("address", kU64);
    out.push_back({Load{number, kU64, load.address, load.attributes}, stmt.location});
    out.push_back({Assign{load.target, pointer_at(kernel.read(number))}, stmt.location});
  });
  return kernel;
}

// Returns whether any pointer has regained its base.
bool recover_bases(Kernel& kernel) {
  const AddressFlow flow(kernel);
  bool changed = false;
  rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (expr->kind != ExprKind::kConvert || !makes_pointer(*expr->operands[0])) return expr;
    const Expr& number = expr->operands[0]->operands[0];
    const auto [bases, is_foreign] = flow.of(number);
    if (bases.size() != 1 || is_foreign) return expr;
    const Base base = *bases.begin();
    const Expr start =
        base.is_array ? array_address(kernel.arrays[base.id].space, base.id) : kernel.read(base.id);
    changed = true;
    return offset(convert(kPointer, start),
                  convert(kI64, binary(Op::kSub, number, bitcast(kU64, start))), 1);
  });
  return changed;
}

// Only buffers have addresses that mean the same on every device.
void refuse_lost_arrays(const Kernel& kernel) {
  const AddressFlow flow(kernel);
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    for_each_operand(stmt, [&](const Expr& operand) {
      for_each<ExprNode>(operand, [&](const ExprNode& node) {
        if (makes_pointer(node) &&
            std::ranges::any_of(flow.of(node.operands[0]).bases, &Base::is_array))
          throw Unsupported(
              kernel, stmt.location,
              "a pointer in memory or in an integer that may point into one of several arrays");
      });
    });
  });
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
  kernel = with_pointers_as_numbers(std::move(kernel));
  if (!any_of<ExprNode>(kernel.body, makes_pointer)) return kernel;
  kernel = remove_dead_code(std::move(kernel));
  while (recover_bases(kernel)) {
  }
  refuse_lost_arrays(kernel);
  return kernel;
}

}  // namespace sarek::ir::frontend
