#include "jit/fusion/rewrites/narrow_accesses.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Op;

class Narrower {
 public:
  explicit Narrower(ir::Kernel& kernel) : kernel_(kernel), writes_(kernel.variables.size()) {
    ir::for_each_write(kernel.body, [&](ir::VarId id) { ++writes_[id]; });
    const ir::Liveness liveness = ir::Liveness::of_effects(kernel.body);
    for (ir::VarId id = 0; id < writes_.size(); ++id)
      writes_[id] += liveness.live_into(kernel.body).contains(id) ? 1 : 0;
  }

  void append(ir::Stmt stmt, ir::Body& out) {
    ir::for_each_operand(stmt, [&](Expr& operand) {
      operand = ir::rewrite(operand, [&](const Expr& node) { return extracted(node); });
    });
    if (const auto* assign = stmt.as<ir::Assign>(); assign != nullptr && is_fixed(assign->target))
      definitions_[assign->target] = assign->value;
    const std::optional<ir::Type> element = element_of(stmt);
    if (element && stmt.is<ir::Store>() && store_parts(stmt, *element, out)) return;
    if (element && stmt.is<ir::Load>()) load_parts(stmt, *element, out);
    out.push_back(std::move(stmt));
  }

 private:
  // It has one value wherever it is read.
  bool is_fixed(ir::VarId id) const { return id >= writes_.size() || writes_[id] == 1; }

  // As an unsigned integer, if the access has several.
  std::optional<ir::Type> element_of(const ir::Stmt& stmt) const {
    if (ir::attributes_of(stmt) == nullptr || ir::is_volatile(stmt)) return std::nullopt;
    const Expr& root = ir::root_of(*ir::parts_of(stmt).address);
    if (root->kind != ExprKind::kVariable || !kernel_.is_parameter(root->variable()))
      return std::nullopt;
    const std::optional<ir::Type> pointee = kernel_.parameters[root->variable()].pointee;
    if (!pointee || pointee->size() >= ir::accessed_type(stmt).size()) return std::nullopt;
    return ir::integer_type(pointee->size(), false);
  }

  static Expr address_of(const ir::Stmt& access, ir::Type element, int index) {
    return ir::offset(*ir::parts_of(access).address, ir::constant(ir::kI32, index), element.size());
  }
  static ir::MemoryAttributes attributes_for(const ir::Stmt& access, ir::Type element) {
    return {std::min<uint32_t>(ir::attributes_of(access)->alignment, element.size())};
  }

  // The word is still loaded, for any other use of it.
  void load_parts(const ir::Stmt& stmt, ir::Type element, ir::Body& out) {
    const ir::Load& load = *stmt.as<ir::Load>();
    for (int i = 0; is_fixed(load.target) && i < load.type.size() / element.size(); ++i) {
      const ir::VarId id = kernel_.add_variable("part", element);
      loaded_[load.target].push_back(kernel_.read(id));
      out.push_back(
          {ir::Load{id, element, address_of(stmt, element, i), attributes_for(stmt, element)},
           stmt.location});
    }
  }

  bool store_parts(const ir::Stmt& stmt, ir::Type element, ir::Body& out) const {
    const Expr& word = stmt.as<ir::Store>()->value;
    ir::Body stores;
    for (int i = 0; i < word->type.size() / element.size(); ++i) {
      const Expr part = part_of(word, i, element);
      if (!part) return false;
      stores.push_back(
          {ir::Store{address_of(stmt, element, i), part, attributes_for(stmt, element)},
           stmt.location});
    }
    ir::append(out, std::move(stores));
    return true;
  }

  Expr extracted(const Expr& node) const {
    if (node->kind != ExprKind::kConvert || !node->type.is_integer() ||
        !node->operands[0]->type.is_integer() ||
        node->operands[0]->type.size() <= node->type.size())
      return node;
    const Expr part = part_of(node->operands[0], 0, ir::integer_type(node->type.size(), false));
    return part ? ir::convert(node->type, part) : node;
  }

  // The `index`th element of a word, from the low end. Null unless it is a constant or a variable.
  Expr part_of(const Expr& word, int index, ir::Type element) const {
    const int count = word->type.size() / element.size();
    if (index < 0 || index >= count || word->type.is_bool() || word->type.is_pointer())
      return nullptr;
    if (word->is_constant()) return ir::constant(element, word->bits() >> (index * element.bits()));
    if (word->kind == ExprKind::kVariable) return part_of(word->variable(), index, element);
    if (word->operands.empty()) return nullptr;
    const Expr& first = word->operands[0];
    if (word->kind == ExprKind::kBitcast) return part_of(first, index, element);
    if (!word->type.is_integer() || !first->type.is_integer()) return nullptr;
    if (word->kind == ExprKind::kConvert) {
      const bool is_padding =
          !first->type.is_signed() && index * element.size() >= first->type.size();
      return is_padding ? ir::constant(element, 0) : part_of(first, index, element);
    }
    if (word->is(Op::kShl) || word->is(Op::kShr)) {
      const Expr& by = word->operands[1];
      if (!by->is_constant() || by->bits() % element.bits() != 0 ||
          std::cmp_greater_equal(by->bits(), word->type.bits()))
        return nullptr;
      const auto places = static_cast<int>(by->bits() / element.bits());
      if (word->is(Op::kShr)) return part_of(first, index + places, element);
      return index < places ? ir::constant(element, 0) : part_of(first, index - places, element);
    }
    if (!word->is(Op::kAnd) && !word->is(Op::kOr)) return nullptr;
    const std::array sides = {part_of(first, index, element),
                              part_of(word->operands[1], index, element)};
    const auto neutral = static_cast<ir::Bits>(word->is(Op::kAnd) ? element.max() : 0);
    for (const int side : {0, 1}) {
      if (!sides[side] || !sides[side]->is_constant()) continue;
      if (sides[side]->bits() == neutral) return sides[1 - side];
      if (word->is(Op::kAnd) && sides[side]->bits() == 0) return sides[side];
    }
    return nullptr;
  }

  Expr part_of(ir::VarId id, int index, ir::Type element) const {
    if (!is_fixed(id)) return nullptr;
    const ir::Type type = kernel_.variables[id].type;
    if (type.size() == element.size())
      return type.is_integer() ? ir::convert(element, kernel_.read(id)) : nullptr;
    const auto [known, is_new] = parts_.try_emplace({id, index, element.size()});
    if (!is_new) return known->second;
    Expr part;
    if (const auto parts = loaded_.find(id); parts != loaded_.end()) {
      if (parts->second.front()->type == element) part = parts->second[index];
    } else if (const auto defined = definitions_.find(id); defined != definitions_.end()) {
      part = part_of(defined->second, index, element);
    }
    return parts_[{id, index, element.size()}] = part;
  }

  ir::Kernel& kernel_;
  std::vector<int> writes_;  // By variable. A first value of zero counts, if it may be read.
  absl::flat_hash_map<ir::VarId, Expr> definitions_;
  absl::flat_hash_map<ir::VarId, std::vector<Expr>> loaded_;
  // Or a hash function's chain of shifts would take exponential time.
  mutable absl::flat_hash_map<std::tuple<ir::VarId, int, int>, Expr> parts_;
};

}  // namespace

void narrow_accesses(ir::Kernel& kernel) {
  if (ir::contains<ir::While>(kernel.body)) return;
  Narrower narrower(kernel);
  ir::rewrite_statements(
      kernel.body, [&](ir::Stmt stmt, ir::Body& out) { narrower.append(std::move(stmt), out); });
}

}  // namespace sarek::jit
