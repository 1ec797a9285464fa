// Comparisons, tests and selections.
#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

// Two values stand in exactly one of these relations, so a comparison is a set of them.
constexpr unsigned kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;

// The comparison of set or setp, and the predicate that it may be combined with.
class Comparison {
 public:
  Comparison(Decoder& in, const Type& type) : mode_{type} {
    mode_.flushes = type.name.starts_with('f') && type.bits != 64 && in.take("ftz");
    // In the order of their sets, from 1.
    if (type.is_float()) {
      relations_ = 1 + in.take_one({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                    "leu", "gtu", "neu", "geu"});
    } else if (const auto index = in.take_any({"lo", "eq", "ls", "hi", "ne", "hs"})) {
      relations_ = 1 + *index;
    } else {
      relations_ = 1 + in.take_one({"lt", "eq", "le", "gt", "ne", "ge"});
    }
    combination_ = in.take_any({"and", "or", "xor"});
    a_ = in.source(type);
    b_ = in.source(type);
    if (combination_) other_ = in.source(kPredicate);
  }

  bool holds(const Thread& thread, unsigned element) const {
    const Bits a = thread.get(a_) >> 16 * element;
    const Bits b = thread.get(b_) >> 16 * element;
    if (mode_.type.is_float()) return holds_for(mode_.read(a), mode_.read(b));
    return mode_.type.is_signed() ? holds_for<int64_t>(a, b) : holds_for(a, b);
  }

  bool combine(const Thread& thread, bool holds) const {
    if (!combination_) return holds;
    const bool other = thread.get(other_) != 0;
    return std::array{holds && other, holds || other, holds != other}[*combination_];
  }

 private:
  template <typename T>
  bool holds_for(T a, T b) const {
    return (relations_ & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
  }

  FloatMode mode_;
  unsigned relations_;
  std::optional<size_t> combination_;
  Operand a_, b_, other_;
};

constexpr std::string_view kComparable =
    "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

Action decode_setp(Decoder& in) {
  const Type type = in.take_type(kComparable);
  const std::array<Slot, 2> to = in.result_pair();
  return [to, is_pair = type.count == 2, comparison = Comparison(in, type)](Thread& thread) {
    const bool first = comparison.holds(thread, 0);
    const bool second = comparison.combine(thread, is_pair ? comparison.holds(thread, 1) : !first);
    thread.set(to[0], comparison.combine(thread, first));
    thread.set(to[1], second);
  };
}

Action decode_set(Decoder& in) {
  const Type result = in.take_type("u16 u32 s16 s32 f16 f16x2 bf16 bf16x2 f32");
  const Type type = in.take_type(kComparable);
  const Bits yes =
      result.is_float() ? FloatMode{result}.write(1) : low_bits(result.width() / type.count);
  const Slot to = in.result();
  return [to, yes, count = type.count, comparison = Comparison(in, type)](Thread& thread) {
    Bits all = 0;
    for (unsigned i = 0; i < count; ++i)
      all |= comparison.combine(thread, comparison.holds(thread, i)) ? yes << 16 * i : 0;
    thread.set(to, all);
  };
}

Action decode_test(Decoder& in) {
  const FloatMode mode = {in.take_type("f32 f64")};
  const size_t test =
      in.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  return in.compute(
      [=](Bits a) {
        const double x = mode.read(a);
        const bool is_subnormal =
            x != 0 && (a >> mode.type.fraction_bits & low_bits(mode.type.exponent_bits)) == 0;
        // Zero counts as normal.
        return std::array{std::isfinite(x),
                          std::isinf(x),
                          !std::isnan(x),
                          std::isnan(x),
                          std::isfinite(x) && !is_subnormal,
                          is_subnormal}[test];
      },
      mode.type);
}

}  // namespace

Action decode_comparison(Decoder& in) {
  if (in.is({"setp"})) return decode_setp(in);
  if (in.is({"set"})) return decode_set(in);
  if (in.is({"testp"})) return decode_test(in);
  if (!in.is({"selp", "slct"})) return {};
  const Type type = in.take_type("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  if (in.is({"selp"}))
    return in.compute([](Bits a, Bits b, Bits p) { return p != 0 ? a : b; }, type, type,
                      kPredicate);
  FloatMode mode = {in.take_type("s32 f32")};
  mode.flushes = mode.type.is_float() && in.take("ftz");
  return in.compute(
      [mode](Bits a, Bits b, Bits c) {
        return (mode.type.is_float() ? mode.read(c) >= 0 : c >> 63 == 0) ? a : b;
      },
      type, type, mode.type);
}

}  // namespace sarek::doubles::ptx
