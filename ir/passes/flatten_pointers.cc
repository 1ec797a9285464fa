// A pointer variable becomes a tag, which names its base, and a distance in bytes from that base.
#include <utility>

#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

class PointerFlattener {
 public:
  explicit PointerFlattener(Kernel& kernel)
      : kernel_(kernel), provenance_(kernel), parts_(kernel.variables.size()) {
    for (auto id = static_cast<VarId>(kernel.parameters.size()); id < parts_.size(); ++id) {
      const Variable pointer = kernel.variables[id];
      if (!pointer.type.is_pointer()) continue;
      parts_[id] = {kernel.read(kernel.add_variable(pointer.name + "_base", kU32)),
                    kernel.read(kernel.add_variable(pointer.name + "_bytes", kI64))};
    }
  }

  void run() {
    rewrite_expressions(kernel_.body, [&](const Expr& expr) { return without_pointers(expr); });
    rewrite_statements(kernel_.body, [&](Stmt stmt, Body& out) {
      if (const auto* assign = stmt.as<Assign>(); assign && assign->value->type.is_pointer()) {
        append_assignment(*assign, out);
      } else if (parts_of(stmt).address != nullptr) {
        append_access(stmt, out);
      } else {
        out.push_back(std::move(stmt));
      }
    });
  }

 private:
  struct Parts {
    Expr tag;  // 0 where the distance is an address, as for null.
    Expr distance;
  };

  Expr tag_of(Base base) const {
    return constant(kU32, 1 + base.id + (base.is_array ? kernel_.parameters.size() : 0));
  }

  Expr start_of(Base base) const {
    return base.is_array ? array_address(kernel_.arrays[base.id].space, base.id)
                         : kernel_.read(base.id);
  }

  Parts split(const Expr& pointer) const {
    const Expr& root = root_of(pointer);
    const Expr zero = constant(kI64, 0);
    Parts parts{constant(kU32, 0), zero};
    if (root->kind == ExprKind::kSelect) {
      const Parts a = split(root->operands[1]);
      const Parts b = split(root->operands[2]);
      parts = {select(root->operands[0], a.tag, b.tag),
               select(root->operands[0], a.distance, b.distance)};
    } else if (root->kind == ExprKind::kVariable && !kernel_.is_parameter(root->variable())) {
      parts = parts_[root->variable()];
    } else if (root->kind == ExprKind::kBitcast) {
      parts.distance = convert(kI64, root->operands[0]);
    } else if (!root->is_constant()) {
      parts.tag = tag_of(provenance_.of(root).bases.front());
    }
    return {parts.tag, binary(Op::kAdd, parts.distance, distance_from_root(pointer, 1))};
  }

  // Two parameters may point into one buffer, so they need their real addresses. Arrays get made-up
  // ones, far from those and from each other, also in the low 32 bits by which PTX names shared
  // memory.
  Expr number_of(const Expr& pointer) const {
    const auto [tag, distance] = split(pointer);
    Expr start = constant(kU64, 0);
    for (const Base base : provenance_.of(pointer).bases) {
      const uint64_t place =
          base.is_array && !kernel_.arrays[base.id].is_dynamic() ? base.id + 1 : 0;
      start = select(binary(Op::kEq, tag, tag_of(base)),
                     base.is_array
                         ? constant(kU64, uint64_t{1} << 62 | place << 40 | (place % 4096) << 20)
                         : bitcast(kU64, start_of(base)),
                     start);
    }
    return binary(Op::kAdd, start, convert(kU64, distance));
  }

  Expr without_pointers(const Expr& expr) const {
    const Operands& operands = expr->operands;
    if (expr->type.is_pointer() || operands.empty() || !operands[0]->type.is_pointer()) return expr;
    if (expr->kind == ExprKind::kBitcast) return bitcast(expr->type, number_of(operands[0]));
    return binary(expr->op(), number_of(operands[0]), number_of(operands[1]));
  }

  // Either new part may be computed from both old ones.
  void append_assignment(const Assign& assign, Body& out) {
    const Parts value = split(assign.value);
    const VarId held = kernel_.add_variable("base", kU32);
    out.push_back({Assign{held, value.tag}});
    out.push_back({Assign{parts_[assign.target].distance->variable(), value.distance}});
    out.push_back({Assign{parts_[assign.target].tag->variable(), kernel_.read(held)}});
  }

  static Expr rebased(const Expr& address, const Expr& root) {
    if (address->kind == ExprKind::kConvert) return rebased(address->operands[0], root);
    if (address->kind != ExprKind::kOffset) return root;
    return offset(rebased(address->operands[0], root), address->operands[1], address->scale());
  }

  void append_access(const Stmt& stmt, Body& out) const {
    const Expr& address = *parts_of(stmt).address;
    const auto [tag, distance] = split(root_of(address));
    Body chain;
    const Provenance origin = provenance_.of(address);
    if (origin.may_be_unknown) {
      const Expr start = bitcast(pointer_to(AddressSpace::kGlobal), convert(kU64, distance));
      *parts_of(chain.emplace_back(stmt)).address = rebased(address, start);
    }
    for (const Base base : origin.bases) {
      Stmt access = stmt;
      *parts_of(access).address = rebased(address, offset(start_of(base), distance, 1));
      if (!chain.empty())
        access.node = If{binary(Op::kEq, tag, tag_of(base)), {access}, std::move(chain)};
      chain = {std::move(access)};
    }
    append(out, std::move(chain));
  }

  Kernel& kernel_;
  const ProvenanceAnalysis provenance_;
  std::vector<Parts> parts_;  // By variable.
};

}  // namespace

Kernel flatten_pointers(Kernel kernel) {
  PointerFlattener(kernel).run();
  return remove_dead_code(simplify(std::move(kernel), Folding::kIntegersOnly));
}

}  // namespace sarek::ir
