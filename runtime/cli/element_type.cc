#include "runtime/cli/element_type.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "absl/strings/ascii.h"
#include "runtime/cli/failure.h"
#include "sarek/buffer.h"

namespace sarek::cli {
namespace {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

// Through a float that is rounded to odd, so that rounding twice does no harm.
uint16_t encode_bfloat16(double value) {
  auto narrow = static_cast<float>(value);
  if (std::fabs(narrow) > std::fabs(value)) narrow = std::nextafter(narrow, 0.0F);
  return bfloat16(std::bit_cast<float>(std::bit_cast<uint32_t>(narrow) | (narrow != value ? 1 : 0)))
      .bits;
}

uint64_t encode_float(double value, ElementType type) {
  const auto [kind, size] = type;
  if (kind == 'V') return encode_bfloat16(value);
  if (size == 2) return std::bit_cast<uint16_t>(static_cast<Half>(value));
  return size == 4 ? std::bit_cast<uint32_t>(static_cast<float>(value))
                   : std::bit_cast<uint64_t>(value);
}

template <typename Generator>
Bytes generate(size_t size, size_t count, Generator next) {
  // The slack lets every element be written as eight bytes.
  Bytes bytes(count * size + sizeof(uint64_t));
  for (size_t i = 0; i < count; ++i) {
    const uint64_t bits = next();
    std::memcpy(&bytes[i * size], &bits, sizeof bits);
  }
  bytes.resize(count * size);
  return bytes;
}

}  // namespace

double to_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

ElementType ElementType::named(const std::string& name) {
  for (const ElementType type : {ElementType{'V', 2}, ElementType{'b', 1}}) {
    if (type.name() == absl::AsciiStrToLower(name)) return type;
  }
  for (const char kind : {'f', 'i', 'u'}) {
    for (size_t size = kind == 'f' ? 2 : 1; size <= 8; size *= 2) {
      if (ElementType{kind, size}.name() == absl::AsciiStrToLower(name)) return {kind, size};
    }
  }
  fail("unknown type '", name,
       "'; the types are bf16, f16, f32, f64, bool, i8 to i64 and u8 to u64");
}

std::string ElementType::name() const {
  return kind == 'V' ? "bf16" : kind == 'b' ? "bool" : kind + std::to_string(8 * size);
}

uint64_t ElementType::encode(const Number& number) const {
  bool fits = false;
  uint64_t bits = 0;
  if (is_float()) {
    bits = encode_float(to_double(number), *this);
    fits = bits != encode_float(std::copysign(HUGE_VAL, to_double(number)), *this);
  } else if (const auto* large = std::get_if<uint64_t>(&number)) {
    bits = *large;
    fits = kind == 'u' && size == 8;
  } else if (const auto* whole = std::get_if<int64_t>(&number)) {
    bits = *whole;
    const int64_t excess = *whole >> (8 * size - 1);
    fits = kind == 'b' ? bits <= 1 : excess == 0 || excess == (kind == 'i' ? -1 : 1);
  }
  if (fits) return bits;
  fail(name(), " cannot hold ", std::visit([](auto value) { return absl::StrCat(value); }, number));
}

Bytes ElementType::repeat(const Number& number, size_t count) const {
  return generate(size, count, [bits = encode(number)] { return bits; });
}

// The standard fixes the engine's output but not the distributions', so they are spelt out.
Bytes ElementType::random(const Number& low, const Number& high, size_t count,
                          uint64_t seed) const {
  std::mt19937_64 engine(seed);
  if (is_float()) {
    return generate(size, count, [&, first = to_double(low), last = to_double(high)] {
      return encode_float(std::lerp(first, last, static_cast<double>(engine() >> 11) * 0x1p-53),
                          *this);
    });
  }
  return generate(size, count, [&, first = encode(low), values = encode(high) - encode(low) + 1] {
    return first + (values == 0 ? engine() : engine() % values);
  });
}

}  // namespace sarek::cli
