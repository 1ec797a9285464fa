#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "ir/frontend/settle_memory.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {
namespace {

// How many of the low bits of an integer or an address are known to be zero, up to kMost.
class TrailingZeros {
 public:
  static constexpr int kMost = 3;  // No access is wider.

  explicit TrailingZeros(const Kernel& kernel)
      : kernel_(kernel), variables_(kernel.variables.size(), kMost) {
    for (VarId id = 0; id < kernel.parameters.size(); ++id) {
      const Parameter& parameter = kernel.parameters[id];
      if (!kernel.variables[id].type.is_pointer()) variables_[id] = 0;
      // A view may start at any element.
      if (parameter.pointee && parameter.is_plain()) variables_[id] = in(parameter.pointee->size());
    }
    for (bool fell = true; std::exchange(fell, false);) {
      for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
        const VarId* target = parts_of(stmt).target;
        if (target == nullptr) return;
        const int zeros = stmt.is<Assign>() ? of(stmt.as<Assign>()->value) : 0;
        fell |= zeros < variables_[*target];
        variables_[*target] = std::min(variables_[*target], zeros);
      });
    }
  }

  int of(const Expr& value) const {
    const auto operand = [&](int i) { return of(value->operands[i]); };
    if (value->type.is_float() || value->type.is_bool()) return 0;
    if (value->is_constant()) return in(value->bits());
    if (value->kind == ExprKind::kVariable) return variables_[value->variable()];
    if (value->kind == ExprKind::kArray) {
      const Array& array = kernel_.arrays[value->array()];
      return array.is_dynamic() ? kMost
                                : in(std::max<uint32_t>(array.alignment, array.element.size()));
    }
    if (value->kind == ExprKind::kOffset)
      return std::min(operand(0), operand(1) + in(value->scale()));
    // Nothing speaks against the type of a pointer from memory.
    if (value->kind == ExprKind::kBitcast && value->type.is_pointer()) return kMost;
    if (value->kind == ExprKind::kConvert || value->kind == ExprKind::kBitcast ||
        value->is(Op::kNeg))
      return operand(0);
    if (value->kind == ExprKind::kSelect) return std::min(operand(1), operand(2));
    if (value->is(Op::kAdd) || value->is(Op::kSub) || value->is(Op::kOr))
      return std::min(operand(0), operand(1));
    if (value->is(Op::kAnd)) return std::max(operand(0), operand(1));
    if (value->is(Op::kMul)) return std::min(kMost, operand(0) + operand(1));
    if (value->is(Op::kShl) && value->operands[1]->is_constant())
      return std::min(
          kMost, operand(0) + static_cast<int>(value->operands[1]->bits() % value->type.bits()));
    return 0;
  }

 private:
  static int in(uint64_t number) { return std::min(kMost, std::countr_zero(number)); }

  const Kernel& kernel_;
  std::vector<int> variables_;
};

bool has_presumed_alignment(const Stmt& stmt) {
  return attributes_of(stmt) != nullptr && (attributes_of(stmt)->alignment & kPresumed) != 0;
}

}  // namespace

void settle_alignments(Kernel& kernel) {
  if (!any_of<Stmt>(kernel.body, has_presumed_alignment)) return;
  const TrailingZeros zeros(kernel);
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (has_presumed_alignment(stmt)) {
      uint32_t& alignment =
          (stmt.is<Load>() ? stmt.as<Load>()->attributes : stmt.as<Store>()->attributes).alignment;
      alignment &= ~kPresumed;
      const int shown = 1 << zeros.of(*parts_of(stmt).address);
      if (shown < accessed_type(stmt).size()) alignment = std::min<uint32_t>(alignment, shown);
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace sarek::ir::frontend
