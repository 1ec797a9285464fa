// PTX's types, and the rounding of numbers to its float formats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace sarek::doubles::ptx {

using Bits = uint64_t;

constexpr Bits low_bits(unsigned count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

// The low `count` bits, of which there must be some, as a number.
constexpr int64_t extend(Bits bits, unsigned count, bool is_signed) {
  const Bits sign = Bits{is_signed} << (count - 1);
  return static_cast<int64_t>(((bits & low_bits(count)) ^ sign) - sign);
}

// To the range of an integer of `count` bits.
Bits saturate(__int128 value, unsigned count, bool is_signed);

struct Type {
  enum class Kind { kBits, kUnsigned, kSigned, kFloat };

  // Null if there is none.
  static const Type* named(std::string_view name);

  bool is_signed() const { return kind == Kind::kSigned; }
  bool is_float() const { return kind == Kind::kFloat; }
  unsigned width() const { return bits * count; }
  unsigned bytes() const { return width() / 8; }

  std::string_view name;
  Kind kind;
  unsigned bits;       // Of an element.
  unsigned count = 1;  // Of elements.
  unsigned exponent_bits = 0;
  unsigned fraction_bits = 0;  // Those of tf32 do not fill its word.
};

inline constexpr Type kPredicate = {"pred", Type::Kind::kBits, 1};
inline constexpr Type kU32 = {"u32", Type::Kind::kUnsigned, 32};
inline constexpr Type kS32 = {"s32", Type::Kind::kSigned, 32};
inline constexpr Type kU64 = {"u64", Type::Kind::kUnsigned, 64};
inline constexpr Type kF32 = {"f32", Type::Kind::kFloat, 32, 1, 8, 23};
inline constexpr Type kF64 = {"f64", Type::Kind::kFloat, 64, 1, 11, 52};

// The first four are in the order in which decoders list the modifiers.
enum class Rounding { kNearest, kZero, kDown, kUp, kNearestAway };

// How an instruction reads and writes one element of a float type. Every element is exactly a
// double. A NaN is written as the canonical one, except in f64.
struct FloatMode {
  double read(Bits bits) const {
    if (type.bits == 64) return std::bit_cast<double>(bits);
    if (type.fraction_bits == 23 && !flushes)
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    return read_fields(bits);
  }

  Bits write(double value) const {
    if (saturates) value = value > 0 ? std::fmin(value, 1) : 0;
    if (is_relu && value <= 0) value = 0;
    if (type.bits == 64) return std::bit_cast<Bits>(value);
    if (type.fraction_bits == 23 && rounding == Rounding::kNearest && !flushes &&
        !std::isnan(value))
      return std::bit_cast<uint32_t>(static_cast<float>(value));
    return write_fields(value);
  }

  // Rounds magnitude * 2^exponent.
  Bits write_scaled(bool is_negative, uint64_t magnitude, int exponent) const;

  double read_fields(Bits bits) const;
  Bits write_fields(double value) const;

  Type type;
  Rounding rounding = Rounding::kNearest;
  bool flushes = false;    // .ftz
  bool saturates = false;  // .sat
  bool is_relu = false;
  bool stays_finite = false;  // .satfinite
};

}  // namespace sarek::doubles::ptx
