// Logic, shifts, bit fields and byte permutes.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

constexpr Bits kNoBit = 0xffffffff;

// Whether a count beyond 31 is taken for 32, or wraps.
struct Count {
  explicit Count(Decoder& in) : clamps(in.take_one({"wrap", "clamp"}) == 1) {}
  unsigned operator()(Bits count) const { return clamps ? std::min<Bits>(count, 32) : count % 32; }

  bool clamps;
};

Action decode_logic(Decoder& in) {
  const Type type = in.take_type("pred b16 b32 b64");
  if (in.is({"and"})) return in.compute(std::bit_and<Bits>(), type, type);
  if (in.is({"or"})) return in.compute(std::bit_or<Bits>(), type, type);
  if (in.is({"xor"})) return in.compute(std::bit_xor<Bits>(), type, type);
  if (in.is({"not"})) return in.compute(std::bit_not<Bits>(), type);
  return in.compute(std::logical_not<Bits>(), type);
}

Bits look_up_logic(Bits a, Bits b, Bits c, Bits table) {
  Bits result = 0;
  for (int row = 0; row < 8; ++row) {
    const auto as_in_row = [&](Bits x, int bit) { return (row & bit) != 0 ? x : ~x; };
    if ((table >> row & 1) != 0) result |= as_in_row(a, 4) & as_in_row(b, 2) & as_in_row(c, 1);
  }
  return result;
}

Action decode_shift(Decoder& in) {
  if (in.is({"shf"})) {
    const bool is_left = in.take_one({"r", "l"}) == 1;
    const Type type = in.take_type("b32");
    return in.compute(
        [is_left, count = Count(in)](Bits low, Bits high, Bits by) {
          return (high << 32 | low) >> (is_left ? 32 - count(by) : count(by));
        },
        type, type, kU32);
  }
  if (in.is({"shl"})) {
    return in.compute([](Bits a, Bits by) { return by < 64 ? a << by : 0; },
                      in.take_type("b16 b32 b64"), kU32);
  }
  const Type type = in.take_type("b16 b32 b64 u16 u32 u64 s16 s32 s64");
  if (!type.is_signed())
    return in.compute([](Bits a, Bits by) { return by < 64 ? a >> by : 0; }, type, kU32);
  return in.compute(
      [](Bits a, Bits by) { return static_cast<int64_t>(a) >> std::min<Bits>(by, 63); }, type,
      kU32);
}

Action decode_field(Decoder& in) {
  if (in.is({"bmsk"})) {
    const Type type = in.take_type("b32");
    return in.compute(
        [count = Count(in)](Bits at, Bits size) { return low_bits(count(size)) << count(at); },
        type, type);
  }
  if (in.is({"bfi"})) {
    const Type type = in.take_type("b32 b64");
    return in.compute(
        [](Bits field, Bits into, Bits at, Bits size) {
          if (at % 256 >= 64) return into;
          const Bits mask = low_bits(size % 256) << at % 256;
          return (into & ~mask) | (field << at % 256 & mask);
        },
        type, type, kU32, kU32);
  }
  const Type type = in.take_type(in.is({"bfe"}) ? "u32 u64 s32 s64" : "u32 s32");
  const bool is_signed = type.is_signed();
  const auto low_field = [=](Bits a, unsigned size) {
    return size == 0 ? 0 : extend(a, std::min(size, 64U), is_signed);
  };
  if (in.is({"szext"})) {
    return in.compute(
        [low_field, count = Count(in)](Bits a, Bits size) { return low_field(a, count(size)); },
        type, kU32);
  }
  return in.compute(
      [=](Bits a, Bits at, Bits size) {
        const __int128 extended = is_signed ? __int128{static_cast<int64_t>(a)} : __int128{a};
        return low_field(static_cast<Bits>(extended >> std::min<Bits>(at % 256, 64)), size % 256);
      },
      type, kU32, kU32);
}

Bits find_nth_set(Bits mask, Bits base, Bits offset) {
  const auto wanted = static_cast<int64_t>(offset);
  if (wanted == 0) return base < 32 && (mask >> base & 1) != 0 ? base : kNoBit;
  int64_t left = std::abs(wanted);
  for (Bits at = base; at < 32; at += wanted > 0 ? 1 : -1) {
    if ((mask >> at & 1) != 0 && --left == 0) return at;
  }
  return kNoBit;
}

Action decode_count(Decoder& in) {
  if (in.is({"fns"})) return in.compute(find_nth_set, in.take_type("b32"), kU32, kS32);
  const Type type = in.take_type(in.is({"bfind"}) ? "u32 u64 s32 s64" : "b32 b64");
  const unsigned bits = type.bits;
  if (in.is({"popc"})) return in.compute([](Bits a) { return std::popcount(a); }, type);
  if (in.is({"clz"})) return in.compute([=](Bits a) { return bits - std::bit_width(a); }, type);
  if (in.is({"brev"})) {
    return in.compute(
        [=](Bits a) {
          Bits reversed = 0;
          for (unsigned i = 0; i < bits; ++i) reversed = reversed << 1 | (a >> i & 1);
          return reversed;
        },
        type);
  }
  return in.compute(
      [bits, is_signed = type.is_signed(), gives_shift = in.take("shiftamt")](Bits a) {
        const Bits length = std::bit_width(is_signed && a >> 63 != 0 ? ~a : a);
        return length == 0 ? kNoBit : gives_shift ? bits - length : length - 1;
      },
      type);
}

Action decode_permute(Decoder& in) {
  // Each mode stands for four selectors of the generic form.
  static constexpr uint16_t kSelectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  const Type type = in.take_type("b32");
  return in.compute(
      [mode = in.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"})](Bits a, Bits b, Bits c) {
        const Bits selector = mode ? kSelectors[*mode][c % 4] : c;
        Bits result = 0;
        for (int i = 0; i < 4; ++i) {
          const Bits choice = selector >> 4 * i;
          const Bits byte = (b << 32 | a) >> 8 * (choice & 7) & 0xff;
          result |= ((choice & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
        }
        return result;
      },
      type, type, type);
}

}  // namespace

Action decode_bitwise(Decoder& in) {
  if (in.is({"and", "or", "xor", "not", "cnot"})) return decode_logic(in);
  if (in.is({"shl", "shr", "shf"})) return decode_shift(in);
  if (in.is({"bfe", "bfi", "bmsk", "szext"})) return decode_field(in);
  if (in.is({"popc", "clz", "brev", "bfind", "fns"})) return decode_count(in);
  if (in.is({"prmt"})) return decode_permute(in);
  if (in.is({"lop3"})) return in.compute(look_up_logic, in.take_type("b32"), kU32, kU32, kU32);
  return {};
}

}  // namespace sarek::doubles::ptx
