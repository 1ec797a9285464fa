#include "ir/expr.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sarek::ir {
namespace {

Expr make(ExprKind kind, Type type, uint64_t payload, Operands operands = {},
          std::shared_ptr<const std::string> text = nullptr) {
  int depth = 1;
  for (const Expr& operand : operands) depth = std::max(depth, operand->depth + 1);
  return std::make_shared<const ExprNode>(
      ExprNode{kind, type, payload, std::move(operands), depth, std::move(text)});
}

uint64_t two_bytes(auto low, auto high) {
  return static_cast<uint64_t>(low) | static_cast<uint64_t>(high) << 8;
}

bool derives_pointer(const ExprNode& node) {
  return node.kind == ExprKind::kOffset || node.kind == ExprKind::kConvert;
}

}  // namespace

Expr constant(Type type, uint64_t bits) {
  return make(ExprKind::kConstant, type, wrap(type, bits));
}
Expr float_constant(Type type, double value) { return constant(type, from_double(type, value)); }
Expr boolean(bool value) { return constant(kBool, value ? 1 : 0); }
Expr variable(Type type, VarId id) { return make(ExprKind::kVariable, type, id); }

Expr position(Position which, int axis) {
  return make(ExprKind::kPosition, which == Position::kGlobalId ? kU64 : kU32,
              static_cast<uint64_t>(which) | static_cast<uint64_t>(axis) << 8);
}

Expr offset_global_id(int axis) {
  return make(ExprKind::kPosition, kU64, position(Position::kGlobalId, axis)->payload | 1 << 16);
}

Expr array_address(AddressSpace space, ArrayId id) {
  return make(ExprKind::kArray, pointer_to(space), id);
}

Expr offset(Expr base, Expr index, int64_t scale) {
  const Type type = base->type;
  return make(ExprKind::kOffset, type, scale, {std::move(base), std::move(index)});
}

Expr select(Expr condition, Expr if_true, Expr if_false) {
  const Type type = if_true->type;
  return make(ExprKind::kSelect, type, 0,
              {std::move(condition), std::move(if_true), std::move(if_false)});
}

Expr operation(Op op, Operands operands, Accuracy accuracy) {
  const Type type = is_comparison(op) ? kBool : operands.front()->type;
  return make(ExprKind::kOperation, type, two_bytes(op, accuracy), std::move(operands));
}

Expr math(Math function, Operands operands, Accuracy accuracy) {
  const Type type = operands.front()->type;
  return make(ExprKind::kMath, type, two_bytes(function, accuracy), std::move(operands));
}

Expr packed(Packed which, Operands operands) {
  const Type type = which.result_for(operands.front()->type);
  return make(ExprKind::kPacked, type, two_bytes(which.op, which.packing), std::move(operands));
}

Expr library_call(std::string name, Operands arguments, Expr portable) {
  const Type type = portable->type;
  arguments.push_back(std::move(portable));
  return make(ExprKind::kLibrary, type, 0, std::move(arguments),
              std::make_shared<const std::string>(std::move(name)));
}

Expr assembly(Type type, std::string text, Operands operands) {
  return make(ExprKind::kAssembly, type, 0, std::move(operands),
              std::make_shared<const std::string>(std::move(text)));
}

Expr with_operands(const ExprNode& node, Operands operands) {
  return make(node.kind, node.type, node.payload, std::move(operands), node.text);
}

Expr convert(Type type, Expr value) {
  return value->type == type ? value : make(ExprKind::kConvert, type, 0, {std::move(value)});
}

Expr bitcast(Type type, Expr value) {
  return value->type == type ? value : make(ExprKind::kBitcast, type, 0, {std::move(value)});
}

bool equal(const Expr& a, const Expr& b) {
  return a == b || (a->kind == b->kind && a->type == b->type && a->payload == b->payload &&
                    (!a->text || *a->text == *b->text) &&
                    std::ranges::equal(a->operands, b->operands, equal));
}

const Expr& root_of(const Expr& address) {
  const Expr* root = &address;
  while (derives_pointer(**root)) root = &(*root)->operands.front();
  return *root;
}

Expr distance_from_root(const Expr& address, int64_t unit) {
  absl::InlinedVector<const ExprNode*, 4> steps;
  for (const ExprNode* node = address.get(); derives_pointer(*node);
       node = node->operands[0].get()) {
    if (node->kind == ExprKind::kOffset) steps.push_back(node);
  }
  const bool whole_units =
      std::ranges::all_of(steps, [&](const ExprNode* step) { return step->scale() % unit == 0; });
  Expr sum;
  for (const ExprNode* step : steps) {
    const int64_t factor = whole_units ? step->scale() / unit : step->scale();
    Expr term = convert(kI64, step->operands[1]);
    if (factor != 1) term = binary(Op::kMul, term, constant(kI64, factor));
    sum = sum ? binary(Op::kAdd, term, sum) : term;
  }
  if (!sum) return constant(kI64, 0);
  if (whole_units) return sum;
  return binary(Op::kShr, sum, constant(kI64, std::countr_zero(static_cast<uint64_t>(unit))));
}

}  // namespace sarek::ir
