#include "ir/passes/legalise.h"

#include <cmath>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/expand_instructions.h"
#include "ir/passes/expand_packed.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

bool is_optional(const ExprNode& node) {
  return node.kind == ExprKind::kPacked || node.kind == ExprKind::kLibrary ||
         (node.is(Op::kDiv) && node.accuracy() == Accuracy::kApproximate);
}

// A divisor whose reciprocal is denormal counts as infinite.
Expr expand_fast_division(const ExprNode& node, Prelude& prelude) {
  const Expr divisor = prelude.hold(node.operands[1]);
  const Expr is_huge = binary(Op::kLt, float_constant(kF32, 0x1p126), unary(Op::kAbs, divisor));
  return binary(
      Op::kDiv, node.operands[0],
      select(is_huge, binary(Op::kMul, divisor, float_constant(kF32, HUGE_VAL)), divisor));
}

void append_packed_atomic(Kernel& kernel, const Atomic& atomic, Body& out) {
  const Packed sum{PackedOp::kAdd,
                   atomic.op == AtomicOp::kAddHalves ? Packing::kHalves : Packing::kBfloats};
  Expr old = append_retry_loop(
      kernel, atomic.address, atomic.value->type,
      [&](const Expr& was) { return packed(sum, {was, atomic.value}); }, out, atomic.scope);
  out.push_back({Assign{atomic.target, std::move(old)}});
}

Expr combined(WarpOp op, const Expr& a, const Expr& b) {
  if (op == WarpOp::kReduceSignedMin || op == WarpOp::kReduceSignedMax)
    return convert(kU32, binary(op == WarpOp::kReduceSignedMin ? Op::kMin : Op::kMax,
                                convert(kI32, a), convert(kI32, b)));
  return binary(op == WarpOp::kReduceAdd   ? Op::kAdd
                : op == WarpOp::kReduceMin ? Op::kMin
                : op == WarpOp::kReduceMax ? Op::kMax
                : op == WarpOp::kReduceAnd ? Op::kAnd
                : op == WarpOp::kReduceOr  ? Op::kOr
                                           : Op::kXor,
                a, b);
}

// Visits the lanes of the mask that have not ended. A reduction over a whole warp is a butterfly.
Body expand_collective(Kernel& kernel, const Stmt& stmt) {
  const Warp& warp = *stmt.as<Warp>();
  Prelude out(kernel, stmt.location);
  const Expr mask = out.hold(warp.operands[0]);
  const Expr own = out.hold(warp.operands[1]);
  const auto exchange = [&](WarpOp op, Operands operands) {
    const VarId id = kernel.add_variable(name_of(op), kU32);
    out.emit(Warp{op, id, std::move(operands)});
    return kernel.read(id);
  };
  const auto collect = [&](const auto& emit) {
    Body outer = std::exchange(out.body, {});
    emit();
    return std::exchange(out.body, std::move(outer));
  };
  const bool matches = warp.op == WarpOp::kMatch;
  const Expr present = exchange(WarpOp::kBallot, {mask, boolean(true)});
  const Expr total = out.hold(matches ? word(0) : own);
  Body by_lanes = collect([&] {
    const Expr rest = out.hold(present);
    out.emit(While{
        binary(Op::kNe, rest, word(0)), collect([&] {
          const Expr bit = out.hold(binary(Op::kAnd, rest, unary(Op::kNeg, rest)));
          const Expr lane = binary(Op::kSub, word(kWarpSize - 1), unary(Op::kLeadingZeros, bit));
          const Expr other = exchange(WarpOp::kShuffle, {mask, own, lane, word(kWarpSize)});
          out.emit(Assign{
              total->variable(),
              matches ? binary(Op::kOr, total, select(binary(Op::kEq, other, own), bit, word(0)))
                      : select(binary(Op::kEq, rest, present), other,
                               combined(warp.op, total, other))});
          out.emit(Assign{rest->variable(), binary(Op::kXor, rest, bit)});
        })});
  });
  if (matches) {
    append(out.body, std::move(by_lanes));
  } else {
    Body butterfly = collect([&] {
      for (uint32_t step = kWarpSize / 2; step != 0; step /= 2) {
        const Expr other =
            exchange(WarpOp::kShuffleXor, {mask, total, word(step), word(kWarpSize)});
        out.emit(Assign{total->variable(), combined(warp.op, total, other)});
      }
    });
    out.emit(If{binary(Op::kEq, present, word(~0U)), std::move(butterfly), std::move(by_lanes)});
  }
  out.emit(Assign{warp.target, total});
  return std::move(out.body);
}

}  // namespace

// The first guess is 0, since a plain load would race with the other threads' atomics.
Expr append_retry_loop(Kernel& kernel, const Expr& address, Type type,
                       absl::FunctionRef<Expr(const Expr&)> update, Body& out, Scope scope) {
  const Type bits = integer_type(type.size(), false);
  const VarId guess = kernel.add_variable("guess", bits);
  const VarId seen = kernel.add_variable("seen", bits);
  Expr old = bitcast(type, kernel.read(guess));
  out.push_back({Assign{guess, constant(bits, 1)}});
  out.push_back({Assign{seen, constant(bits, 0)}});
  out.push_back({While{binary(Op::kNe, kernel.read(seen), kernel.read(guess)),
                       {{Assign{guess, kernel.read(seen)}},
                        {Atomic{seen, AtomicOp::kCompareExchange, address,
                                bitcast(bits, update(old)), kernel.read(guess), scope}}}}});
  return old;
}

Kernel legalise(Kernel kernel, const Legality& legality) {
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    auto* atomic = stmt.as<Atomic>();
    const auto* warp = stmt.as<Warp>();
    if (const auto* instruction = stmt.as<WarpInstruction>();
        instruction != nullptr &&
        !(legality.has_instruction && legality.has_instruction(*instruction)))
      return append(out, expand_instruction(kernel, stmt));
    if (atomic != nullptr && atomic->op == AtomicOp::kClock && !legality.has_clock)
      atomic->op = AtomicOp::kAdd;
    if (atomic != nullptr && is_packed(atomic->op) &&
        !(legality.has_packed_atomic && legality.has_packed_atomic(*atomic)))
      return append_packed_atomic(kernel, *atomic, out);
    if (warp != nullptr && is_collective(warp->op) &&
        !(legality.has_collective && legality.has_collective(warp->op)))
      return append(out, expand_collective(kernel, stmt));
    out.push_back(std::move(stmt));
  });
  if (!any_of<ExprNode>(kernel.body, is_optional)) return kernel;
  rewrite_with_preludes(kernel, [&](const Expr& expr, Prelude& prelude) {
    if (!is_optional(*expr)) return expr;
    const bool stays = legality.has_operation && legality.has_operation(*expr);
    if (expr->kind == ExprKind::kLibrary) {
      if (!stays) return expr->operands.back();
      // Something that no pass can fold takes its place.
      Operands operands = expr->operands;
      operands.back() = assembly(expr->type, "", {});
      return with_operands(*expr, std::move(operands));
    }
    if (stays) return expr;
    if (expr->is(Op::kDiv)) return expand_fast_division(*expr, prelude);
    return expand_packed(*expr, [&](Expr value) { return prelude.hold(std::move(value)); });
  });
  return remove_dead_code(std::move(kernel));
}

}  // namespace sarek::ir
