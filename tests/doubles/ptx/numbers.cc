#include "tests/doubles/ptx/numbers.h"

#include <algorithm>

namespace sarek::doubles::ptx {
namespace {

using enum Type::Kind;

constexpr Type kTypes[] = {kPredicate,
                           kU32,
                           kS32,
                           kU64,
                           kF32,
                           kF64,
                           {"b8", kBits, 8},
                           {"b16", kBits, 16},
                           {"b32", kBits, 32},
                           {"b64", kBits, 64},
                           {"u8", kUnsigned, 8},
                           {"u16", kUnsigned, 16},
                           {"u16x2", kUnsigned, 16, 2},
                           {"s8", kSigned, 8},
                           {"s16", kSigned, 16},
                           {"s16x2", kSigned, 16, 2},
                           {"s64", kSigned, 64},
                           {"f16", kFloat, 16, 1, 5, 10},
                           {"f16x2", kFloat, 16, 2, 5, 10},
                           {"bf16", kFloat, 16, 1, 8, 7},
                           {"bf16x2", kFloat, 16, 2, 8, 7},
                           {"f32x2", kFloat, 32, 2, 8, 23},
                           {"tf32", kFloat, 32, 1, 8, 10},
                           {"e4m3x2", kFloat, 8, 2, 4, 3},
                           {"e5m2x2", kFloat, 8, 2, 5, 2}};

int bias_of(const Type& type) { return (1 << (type.exponent_bits - 1)) - 1; }
unsigned magnitude_bits(const Type& type) { return type.exponent_bits + type.fraction_bits; }
unsigned padding_of(const Type& type) { return type.bits - 1 - magnitude_bits(type); }

// e4m3 has no infinity, and uses all but the last code of its highest binade for numbers.
bool has_infinity(const Type& type) { return type.exponent_bits != 4; }
Bits largest_code(const Type& type) {
  return has_infinity(type) ? (low_bits(type.exponent_bits) << type.fraction_bits) - 1
                            : low_bits(magnitude_bits(type)) - 1;
}

Bits with_sign(const Type& type, bool is_negative, Bits code) {
  return Bits{is_negative} << (type.bits - 1) | code << padding_of(type);
}

}  // namespace

Bits saturate(__int128 value, unsigned count, bool is_signed) {
  const __int128 most = low_bits(is_signed ? count - 1 : count);
  return static_cast<Bits>(std::clamp<__int128>(value, is_signed ? -most - 1 : 0, most));
}

const Type* Type::named(std::string_view name) {
  const Type* found = std::ranges::find(kTypes, name, &Type::name);
  return found != std::end(kTypes) ? found : nullptr;
}

double FloatMode::read_fields(Bits bits) const {
  const Bits code = bits >> padding_of(type) & low_bits(magnitude_bits(type));
  const int field = static_cast<int>(code >> type.fraction_bits);
  double size = 0;
  if (code > largest_code(type)) {
    size = has_infinity(type) && code == largest_code(type) + 1 ? INFINITY : NAN;
  } else if (field != 0 || !flushes) {
    const Bits units = (code & low_bits(type.fraction_bits)) | Bits{field != 0}
                                                                   << type.fraction_bits;
    const Bits unit_field = 1023 + std::max(field, 1) - bias_of(type) - type.fraction_bits;
    size = static_cast<double>(units) * std::bit_cast<double>(unit_field << 52);
  }
  return (bits >> (type.bits - 1) & 1) != 0 ? -size : size;
}

Bits FloatMode::write_fields(double value) const {
  if (std::isnan(value)) return with_sign(type, false, low_bits(magnitude_bits(type)));
  if (std::isinf(value))
    return with_sign(type, value < 0, largest_code(type) + (stays_finite ? 0 : 1));
  const Bits bits = std::bit_cast<Bits>(value);
  const int field = static_cast<int>(bits >> 52 & 0x7ff);
  return write_scaled(std::signbit(value), (bits & low_bits(52)) | Bits{field != 0} << 52,
                      std::max(field, 1) - 1075);
}

Bits FloatMode::write_scaled(bool is_negative, uint64_t magnitude, int exponent) const {
  if (magnitude == 0) return with_sign(type, is_negative, 0);
  const int binade =
      std::max(exponent + static_cast<int>(std::bit_width(magnitude)) - 1, 1 - bias_of(type));
  const int dropped = binade - static_cast<int>(type.fraction_bits) - exponent;
  // In units of the last place, with 64 bits after the point. Far below that, only "some" matters.
  const unsigned __int128 units =
      dropped > 64 ? 1 : static_cast<unsigned __int128>(magnitude) << (64 - dropped);
  const auto rest = static_cast<Bits>(units);
  Bits code = (static_cast<Bits>(binade + bias_of(type) - 1) << type.fraction_bits) +
              static_cast<Bits>(units >> 64);

  constexpr Bits kHalf = Bits{1} << 63;
  const bool is_inwards =
      rounding == Rounding::kZero || rounding == (is_negative ? Rounding::kUp : Rounding::kDown);
  if (rounding == Rounding::kNearest) {
    code += rest > kHalf || (rest == kHalf && code % 2 != 0);
  } else if (rounding == Rounding::kNearestAway) {
    code += rest >= kHalf;
  } else {
    code += !is_inwards && rest != 0;
  }
  if (code > largest_code(type)) code = largest_code(type) + (is_inwards || stays_finite ? 0 : 1);
  if (flushes && code >> type.fraction_bits == 0) code = 0;
  return with_sign(type, is_negative, code);
}

}  // namespace sarek::doubles::ptx
