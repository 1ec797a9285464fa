#include "ir/passes/expand_packed.h"

#include <utility>

namespace sarek::ir {
namespace {

constexpr uint32_t kCanonicalNan = 0x7fff;  // Of both 16-bit floats.

Expr shifted(Op direction, const Expr& value, int count) {
  return count == 0 ? value : binary(direction, value, constant(value->type, count));
}
Expr masked(const Expr& value, uint32_t mask) { return binary(Op::kAnd, value, word(mask)); }
Expr is_nan(const Expr& x) { return binary(Op::kNe, x, x); }
Expr real(double value) { return float_constant(kF32, value); }

// The numbers are computed one by one: integers as i32s, in which no result of two overflows, and
// floats as f32s, which are exact enough that rounding twice is the same as rounding once.
class PackedExpander {
 public:
  PackedExpander(const ExprNode& node, absl::FunctionRef<Expr(Expr)> hold)
      : which_(node.packed()), type_(node.type), hold_(hold) {
    for (const Expr& operand : node.operands)
      operands_.push_back(operand->operands.empty() ? operand : hold(operand));
  }

  Expr expand() const {
    const bool sums = which_.op == PackedOp::kSumAbsDiff || which_.op == PackedOp::kDot;
    const int bits = which_.op == PackedOp::kWiden ? 16 : which_.bits();
    Expr whole;
    for (int index = 0; index * bits < type_.bits(); ++index) {
      Expr part = convert(kU32, result(index));
      if (!sums) part = shifted(Op::kShl, masked(part, (1U << bits) - 1), index * bits);
      whole = whole ? binary(sums ? Op::kAdd : Op::kOr, whole, part) : part;
    }
    return which_.op == PackedOp::kDot ? binary(Op::kAdd, whole, operands_[2])
                                       : convert(type_, whole);
  }

 private:
  Expr number(size_t operand, int index) const {
    const Expr& whole = operands_[operand];
    if (which_.packing == Packing::kBfloats) {
      const Expr bits = convert(kU32, whole);
      return hold_(
          bitcast(kF32, index == 0 ? shifted(Op::kShl, bits, 16) : masked(bits, 0xffff0000)));
    }
    if (which_.packing == Packing::kHalves)
      return hold_(
          convert(kF32, bitcast(kF16, convert(kU16, shifted(Op::kShr, whole, 16 * index)))));
    // Shifts keep it in 32 bits, where a processor's vectors need no shuffles.
    const int bits = which_.bits();
    const Expr top = shifted(Op::kShl, convert(which_.is_signed() ? kI32 : kU32, whole),
                             32 - bits * (index + 1));
    return hold_(convert(kI32, shifted(Op::kShr, top, 32 - bits)));
  }

  // Only its low bits count.
  Expr result(int index) const {
    const auto a = [&] { return number(0, index); };
    const auto b = [&] { return number(1, index); };
    // Operands are held in a fixed order, so that the code does not depend on our compiler.
    const auto both = [&](Op op) { return operation(op, {a(), b()}); };
    switch (which_.op) {
      case PackedOp::kAdd: return encoded(both(Op::kAdd));
      case PackedOp::kSub: return encoded(both(Op::kSub));
      case PackedOp::kDot:
      case PackedOp::kMul: return encoded(both(Op::kMul));
      case PackedOp::kFma: return encoded(odd_fma({a(), b(), number(2, index)}));
      case PackedOp::kMin: return extreme(both(Op::kMin));
      case PackedOp::kMax: return extreme(both(Op::kMax));
      case PackedOp::kEq: return mask_where(both(Op::kEq));
      case PackedOp::kNe: return mask_where(both(Op::kNe));
      case PackedOp::kLt: return mask_where(both(Op::kLt));
      case PackedOp::kLe: return mask_where(both(Op::kLe));
      case PackedOp::kSaturatingAdd: return saturated(both(Op::kAdd));
      case PackedOp::kSaturatingSub: return saturated(both(Op::kSub));
      case PackedOp::kSumAbsDiff:
      case PackedOp::kAbsDiff: return unary(Op::kAbs, both(Op::kSub));
      case PackedOp::kAverage: return halved_outwards(hold_(both(Op::kAdd)));
      case PackedOp::kFloorAverage: return shifted(Op::kShr, both(Op::kAdd), 1);
      case PackedOp::kPermute:
        return picked_byte(hold_(shifted(Op::kShr, operands_[2], 4 * index)));
      case PackedOp::kNarrow: return encoded(operands_[index]);
      case PackedOp::kWiden: break;
    }
    return half_of_fp8(convert(kU32, a()));
  }

  static Expr mask_where(const Expr& condition) {
    return unary(Op::kNeg, convert(kI32, condition));
  }

  static Expr halved_outwards(const Expr& sum) {
    const Expr is_positive = convert(kI32, binary(Op::kLe, constant(kI32, 0), sum));
    return shifted(Op::kShr, binary(Op::kAdd, sum, is_positive), 1);
  }

  Expr saturated(const Expr& value) const {
    const Type narrow = integer_type(which_.bits() / 8, which_.is_signed());
    const auto bound = [](Wide end) { return constant(kI32, static_cast<Bits>(end)); };
    return binary(Op::kMin, binary(Op::kMax, value, bound(narrow.min())), bound(narrow.max()));
  }

  Expr picked_byte(const Expr& pick) const {
    const Expr source =
        select(binary(Op::kEq, masked(pick, 4), word(0)), operands_[0], operands_[1]);
    return binary(Op::kShr, source, shifted(Op::kShl, masked(pick, 3), 3));
  }

  Expr extreme(const Expr& value) const {
    if (which_.packing != Packing::kHalves) return encoded(value);
    const Expr x = hold_(value);
    return select(is_nan(x), constant(kU16, kCanonicalNan), encoded(x));
  }

  // The bits of the nearest number of the packing.
  Expr encoded(const Expr& value) const {
    if (!which_.is_float()) return value;
    if (which_.packing == Packing::kHalves) return bitcast(kU16, convert(kF16, value));
    const Expr x = hold_(value);
    if (which_.packing == Packing::kBfloats)
      return select(is_nan(x), word(kCanonicalNan), rounded_to_even(bitcast(kU32, x), 16));

    const bool is_e4m3 = which_.packing == Packing::kE4M3;
    const Expr size = hold_(unary(Op::kAbs, x));
    const Expr normal = binary(Op::kSub, rounded_to_even(bitcast(kU32, size), is_e4m3 ? 20 : 21),
                               word(is_e4m3 ? 120 << 3 : 112 << 2));
    const Expr denormal =
        convert(kU32, unary(Op::kRint, binary(Op::kMul, size, real(is_e4m3 ? 0x1p9 : 0x1p16))));
    const Expr code =
        select(binary(Op::kLt, size, real(is_e4m3 ? 0x1p-6 : 0x1p-14)), denormal, normal);
    const Expr sign = masked(shifted(Op::kShr, bitcast(kU32, x), 24), 0x80);
    return select(is_nan(x), word(0x7f),
                  binary(Op::kOr, binary(Op::kMin, code, word(is_e4m3 ? 0x7e : 0x7b)), sign));
  }

  static Expr rounded_to_even(const Expr& bits, int dropped) {
    const Expr bias = binary(Op::kAdd, masked(shifted(Op::kShr, bits, dropped), 1),
                             word((1U << (dropped - 1)) - 1));
    return shifted(Op::kShr, binary(Op::kAdd, bits, bias), dropped);
  }

  // E4M3 has no infinity, and one NaN of each sign.
  Expr half_of_fp8(const Expr& code) const {
    const Expr size = masked(code, 0x7f);
    if (which_.packing == Packing::kE5M2)
      return select(binary(Op::kLt, word(0x7c), size), word(kCanonicalNan),
                    shifted(Op::kShl, code, 8));
    const Expr small =
        binary(Op::kOr, shifted(Op::kShl, masked(code, 0x80), 8), shifted(Op::kShl, size, 7));
    const Expr value =
        binary(Op::kMul, convert(kF32, bitcast(kF16, convert(kU16, small))), real(256));
    return select(binary(Op::kEq, size, word(0x7f)), constant(kU16, kCanonicalNan),
                  bitcast(kU16, convert(kF16, value)));
  }

  // It rounds to odd, so that the later rounding is the only one that shows. The product is exact,
  // unless that of two bf16s leaves the range.
  Expr odd_fma(const Operands& factors_and_addend) const {
    const auto minus = [](const Expr& x, const Expr& y) { return binary(Op::kSub, x, y); };
    const bool may_leave_range = which_.packing == Packing::kBfloats;
    const Expr zero = real(0);
    const Expr& addend = factors_and_addend[2];
    const Expr product = hold_(binary(Op::kMul, factors_and_addend[0], factors_and_addend[1]));
    const Expr sum = hold_(may_leave_range ? operation(Op::kFma, factors_and_addend)
                                           : binary(Op::kAdd, product, addend));
    const Expr part = hold_(minus(sum, product));
    const Expr lost =
        hold_(binary(Op::kAdd, minus(product, minus(sum, part)), minus(addend, part)));
    const Expr bits = bitcast(kU32, sum);
    const Expr has_grown = shifted(Op::kShr, binary(Op::kXor, bits, bitcast(kU32, lost)), 31);
    const Expr odd = binary(Op::kOr, minus(bits, has_grown), word(1));
    // A device's fma may flush a sum that its subtraction keeps.
    const Expr size = may_leave_range ? select(binary(Op::kEq, sum, zero), zero, lost) : lost;
    return bitcast(kF32, select(binary(Op::kLt, zero, unary(Op::kAbs, size)), odd, bits));
  }

  const Packed which_;
  const Type type_;
  const absl::FunctionRef<Expr(Expr)> hold_;
  Operands operands_;
};

}  // namespace

Expr expand_packed(const ExprNode& node, absl::FunctionRef<Expr(Expr)> hold) {
  return PackedExpander(node, hold).expand();
}

}  // namespace sarek::ir
