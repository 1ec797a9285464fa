// Integer arithmetic. Sources arrive extended to 64 bits, as their type says.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

constexpr std::string_view kIntegers = "u16 u32 u64 s16 s32 s64";
constexpr std::string_view kIntegersAndPairs = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";

__int128 whole(Bits bits, bool is_signed) {
  return is_signed ? __int128{static_cast<int64_t>(bits)} : __int128{bits};
}

// d = function(a, b) for each element, which it gets as a number.
template <typename Compute>
Action for_elements(Decoder& in, const Type& type, Compute function) {
  const bool is_signed = type.is_signed();
  if (type.count == 1) {
    return in.compute(
        [=](Bits a, Bits b) { return function(whole(a, is_signed), whole(b, is_signed)); }, type,
        type);
  }
  return in.compute(
      [=](Bits a, Bits b) {
        const auto half = [&](int at) {
          const auto one = function(extend(a >> at, 16, is_signed), extend(b >> at, 16, is_signed));
          return (static_cast<Bits>(one) & 0xffff) << at;
        };
        return half(0) | half(16);
      },
      type, type);
}

// The part of a product that mul, mad and their forms of 24 bits keep.
struct Multiplier {
  explicit Multiplier(Decoder& in) {
    const bool is_short = in.name().ends_with("24");
    const size_t part = is_short ? in.take_one({"lo", "hi"}) : in.take_one({"lo", "hi", "wide"});
    factor = sum = in.take_type(is_short ? "u32 s32" : kIntegers);
    if (is_short) factor.bits = 24;
    if (part == 1) shift = is_short ? 16 : factor.bits;
    if (part == 2) sum.bits *= 2;
  }

  Bits operator()(Bits a, Bits b) const {
    if (shift == 0) return a * b;
    const auto wide = [&](Bits x) {
      return static_cast<unsigned __int128>(whole(x, factor.is_signed()));
    };
    return static_cast<Bits>(wide(a) * wide(b) >> shift);
  }

  Type factor = kU32;
  Type sum = kU32;
  unsigned shift = 0;
};

// add.cc, addc, sub.cc, subc, mad.cc and madc.
Action decode_with_carry(Decoder& in, bool sets_carry) {
  const bool subtracts = in.name().starts_with("sub");
  const Bits carry_mask = in.name().ends_with('c') ? 1 : 0;
  std::optional<Multiplier> multiplier;
  if (in.name().starts_with("mad")) multiplier.emplace(in);
  const Type type = multiplier ? multiplier->sum : in.take_type("u32 s32 u64 s64");
  const Slot to = in.result();
  const Operand a = in.source(type);
  const Operand factor = multiplier ? in.source(type) : Operand{};
  const Operand b = in.source(type);
  return [=](Thread& thread) {
    const Bits first =
        multiplier ? (*multiplier)(thread.get(a), thread.get(factor)) : thread.get(a);
    const __int128 second =
        __int128{thread.get(b) & b.mask} + (thread.get({kCarrySlot}) & carry_mask);
    const __int128 total = (first & a.mask) + (subtracts ? -second : second);
    thread.set(to, static_cast<Bits>(total));
    if (sets_carry) thread.set(kCarrySlot, static_cast<Bits>(total >> type.bits));
  };
}

Action decode_sum(Decoder& in) {
  const bool subtracts = in.name() == "sub";
  if (in.take("sat")) {
    return for_elements(in, in.take_type("s32"), [=](__int128 a, __int128 b) {
      return saturate(subtracts ? a - b : a + b, 32, true);
    });
  }
  if (subtracts) return for_elements(in, in.take_type(kIntegers), std::minus<__int128>());
  return for_elements(in, in.take_type(kIntegersAndPairs), std::plus<__int128>());
}

Action decode_product(Decoder& in) {
  const Multiplier times(in);
  if (in.name().starts_with("mul")) return in.compute(times, times.factor, times.factor);
  const bool saturates = times.shift != 0 && times.sum.name == "s32" && in.take("sat");
  return in.compute(
      [=](Bits a, Bits b, Bits c) {
        return saturates ? saturate(whole(times(a, b) + c, true), 32, true) : times(a, b) + c;
      },
      times.factor, times.factor, times.sum);
}

Action decode_dot_product(Decoder& in) {
  const unsigned count = in.name() == "dp4a" ? 4 : 2;
  const unsigned first_byte = count == 2 ? 2 * in.take_one({"lo", "hi"}) : 0;
  const bool is_a_signed = in.take_type("u32 s32").is_signed();
  const bool is_b_signed = in.take_type("u32 s32").is_signed();
  return in.compute(
      [=](Bits a, Bits b, Bits c) {
        const unsigned bits = 32 / count;
        for (unsigned i = 0; i < count; ++i) {
          c += extend(a >> i * bits, bits, is_a_signed) *
               extend(b >> 8 * (first_byte + i), 8, is_b_signed);
        }
        return c;
      },
      kU32, kU32, kU32);
}

}  // namespace

Action decode_integer(Decoder& in) {
  if (in.is({"add", "sub", "mad", "addc", "subc", "madc"})) {
    const bool sets_carry = in.take("cc");
    if (sets_carry || in.name().ends_with('c')) return decode_with_carry(in, sets_carry);
  }
  if (in.is({"add", "sub"})) return decode_sum(in);
  if (in.is({"mul", "mad", "mul24", "mad24"})) return decode_product(in);
  if (in.is({"dp4a", "dp2a"})) return decode_dot_product(in);
  if (in.is({"div", "rem"})) {
    // The manual leaves a division by zero to the machine, and it does not fault.
    return for_elements(in, in.take_type(kIntegers),
                        [divides = in.name() == "div"](__int128 a, __int128 b) -> __int128 {
                          return b == 0 ? -1 : divides ? a / b : a % b;
                        });
  }
  if (in.is({"min", "max"})) {
    const bool is_relu = in.take("relu");
    return for_elements(in, in.take_type(is_relu ? "s32 s16x2" : kIntegersAndPairs),
                        [is_relu, is_min = in.name() == "min"](__int128 a, __int128 b) {
                          const __int128 chosen = is_min ? std::min(a, b) : std::max(a, b);
                          return is_relu && chosen < 0 ? 0 : chosen;
                        });
  }
  if (in.is({"abs", "neg"})) {
    return in.compute(
        [always = in.name() == "neg"](Bits a) { return always || a >> 63 != 0 ? -a : a; },
        in.take_type("s16 s32 s64"));
  }
  if (!in.is({"sad"})) return {};
  const Type type = in.take_type(kIntegers);
  return in.compute(
      [is_signed = type.is_signed()](Bits a, Bits b, Bits c) {
        return c + (whole(a, is_signed) < whole(b, is_signed) ? b - a : a - b);
      },
      type, type, type);
}

}  // namespace sarek::doubles::ptx
