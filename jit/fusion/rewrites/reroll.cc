#include "jit/fusion/rewrites/reroll.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/fold.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;

// An expression as `rest + constant`, in bytes for a pointer. A constant has no rest.
struct Summands {
  explicit Summands(Expr whole) : rest(std::move(whole)) {
    while (rest && peel()) {
    }
  }

  Expr rest;
  ir::Bits constant = 0;

 private:
  bool peel() {
    const bool is_integer = rest->type.is_integer();
    if (is_integer && rest->is_constant()) return take(rest->bits(), nullptr);
    const ir::Operands& operands = rest->operands;
    if (rest->kind == ExprKind::kOffset && operands[1]->is_constant()) {
      const auto index =
          static_cast<ir::Bits>(ir::to_integer(operands[1]->type, operands[1]->bits()));
      return take(index * rest->scale(), operands[0]);
    }
    if (!is_integer || (!rest->is(Op::kAdd) && !rest->is(Op::kSub))) return false;
    if (operands[1]->is_constant())
      return take(rest->is(Op::kAdd) ? operands[1]->bits() : -operands[1]->bits(), operands[0]);
    return rest->is(Op::kAdd) && operands[0]->is_constant() &&
           take(operands[0]->bits(), operands[1]);
  }

  bool take(ir::Bits part, Expr others) {
    constant += part;
    rest = std::move(others);
    return true;
  }
};

// Walks all copies in step, and changes the first into the result.
class Reroller {
 public:
  explicit Reroller(std::span<const ir::Kernel> copies)
      : copies_(copies),
        result_(copies.front()),
        which_(result_.read(result_.add_variable("element", ir::kU32))),
        names_(copies.size()),
        origins_(copies.size()) {}

  std::optional<ir::Kernel> run() && {
    std::vector<const ir::Body*> bodies;
    for (const ir::Kernel& copy : copies_) bodies.push_back(&copy.body);
    return merge(bodies, result_.body) ? std::optional(std::move(result_)) : std::nullopt;
  }

 private:
  // The variables of each copy must stand for the first's, one to one.
  bool correspond(size_t copy, ir::VarId own, ir::VarId first) {
    if (result_.is_parameter(own) || result_.is_parameter(first)) return own == first;
    return copies_[copy].variables[own].type == result_.variables[first].type &&
           names_[copy].try_emplace(own, first).first->second == first &&
           origins_[copy].try_emplace(first, own).first->second == own;
  }

  // Null where they differ.
  Expr merge(std::vector<Expr> all) {
    const ir::Type type = all.front()->type;
    const ir::Type sum_type = type.is_pointer() ? ir::kI64 : type;
    const ir::Bits first = Summands(all[0]).constant;
    const ir::Bits step = Summands(all[1]).constant - first;
    for (size_t k = 0; k < all.size(); ++k) {
      if (all[k]->type != type) return nullptr;
      Summands own(all[k]);
      if (ir::wrap(sum_type, own.constant - first - k * step) != 0) return nullptr;
      all[k] = std::move(own.rest);
    }
    if (first == 0 && step == 0 && all.front()) return merge_nodes(all);
    Expr sum = ir::constant(sum_type, first);
    if (ir::wrap(sum_type, step) != 0)
      sum = ir::binary(
          Op::kAdd,
          ir::binary(Op::kMul, ir::convert(sum_type, which_), ir::constant(sum_type, step)), sum);
    if (std::ranges::count(all, nullptr) == std::ssize(all)) return sum;
    const Expr rest = merge_nodes(all);
    if (!rest) return nullptr;
    return type.is_pointer() ? offset_by_elements(rest, first, step)
                             : ir::binary(Op::kAdd, rest, sum);
  }

  // With the largest scale that fits, so that a rule sees whole elements.
  Expr offset_by_elements(const Expr& base, ir::Bits first, ir::Bits step) const {
    const int shift = std::countr_zero(first | step | 16);
    const auto scaled = [&](ir::Bits bytes) {
      return ir::constant(ir::kI64, static_cast<int64_t>(bytes) >> shift);
    };
    const Expr steps = ir::binary(Op::kMul, ir::convert(ir::kI64, which_), scaled(step));
    return ir::offset(base, ir::binary(Op::kAdd, steps, scaled(first)), 1 << shift);
  }

  Expr merge_nodes(const std::vector<Expr>& all) {
    const Expr& first = all.front();
    for (size_t k = 0; k < all.size(); ++k) {
      const Expr& own = all[k];
      if (!own || own->kind != first->kind || own->text ||
          own->operands.size() != first->operands.size() ||
          (own->kind == ExprKind::kVariable ? !correspond(k, own->variable(), first->variable())
                                            : own->payload != first->payload))
        return nullptr;
    }
    ir::Operands operands;
    for (size_t i = 0; i < first->operands.size(); ++i) {
      std::vector<Expr> alike;
      alike.reserve(all.size());
      for (const Expr& own : all) alike.push_back(own->operands[i]);
      if (!operands.emplace_back(merge(std::move(alike)))) return nullptr;
    }
    return operands.empty() ? first : ir::with_operands(*first, std::move(operands));
  }

  bool merge(const std::vector<const ir::Stmt*>& all, ir::Stmt& out) {
    if (!out.is<ir::Assign>() && !out.is<ir::Load>() && !out.is<ir::Store>() && !out.is<ir::If>())
      return false;
    const ir::Parts<ir::Stmt> parts = ir::parts_of(out);
    ir::MemoryAttributes* attributes = out.is<ir::Load>()    ? &out.as<ir::Load>()->attributes
                                       : out.is<ir::Store>() ? &out.as<ir::Store>()->attributes
                                                             : nullptr;
    std::vector<Expr> addresses;
    std::vector<Expr> values;
    std::array<std::vector<const ir::Body*>, 2> bodies;
    for (size_t k = 0; k < all.size(); ++k) {
      const ir::Parts<const ir::Stmt> own = ir::parts_of(*all[k]);
      if (all[k]->node.index() != out.node.index() || ir::is_volatile(*all[k]) ||
          (own.target != nullptr && !correspond(k, *own.target, *parts.target)))
        return false;
      // The first part of a vector has the alignment of the whole.
      if (attributes != nullptr)
        attributes->alignment =
            std::min({attributes->alignment, ir::attributes_of(*all[k])->alignment,
                      static_cast<uint32_t>(ir::accessed_type(out).size())});
      if (own.address != nullptr) addresses.push_back(*own.address);
      if (own.values[0] != nullptr) values.push_back(*own.values[0]);
      for (const int side : {0, 1}) bodies[side].push_back(own.bodies[side]);
    }
    if (parts.address != nullptr) *parts.address = merge(std::move(addresses));
    if (parts.values[0] != nullptr) *parts.values[0] = merge(std::move(values));
    bool is_alike = true;
    ir::for_each_operand(out, [&](const Expr& merged) { is_alike &= merged != nullptr; });
    return is_alike && (!out.is<ir::If>() ||
                        (merge(bodies[0], *parts.bodies[0]) && merge(bodies[1], *parts.bodies[1])));
  }

  bool merge(const std::vector<const ir::Body*>& all, ir::Body& out) {
    if (std::ranges::any_of(all, [&](const ir::Body* own) { return own->size() != out.size(); }))
      return false;
    for (size_t i = 0; i < out.size(); ++i) {
      std::vector<const ir::Stmt*> alike;
      alike.reserve(all.size());
      for (const ir::Body* own : all) alike.push_back(&(*own)[i]);
      if (!merge(alike, out[i])) return false;
    }
    return true;
  }

  const std::span<const ir::Kernel> copies_;
  ir::Kernel result_;
  const Expr which_;
  // By copy: from its variables to the first's, and back.
  std::vector<absl::flat_hash_map<ir::VarId, ir::VarId>> names_;
  std::vector<absl::flat_hash_map<ir::VarId, ir::VarId>> origins_;
};

}  // namespace

std::optional<ir::Kernel> reroll(std::span<const ir::Kernel> copies) {
  return Reroller(copies).run();
}

}  // namespace sarek::jit
