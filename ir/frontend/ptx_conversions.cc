// PTX's cvt.
#include "ir/frontend/ptx_translator.h"

namespace sarek::ir::frontend {

// From one f32, two of them, or a pair of halves. The first operand goes to the upper part.
Expr PtxTranslator::to_narrow_floats(const PtxType& to, const PtxType& from) {
  const bool is_fp8 = *to.packing >= Packing::kE4M3;
  allow(" rn relu satfinite ");
  Operands parts;
  if (from.is_pair && from.packing == Packing::kHalves && is_fp8) {
    for (const uint32_t shift : {0, 16})
      parts.push_back(
          convert(kF32, bitcast(kF16, convert(kU16, binary(Op::kShr, in(1, kU32), word(shift))))));
  } else if (from.held == kF32) {
    parts = {in(to.is_pair ? 2 : 1, kF32), in(1, kF32)};
  } else {
    reject();
  }
  const Expr largest = float_constant(kF32, to.packing == Packing::kHalves ? 65504 : 0x1.fep127);
  for (Expr& part : parts) {
    // Comparisons leave a NaN as it is.
    const auto limit = [&](const Expr& is_beyond, const Expr& end) {
      part = out_.hold(select(is_beyond, end, part));
    };
    if (has("relu")) limit(binary(Op::kLe, part, float_constant(kF32, 0)), float_constant(kF32, 0));
    if (has("satfinite") && !is_fp8)
      limit(binary(Op::kLt, largest, unary(Op::kAbs, part)), binary(Op::kCopySign, largest, part));
  }
  return convert(to.held, packed({PackedOp::kNarrow, *to.packing}, parts));
}

void PtxTranslator::conversion() {
  static constexpr std::pair<const char*, Op> kToWhole[] = {
      {"rni", Op::kRint}, {"rzi", Op::kTrunc}, {"rmi", Op::kFloor}, {"rpi", Op::kCeil}};
  const PtxType to = type_at(0);
  const PtxType from = type_at(1);
  if (has("tf32")) {
    allow(" rna ");
    if (!has("rna")) reject();
    const Expr bits = in(1, kU32);
    const Expr is_nan = binary(Op::kLt, word(0x7f800000), binary(Op::kAnd, bits, word(0x7fffffff)));
    return give(binary(Op::kAnd,
                       select(is_nan, word(0x7fffffff), binary(Op::kAdd, bits, word(0x1000))),
                       word(0xffffe000)));
  }
  if (from.is_pair && from.packing >= Packing::kE4M3 && to.is_pair &&
      to.packing == Packing::kHalves) {
    allow(" rn ");
    return give(packed({PackedOp::kWiden, *from.packing}, {in(1, kU16)}));
  }
  if (to.packing &&
      (to.is_pair || to.packing != Packing::kHalves || has("relu") || has("satfinite")))
    return give(to_narrow_floats(to, from));
  if (from.is_pair) reject();
  allow(" rn rz rm rp rni rzi rmi rpi ftz sat ");
  Expr value = in(1, from.held);
  if (from.packing)
    value = from.packing == Packing::kHalves
                ? convert(kF32, bitcast(kF16, value))
                : bitcast(kF32, binary(Op::kShl, convert(kU32, value), word(16)));
  value = flushed(value);
  for (const auto& [qualifier, op] : kToWhole) {
    if (has(qualifier) && value->type.is_float()) value = unary(op, value);
  }
  const Type type = to.packing ? kF16 : to.held;
  if (type.is_float()) {
    // Rounding keeps the order, so it may as well come last.
    if (has("sat") && !value->type.is_float()) reject();
    value = out_.hold(saturated(value));
    const bool is_exact = value->type.is_float() && value->type.size() <= type.size();
    const char* mode = is_exact    ? ""
                       : has("rz") ? "_rtz"
                       : has("rm") ? "_rtn"
                       : has("rp") ? "_rtp"
                                   : "";
    return give(bitcast(to.held, flushed(rounded(type, value, mode, out_))));
  }
  if (has("sat") && value->type.is_integer()) {
    const auto bound = [&](Wide limit) {
      return constant(from.held,
                      static_cast<Bits>(std::clamp(limit, from.held.min(), from.held.max())));
    };
    value = clamped(value, bound(type.min()), bound(type.max()));
  }
  if (!value->type.is_float() || (type.size() < 8 && value->type == kF32))
    return give(convert(type, value));
  value = out_.hold(value);
  give(select(binary(Op::kEq, value, value), convert(type, value),
              constant(type, Bits{1} << (type.bits() - 1))));
}

}  // namespace sarek::ir::frontend
