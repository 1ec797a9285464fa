#include "ir/value.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace sarek::ir {
namespace {

double half_to_double(Bits bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31;
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) {
    magnitude = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  } else if (exponent != 0) {
    magnitude = std::ldexp(fraction + 1024, exponent - 25);
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

Bits double_to_half(double value) {
  const Bits sign = std::signbit(value) ? 0x8000 : 0;
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7e00;
  if (magnitude >= 65520) return sign | 0x7c00;
  const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
  // A significand that rounds up to 2048 carries into the exponent field, as it should.
  const auto significand = static_cast<Bits>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  return sign | ((static_cast<Bits>(exponent + 14) << 10) + significand);
}

Bits encode(float value) { return std::bit_cast<uint32_t>(value); }
Bits encode(double value) { return std::bit_cast<uint64_t>(value); }
float as_float(Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

template <typename Float>
Float pick_extreme(Float a, Float b, bool smaller) {
  if (std::isnan(a)) return b;
  if (std::isnan(b)) return a;
  const bool a_is_smaller = a == b ? std::signbit(a) : a < b;
  return a_is_smaller == smaller ? a : b;
}

template <typename Float>
Bits evaluate_float(Op op, Float a, Float b, Float c) {
  switch (op) {
    case Op::kNeg: return encode(-a);
    case Op::kAbs: return encode(std::fabs(a));
    case Op::kAdd: return encode(a + b);
    case Op::kSub: return encode(a - b);
    case Op::kMul: return encode(a * b);
    case Op::kDiv: return encode(a / b);
    case Op::kMin: return encode(pick_extreme(a, b, true));
    case Op::kMax: return encode(pick_extreme(a, b, false));
    case Op::kEq: return a == b;
    case Op::kNe: return a != b;
    case Op::kLt: return a < b;
    case Op::kLe: return a <= b;
    case Op::kFma: return encode(std::fma(a, b, c));
    case Op::kSqrt: return encode(std::sqrt(a));
    case Op::kFloor: return encode(std::floor(a));
    case Op::kCeil: return encode(std::ceil(a));
    case Op::kTrunc: return encode(std::trunc(a));
    case Op::kRound: return encode(std::round(a));
    case Op::kRint: return encode(std::nearbyint(a));
    case Op::kCopySign: return encode(std::copysign(a, b));
    case Op::kNot:
    case Op::kMulHigh:
    case Op::kRem:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kShl:
    case Op::kShr:
    case Op::kPopCount:
    case Op::kLeadingZeros: break;  // The verifier allows these on integers only.
  }
  return 0;
}

// The result before it is wrapped to its type.
uint64_t evaluate_integer(Op op, Type type, Bits a, Bits b) {
  __extension__ using UnsignedWide = unsigned __int128;
  const Wide x = to_integer(type, a);
  const Wide y = to_integer(type, b);
  const auto shift = static_cast<int>(b & (type.bits() - 1));
  const uint64_t own_bits = a & (~uint64_t{0} >> (64 - type.bits()));
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kNot: return ~a;
    case Op::kAbs: return x < 0 ? -a : a;
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kMulHigh:
      return static_cast<uint64_t>((static_cast<UnsignedWide>(x) * y) >> type.bits());
    case Op::kDiv: return y == 0 ? 0 : static_cast<uint64_t>(x / y);
    case Op::kRem: return y == 0 ? a : static_cast<uint64_t>(x % y);
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShl: return a << shift;
    case Op::kShr: return static_cast<uint64_t>(x >> shift);
    case Op::kMin: return x < y ? a : b;
    case Op::kMax: return x < y ? b : a;
    case Op::kEq: return x == y;
    case Op::kNe: return x != y;
    case Op::kLt: return x < y;
    case Op::kLe: return x <= y;
    case Op::kPopCount: return std::popcount(own_bits);
    case Op::kLeadingZeros: return type.bits() - std::bit_width(own_bits);
    case Op::kFma:
    case Op::kSqrt:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
    case Op::kRint:
    case Op::kCopySign: break;  // The verifier allows these on floats only.
  }
  return 0;
}

Bits saturate(Type to, double value) {
  if (std::isnan(value)) return 0;
  const auto whole = static_cast<Wide>(std::clamp(value, -0x1p65, 0x1p65));
  return static_cast<Bits>(std::clamp(whole, to.min(), to.max()));
}

}  // namespace

double to_double(Type type, Bits bits) {
  if (type == kF16) return half_to_double(bits);
  return type == kF32 ? as_float(bits) : std::bit_cast<double>(bits);
}

Bits from_double(Type type, double value) {
  if (type == kF16) return double_to_half(value);
  return type == kF32 ? encode(static_cast<float>(value)) : encode(value);
}

Bits evaluate(Op op, Type operand_type, Bits a, Bits b, Bits c) {
  if (operand_type == kF32) return evaluate_float(op, as_float(a), as_float(b), as_float(c));
  if (operand_type == kF64) {
    return evaluate_float(op, to_double(kF64, a), to_double(kF64, b), to_double(kF64, c));
  }
  return wrap(operand_type, evaluate_integer(op, operand_type, a, b));
}

Bits evaluate_conversion(Type from, Type to, Bits value) {
  if (from.is_float()) {
    const double number = to_double(from, value);
    if (to.is_bool()) return number != 0;
    return to.is_float() ? from_double(to, number) : saturate(to, number);
  }
  if (to.is_bool()) return value != 0;
  if (!to.is_float()) return wrap(to, value);
  const Wide number = to_integer(from, value);
  // Going through double would round a 64-bit integer twice.
  if (to == kF32) return encode(static_cast<float>(number));
  return from_double(to, static_cast<double>(number));
}

Bits evaluate_atomic(AtomicOp op, Type type, Bits old, Bits value, Bits expected) {
  switch (op) {
    case AtomicOp::kClock:
    case AtomicOp::kAdd: return evaluate(Op::kAdd, type, old, value);
    case AtomicOp::kSub: return evaluate(Op::kSub, type, old, value);
    case AtomicOp::kMin: return evaluate(Op::kMin, type, old, value);
    case AtomicOp::kMax: return evaluate(Op::kMax, type, old, value);
    case AtomicOp::kAnd: return old & value;
    case AtomicOp::kOr: return old | value;
    case AtomicOp::kXor: return old ^ value;
    case AtomicOp::kExchange: return value;
    case AtomicOp::kCompareExchange: return old == expected ? value : old;
    case AtomicOp::kIncrementWrap: return old >= value ? 0 : old + 1;
    case AtomicOp::kDecrementWrap: return old == 0 || old > value ? value : old - 1;
    case AtomicOp::kAddHalves:
    case AtomicOp::kAddBfloats: break;
  }
  return old;
}

}  // namespace sarek::ir
