#include "backends/host/inline_math.h"

#include <numbers>
#include <span>

namespace sarek::backends {
namespace {

// Minimax fits, from the highest power down: (exp(r) - 1 - r) / r^2 for |r| <= log(2) / 2, and
// (tanh(x) - x) / x^3 in powers of x^2 for |x| <= 1.
constexpr double kExpTerms[] = {0x1.6a4eeep-10, 0x1.123982p-7, 0x1.5558aep-5, 0x1.555492p-3,
                                0x1.fffffcp-2};
constexpr double kTanhTerms[] = {-0x1.77d8d6p-12, 0x1.2da41ep-9, -0x1.0460f4p-7, 0x1.6009dcp-6,
                                 -0x1.b9623ep-5,  0x1.110be4p-3, -0x1.55553cp-2};

ir::Expr real(double value) { return ir::float_constant(ir::kF32, value); }

ir::Expr fused(const ir::Expr& a, const ir::Expr& b, const ir::Expr& c) {
  return ir::operation(ir::Op::kFma, {a, b, c});
}

ir::Expr polynomial(std::span<const double> terms, const ir::Expr& x) {
  ir::Expr sum = real(terms.front());
  for (const double term : terms.subspan(1)) sum = fused(sum, x, real(term));
  return sum;
}

// A NaN stays.
ir::Expr capped(const ir::Expr& x, double most) {
  return ir::select(ir::binary(ir::Op::kLt, real(most), x), real(most), x);
}

// exp(x) is `fraction` times 2 to the `power`.
struct Scaled {
  ir::Expr fraction;
  ir::Expr power;
};

Scaled split_exp(const ir::Expr& x, Hold hold) {
  using ir::binary;
  using ir::Op;
  // Adding it leaves the nearest whole number in the low bits.
  const ir::Expr shifter = real(0x1.8p23);
  const ir::Expr shifted = hold(fused(x, real(std::numbers::log2e), shifter));
  const ir::Expr whole = hold(binary(Op::kSub, shifted, shifter));
  const ir::Expr high = hold(fused(whole, real(-0x1.62e4p-1), x));  // Exact.
  const ir::Expr low = hold(binary(Op::kMul, whole, real(-0x1.7f7d1cp-20)));
  const ir::Expr rest = hold(binary(Op::kAdd, high, low));
  const ir::Expr tail = fused(binary(Op::kMul, rest, rest), polynomial(kExpTerms, rest), low);
  return {binary(Op::kAdd, real(1), binary(Op::kAdd, high, tail)),
          hold(binary(Op::kSub, ir::bitcast(ir::kI32, shifted), ir::bitcast(ir::kI32, shifter)))};
}

ir::Expr times_two_to(const ir::Expr& x, const ir::Expr& power) {
  const ir::Expr biased = ir::binary(ir::Op::kAdd, power, ir::constant(ir::kI32, 127));
  return ir::binary(
      ir::Op::kMul, x,
      ir::bitcast(ir::kF32, ir::binary(ir::Op::kShl, biased, ir::constant(ir::kI32, 23))));
}

}  // namespace

ir::Expr inline_exp(const ir::Expr& argument, Hold hold) {
  const ir::Expr x = hold(argument);
  // Masked scores are -infinity, and some processors take long over a product that underflows.
  const ir::Expr vanishes = hold(ir::binary(ir::Op::kLt, x, real(-104)));
  const auto [fraction, power] =
      split_exp(hold(ir::select(vanishes, real(0), capped(x, 89))), hold);
  // In two steps, since no float is the whole power at either end.
  const ir::Expr half = hold(ir::binary(ir::Op::kShr, power, ir::constant(ir::kI32, 1)));
  return hold(ir::select(
      vanishes, real(0),
      times_two_to(times_two_to(fraction, half), ir::binary(ir::Op::kSub, power, half))));
}

ir::Expr inline_tanh(const ir::Expr& argument, Hold hold) {
  using ir::binary;
  using ir::Op;
  const ir::Expr x = hold(argument);
  const ir::Expr size = hold(capped(ir::unary(Op::kAbs, x), 10));
  const ir::Expr square = hold(binary(Op::kMul, size, size));
  const ir::Expr small =
      fused(binary(Op::kMul, size, square), polynomial(kTanhTerms, square), size);
  const auto [fraction, power] = split_exp(hold(binary(Op::kAdd, size, size)), hold);
  const ir::Expr large =
      binary(Op::kSub, real(1),
             binary(Op::kDiv, real(2), binary(Op::kAdd, times_two_to(fraction, power), real(1))));
  return hold(binary(Op::kCopySign, ir::select(binary(Op::kLt, size, real(1)), small, large), x));
}

}  // namespace sarek::backends
