#include "backends/host/lower_math.h"

#include <cmath>
#include <utility>

#include "backends/host/inline_math.h"
#include "backends/host/math_library.h"
#include "ir/rewrite.h"

namespace sarek::backends {
namespace {

using ir::binary;
using ir::Expr;
using ir::Math;
using ir::Op;
using ir::unary;

class Extender {
 public:
  explicit Extender(ir::Prelude& prelude) : prelude_(prelude) {}

  Expr extend(const Expr& call) {
    if (call->kind != ir::ExprKind::kMath) return call;
    const Math function = call->math();
    const ir::Type type = call->type;
    const auto number = [&](double value) { return ir::float_constant(type, value); };
    const auto times = [&](const Expr& x, double factor) {
      return binary(Op::kMul, x, number(factor));
    };
    const auto beyond = [&](const Expr& x, double limit) {
      return binary(Op::kLt, number(limit), x);
    };
    const auto apply = [&](const Expr& x) { return hold(ir::math(function, {x})); };
    if (type == ir::kF32 && (function == Math::kExp || function == Math::kTanh) &&
        host_vector_isa() != VectorIsa::kSse2) {
      return (function == Math::kExp ? inline_exp : inline_tanh)(
          call->operands[0], [&](Expr value) { return hold(std::move(value)); });
    }
    if (function == Math::kRsqrt)
      return binary(Op::kDiv, number(1), unary(Op::kSqrt, call->operands[0]));
    if (function == Math::kFmod) return remainder(call->operands[0], call->operands[1]);

    if (function == Math::kSinPi || function == Math::kCosPi) {
      const Expr x = hold(call->operands[0]);
      const Expr periods = unary(Op::kTrunc, times(x, 0.5));
      return apply(binary(Op::kCopySign, binary(Op::kSub, x, times(periods, 2)), x));
    }
    // Its sign is lost where it underflows.
    if (function == Math::kTgamma) {
      const Expr x = hold(call->operands[0]);
      const Expr is_positive =
          binary(Op::kAnd, binary(Op::kLt, x, number(0)), is_even(unary(Op::kFloor, x)));
      return binary(Op::kCopySign, apply(x), ir::select(is_positive, number(1), x));
    }
    if (function == Math::kPow) return power(call);
    if (type == ir::kF64 && function == Math::kExp) return without_early_overflow(call);
    // Far out these are log(x) or log(2 x), which is twice the value at a square root.
    if (function == Math::kLog1p || function == Math::kAsinh || function == Math::kAcosh) {
      const Expr x = hold(call->operands[0]);
      const Expr far = beyond(unary(Op::kAbs, x), type == ir::kF32 ? 0x1p60 : 0x1p500);
      const Expr root =
          unary(Op::kSqrt, times(unary(Op::kAbs, x), function == Math::kLog1p ? 1 : 0.5));
      const Expr value = apply(ir::select(far, binary(Op::kCopySign, root, x), x));
      return ir::select(far, times(value, 2), value);
    }
    // Far out their magnitude is exp(|x|) / 2, which is twice the square of that at x / 2.
    if (function == Math::kSinh || function == Math::kCosh) {
      const Expr x = hold(call->operands[0]);
      const Expr far = beyond(unary(Op::kAbs, x), type == ir::kF32 ? 88 : 709);
      const Expr value = apply(ir::select(far, times(x, 0.5), x));
      return ir::select(far, binary(Op::kMul, times(value, 2), unary(Op::kAbs, value)), value);
    }
    return call;
  }

 private:
  Expr hold(Expr value) { return prelude_.hold(std::move(value)); }

  static Expr is_even(const Expr& whole) {
    const Expr half = binary(Op::kMul, whole, ir::float_constant(whole->type, 0.5));
    return binary(Op::kEq, unary(Op::kFloor, half), half);
  }

  // A square is a product. That goes by the value, since fusion may make a constant of an exponent.
  Expr power(const Expr& call) {
    const Expr x = hold(call->operands[0]);
    Expr square = binary(Op::kMul, x, x);
    const Expr two = ir::float_constant(call->type, 2);
    if (ir::equal(call->operands[1], two)) return square;
    const Expr y = hold(call->operands[1]);
    const Expr general = ir::math(Math::kPow, {x, y});
    return ir::select(binary(Op::kEq, y, two), square,
                      call->type == ir::kF64 ? without_early_overflow(general) : general);
  }

  // SLEEF gives up a millionth below the largest double. There a power is the square of its root.
  Expr without_early_overflow(const Expr& call) {
    ir::Operands operands = call->operands;
    for (Expr& operand : operands) operand = hold(operand);
    const Expr value = hold(ir::math(call->math(), operands));
    operands.back() = binary(Op::kMul, operands.back(), ir::float_constant(ir::kF64, 0.5));
    operands.front() = unary(Op::kAbs, operands.front());
    ir::Body before = std::exchange(prelude_.body, {});
    const Expr root = hold(ir::math(call->math(), operands));
    // Half of the least exponent is 0.
    const Expr is_large = binary(Op::kLt, ir::float_constant(ir::kF64, 1), root);
    const Expr square = binary(Op::kCopySign, binary(Op::kMul, root, root), value);
    prelude_.emit(ir::Assign{value->variable(), ir::select(is_large, square, value)});
    const Expr overflows =
        binary(Op::kEq, unary(Op::kAbs, value), ir::float_constant(ir::kF64, HUGE_VAL));
    prelude_.emit(ir::If{overflows, std::exchange(prelude_.body, std::move(before)), {}});
    return value;
  }

  // SLEEF needs the quotient to be finite. Remainders are exact, so they can be taken in steps.
  Expr remainder(const Expr& x, const Expr& y) {
    if (x->type == ir::kF32) {
      return ir::convert(
          ir::kF32, ir::math(Math::kFmod, {ir::convert(ir::kF64, x), ir::convert(ir::kF64, y)}));
    }
    const Expr step = ir::float_constant(ir::kF64, 0x1p700);
    const Expr small = hold(y);
    const Expr middle = binary(Op::kMul, small, step);
    Expr rest = x;
    for (const Expr& divisor : {binary(Op::kMul, middle, step), middle, small}) {
      rest = ir::math(Math::kFmod, {rest, divisor});
    }
    return rest;
  }

  ir::Prelude& prelude_;
};

}  // namespace

ir::Kernel lower_math(ir::Kernel kernel) {
  ir::rewrite_with_preludes(kernel, [](const Expr& node, ir::Prelude& prelude) {
    return Extender(prelude).extend(node);
  });
  return kernel;
}

}  // namespace sarek::backends
