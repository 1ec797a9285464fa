// cvt.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

double round_to_whole(double x, Rounding rounding) {
  if (rounding == Rounding::kNearest) return std::rint(x);
  if (rounding == Rounding::kZero) return std::trunc(x);
  return rounding == Rounding::kDown ? std::floor(x) : std::ceil(x);
}

Action decode_pack(Decoder& in) {
  in.take_one({"sat"});
  const size_t index = in.take_one({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  const unsigned bits = 2 << index / 2;
  in.take_type("s32");
  const auto pack = [=](Bits a, Bits b, Bits rest = 0) {
    const auto narrow = [&](Bits x) {
      return saturate(static_cast<int64_t>(x), bits, index % 2 != 0) & low_bits(bits);
    };
    return (rest << bits | narrow(a)) << bits | narrow(b);
  };
  return bits == 16 ? in.compute(pack, kS32, kS32)
                    : in.compute(pack, kS32, kS32, in.take_type("b32"));
}

Action between_integers(Decoder& in, const Type& to, const Type& from) {
  return in.compute(
      [to, is_signed = from.is_signed(), saturates = in.take("sat")](Bits a) -> Bits {
        if (!saturates) return extend(a, to.bits, to.is_signed());
        return saturate(is_signed ? __int128{static_cast<int64_t>(a)} : __int128{a}, to.bits,
                        to.is_signed());
      },
      from);
}

Action float_to_integer(Decoder& in, const Type& to, const FloatMode& from) {
  const auto rounding = static_cast<Rounding>(in.take_one({"rni", "rzi", "rmi", "rpi"}));
  in.take("sat");  // It does anyway.
  const Bits for_nan = to.bits == 64 || from.type.bits == 64
                           ? extend(Bits{1} << (to.bits - 1), to.bits, to.is_signed())
                           : 0;
  return in.compute(
      [=](Bits a) {
        const double x = round_to_whole(from.read(a), rounding);
        if (std::isnan(x)) return for_nan;
        return saturate(static_cast<__int128>(std::clamp(x, -0x1p64, 0x1p64)), to.bits,
                        to.is_signed());
      },
      from.type);
}

Action integer_to_float(Decoder& in, FloatMode to, const Type& from) {
  to.rounding = static_cast<Rounding>(in.take_one({"rn", "rz", "rm", "rp"}));
  return in.compute(
      [to, is_signed = from.is_signed()](Bits a) {
        const bool is_negative = is_signed && a >> 63 != 0;
        const Bits bits = to.write_scaled(is_negative, is_negative ? -a : a, 0);
        return to.saturates ? to.write(to.read(bits)) : bits;
      },
      from);
}

Action between_floats(Decoder& in, FloatMode to, const FloatMode& from) {
  if (to.type.name == from.type.name) {
    if (const auto index = in.take_any({"rni", "rzi", "rmi", "rpi"})) {
      return in.compute(
          [=](Bits a) {
            return to.write(round_to_whole(from.read(a), static_cast<Rounding>(*index)));
          },
          from.type);
    }
  }
  const std::optional<size_t> rounding = in.take_any({"rn", "rz", "rm", "rp", "rna"});
  if (!rounding && to.type.bits < from.type.bits) in.refuse("a rounding is missing");
  to.rounding = static_cast<Rounding>(rounding.value_or(0));
  if (to.type.fraction_bits <= 10) {
    to.is_relu = in.take("relu");
    to.stays_finite = in.take("satfinite");
  }
  if (to.type.bits == 8 && !to.stays_finite) in.refuse(".satfinite is missing");
  const auto one = [=](Bits a) { return to.write(from.read(a)); };
  const auto two = [one, bits = to.type.bits](Bits high, Bits low) {
    return one(high) << bits | one(low);
  };
  if (to.type.count < from.type.count) in.refuse("a pair cannot become one value");
  if (to.type.count == 1) return in.compute(one, from.type);
  if (from.type.count == 1) return in.compute(two, from.type, from.type);
  return in.compute([two, bits = from.type.bits](Bits a) { return two(a >> bits, a); }, from.type);
}

}  // namespace

Action decode_conversion(Decoder& in) {
  if (!in.is({"cvt"})) return {};
  if (in.take("pack")) return decode_pack(in);
  FloatMode to = {in.take_type()};
  FloatMode from = {in.take_type()};
  const bool flushes = (to.type.name == "f32" || from.type.name == "f32") && in.take("ftz");
  for (FloatMode* each : {&to, &from}) each->flushes = flushes && each->type.name == "f32";
  if (!to.type.is_float()) {
    return from.type.is_float() ? float_to_integer(in, to.type, from)
                                : between_integers(in, to.type, from.type);
  }
  to.saturates = in.take("sat");
  return from.type.is_float() ? between_floats(in, to, from) : integer_to_float(in, to, from.type);
}

}  // namespace sarek::doubles::ptx
