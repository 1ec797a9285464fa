// __int128 and its unsigned twin.
#include "ir/frontend/builtins.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {
namespace {

class WideArithmetic {
 public:
  explicit WideArithmetic(Builder& out) : out_(out) {}

  static Expr number(Bits value) { return constant(kU64, value); }
  static Expr sign_of(const Expr& half) {
    return convert(kU64, binary(Op::kShr, convert(kI64, half), constant(kI64, 63)));
  }

  Operands held(const Expr& low, const Expr& high) const {
    return {out_.hold(low), out_.hold(high)};
  }

  Operands add(const Operands& a, const Operands& b) const {
    const Expr low = out_.hold(binary(Op::kAdd, a[0], b[0]));
    return held(low, binary(Op::kAdd, binary(Op::kAdd, a[1], b[1]),
                            convert(kU64, binary(Op::kLt, low, a[0]))));
  }
  Operands subtract(const Operands& a, const Operands& b) const {
    return held(binary(Op::kSub, a[0], b[0]), binary(Op::kSub, binary(Op::kSub, a[1], b[1]),
                                                     convert(kU64, binary(Op::kLt, a[0], b[0]))));
  }
  // `mask` is all ones, or 0.
  Operands negated_by(const Operands& a, const Expr& mask) const {
    return subtract(bitwise(Op::kXor, a, {mask, mask}), {mask, mask});
  }
  Operands bitwise(Op op, const Operands& a, const Operands& b) const {
    return held(binary(op, a[0], b[0]), binary(op, a[1], b[1]));
  }
  Operands multiply(const Operands& a, const Operands& b) const {
    const Expr crossed =
        binary(Op::kAdd, binary(Op::kMul, a[0], b[1]), binary(Op::kMul, a[1], b[0]));
    return held(binary(Op::kMul, a[0], b[0]),
                binary(Op::kAdd, binary(Op::kMulHigh, a[0], b[0]), crossed));
  }

  // The IR takes counts modulo 64.
  Operands shift(Op op, const Operands& a, const Expr& count, bool is_signed) const {
    const bool goes_up = op == Op::kShl;
    const Op back = goes_up ? Op::kShr : Op::kShl;
    const Expr& giver = a[goes_up ? 0 : 1];
    const bool keeps_sign = is_signed && !goes_up;
    const Expr moved =
        out_.hold(keeps_sign ? convert(kU64, binary(op, convert(kI64, giver), convert(kI64, count)))
                             : binary(op, giver, count));
    const Expr merged =
        binary(Op::kOr, binary(op, a[goes_up ? 1 : 0], count),
               binary(back, binary(back, giver, number(1)), unary(Op::kNot, count)));
    const Expr is_far = binary(Op::kNe, binary(Op::kAnd, count, number(64)), number(0));
    const Expr gave = select(is_far, keeps_sign ? sign_of(giver) : number(0), moved);
    const Expr took = select(is_far, moved, merged);
    return goes_up ? held(gave, took) : held(took, gave);
  }

  static Expr is_less(const Operands& a, const Operands& b, bool is_signed) {
    const Type top = is_signed ? kI64 : kU64;
    return select(binary(Op::kEq, a[1], b[1]), binary(Op::kLt, a[0], b[0]),
                  binary(Op::kLt, convert(top, a[1]), convert(top, b[1])));
  }

  Operands divide(Operands a, Operands b, bool is_signed, bool wants_rest) const {
    const Expr sign_of_a = is_signed ? out_.hold(sign_of(a[1])) : number(0);
    const Expr sign_of_b = is_signed ? out_.hold(sign_of(b[1])) : number(0);
    if (is_signed) std::tie(a, b) = std::pair(negated_by(a, sign_of_a), negated_by(b, sign_of_b));
    // The dividend leaves at the top, as the quotient comes in at the bottom.
    const Operands quotient = {out_.mutable_copy(a[0]), out_.mutable_copy(a[1])};
    const Operands rest = {out_.mutable_copy(number(0)), out_.mutable_copy(number(0))};
    const auto both_fit = [&] {
      out_.assign(rest[0], binary(Op::kRem, a[0], b[0]));
      out_.assign(quotient[0], binary(Op::kDiv, a[0], b[0]));
    };
    const auto step = [&](const Expr& /*turn*/) {
      const Expr overflows = out_.hold(binary(Op::kNe, sign_of(rest[1]), number(0)));
      Operands more = shift(Op::kShl, rest, number(1), false);
      more[0] = out_.hold(binary(Op::kOr, more[0], binary(Op::kShr, quotient[1], number(63))));
      const Expr fits =
          out_.hold(binary(Op::kOr, overflows, unary(Op::kNot, is_less(more, b, false))));
      const Operands less = subtract(more, b);
      const Operands next = shift(Op::kShl, quotient, number(1), false);
      for (const int half : {0, 1}) out_.assign(rest[half], select(fits, less[half], more[half]));
      out_.assign(quotient[0], binary(Op::kOr, next[0], convert(kU64, fits)));
      out_.assign(quotient[1], next[1]);
    };
    out_.branch(binary(Op::kEq, binary(Op::kOr, a[1], b[1]), number(0)), both_fit,
                [&] { out_.for_range(word(0), word(128), step); });
    if (!is_signed) return wants_rest ? rest : quotient;
    return wants_rest ? negated_by(rest, sign_of_a)
                      : negated_by(quotient, binary(Op::kXor, sign_of_a, sign_of_b));
  }

 private:
  Builder& out_;
};

}  // namespace

// Of any integer or float.
Operands Lowering::widened(const clang::Expr& expr) {
  const WideArithmetic wide(out_);
  if (is_wide(expr.getType())) {
    const Operands halves = components(&expr);
    return wide.held(halves[0], halves[1]);
  }
  const Expr given = out_.hold(value(&expr));
  if (!given->type.is_float()) {
    const Expr low = convert(kU64, given);
    return wide.held(
        low, given->type.is_signed() ? WideArithmetic::sign_of(low) : WideArithmetic::number(0));
  }
  const Expr real = given->type == kF16 ? convert(kF32, given) : given;
  const auto scaled = [&](const Expr& x, double by) {
    return binary(Op::kMul, x, float_constant(real->type, by));
  };
  const Expr size = unary(Op::kAbs, real);
  const Expr high = out_.hold(unary(Op::kTrunc, scaled(size, 0x1p-64)));
  return wide.negated_by(
      wide.held(convert(kU64, binary(Op::kSub, size, scaled(high, 0x1p64))), convert(kU64, high)),
      out_.hold(
          unary(Op::kNeg, convert(kU64, binary(Op::kLt, real, float_constant(real->type, 0))))));
}

Operands Lowering::wide_cast(const clang::CastExpr& expr) {
  if (expr.isGLValue()) return read_components(place(&expr));
  if (expr.getCastKind() == clang::CK_LValueToRValueBitCast ||
      expr.getCastKind() == clang::CK_BitCast)
    return read_components(reinterpreted(*expr.getSubExpr(), expr.getType()));
  if (!expr.getSubExpr()->getType()->isArithmeticType() &&
      !expr.getSubExpr()->getType()->isEnumeralType())
    refuse("a conversion of a pointer to 128 bits");
  return widened(*expr.getSubExpr());
}

Expr Lowering::from_wide(const Operands& whole, clang::QualType from, Type to) {
  const auto number = WideArithmetic::number;
  if (to.is_bool()) return binary(Op::kNe, binary(Op::kOr, whole[0], whole[1]), number(0));
  if (to.is_pointer()) return pointer_at(whole[0]);
  if (to.is_integer()) return convert(to, whole[0]);
  const WideArithmetic wide(out_);
  const Expr sign = from->isSignedIntegerOrEnumerationType()
                        ? out_.hold(WideArithmetic::sign_of(whole[1]))
                        : number(0);
  const Operands size = wide.negated_by(whole, sign);
  // The top 64 bits, with a last one for all that are dropped, round as the whole would.
  const Expr count =
      out_.hold(binary(Op::kSub, number(64), convert(kU64, unary(Op::kLeadingZeros, size[1]))));
  const Operands top = wide.shift(Op::kShr, size, count, false);
  const Expr is_inexact = binary(Op::kNe, wide.shift(Op::kShl, top, count, false)[0], size[0]);
  const Type real = to == kF64 ? kF64 : kF32;
  const Expr power =
      real == kF64
          ? bitcast(kF64, binary(Op::kShl, binary(Op::kAdd, count, number(1023)), number(52)))
          : bitcast(kF32,
                    binary(Op::kShl, binary(Op::kAdd, convert(kU32, count), word(127)), word(23)));
  const Expr result = out_.hold(
      binary(Op::kMul, convert(real, binary(Op::kOr, top[0], convert(kU64, is_inexact))), power));
  return convert(to, select(binary(Op::kEq, sign, number(0)), result, unary(Op::kNeg, result)));
}

Operands Lowering::wide_unary(const clang::UnaryOperator& expr) {
  const WideArithmetic wide(out_);
  const Expr ones = WideArithmetic::number(~Bits{0});
  if (expr.getOpcode() == clang::UO_Deref) return read_components(place(&expr));
  if (expr.isIncrementDecrementOp()) {
    const Place target = place(expr.getSubExpr());
    const Operands old = read_components(target);
    const Operands updated =
        expr.isIncrementOp() ? wide.subtract(old, {ones, ones}) : wide.add(old, {ones, ones});
    write_components(target, updated);
    return expr.isPrefix() ? updated : old;
  }
  Operands operand = widened(*expr.getSubExpr());
  if (expr.getOpcode() == clang::UO_Minus) return wide.negated_by(operand, ones);
  return expr.getOpcode() == clang::UO_Not ? wide.bitwise(Op::kXor, operand, {ones, ones})
                                           : operand;
}

// Also an assignment such as `narrow %= wide`, whose one component is the narrow result.
Operands Lowering::wide_binary(const clang::BinaryOperator& expr) {
  if (expr.isCommaOp()) {
    discard(expr.getLHS());
    return components(expr.getRHS());
  }
  const auto* compound = llvm::dyn_cast<clang::CompoundAssignOperator>(&expr);
  const clang::QualType type =
      compound != nullptr ? compound->getComputationLHSType() : expr.getType();
  if (!is_wide(type) || !expr.getRHS()->getType()->isIntegralOrEnumerationType())
    refuse("a 128-bit integer as a count, or in arithmetic with a float");
  Operands a = expr.isAssignmentOp() ? Operands() : widened(*expr.getLHS());
  Operands b = widened(*expr.getRHS());
  const std::optional<Place> target =
      expr.isAssignmentOp() ? std::optional(place(expr.getLHS())) : std::nullopt;
  if (compound != nullptr) a = read_components(*target);
  const Type narrow = a.size() == 1 ? a[0]->type : Type{};
  const bool is_narrow = a.size() == 1;
  if (is_narrow)
    a = {convert(kU64, a[0]), narrow.is_signed() ? WideArithmetic::sign_of(convert(kU64, a[0]))
                                                 : WideArithmetic::number(0)};
  const WideArithmetic wide(out_);
  const bool is_signed = type->isSignedIntegerOrEnumerationType();
  const clang::BinaryOperatorKind kind =
      compound != nullptr ? clang::BinaryOperator::getOpForCompoundAssignment(expr.getOpcode())
                          : expr.getOpcode();
  Operands result =
      kind == clang::BO_Assign ? b
      : kind == clang::BO_Add  ? wide.add(a, b)
      : kind == clang::BO_Sub  ? wide.subtract(a, b)
      : kind == clang::BO_Mul  ? wide.multiply(a, b)
      : kind == clang::BO_Div || kind == clang::BO_Rem
          ? wide.divide(a, b, is_signed, kind == clang::BO_Rem)
      : kind == clang::BO_Shl || kind == clang::BO_Shr
          ? wide.shift(kind == clang::BO_Shl ? Op::kShl : Op::kShr, a, b[0], is_signed)
          : wide.bitwise(kind == clang::BO_And  ? Op::kAnd
                         : kind == clang::BO_Or ? Op::kOr
                                                : Op::kXor,
                         a, b);
  if (is_narrow) result = {from_wide(result, type, narrow)};
  if (target) write_components(*target, result);
  return result;
}

Expr Lowering::compare_wide(const clang::BinaryOperator& expr) {
  Operands a = widened(*expr.getLHS());
  Operands b = widened(*expr.getRHS());
  const clang::BinaryOperatorKind kind = expr.getOpcode();
  if (kind == clang::BO_GT || kind == clang::BO_LE) std::swap(a, b);
  const Expr holds =
      expr.isEqualityOp()
          ? binary(Op::kAnd, binary(Op::kEq, a[0], b[0]), binary(Op::kEq, a[1], b[1]))
          : WideArithmetic::is_less(a, b,
                                    expr.getLHS()->getType()->isSignedIntegerOrEnumerationType());
  return kind == clang::BO_NE || kind == clang::BO_LE || kind == clang::BO_GE
             ? unary(Op::kNot, holds)
             : holds;
}

}  // namespace sarek::ir::frontend
