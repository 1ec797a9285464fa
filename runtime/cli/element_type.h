// The element types of program files, and their values as bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace sarek::cli {

using Bytes = std::vector<std::byte>;

// Whole numbers are integers however they were spelt, and only large ones are unsigned.
using Number = std::variant<int64_t, uint64_t, double>;

struct ElementType {
  char kind;  // As in a .npy file: 'f', 'i', 'u', 'b' for bool, or 'V' for bf16, which NumPy lacks.
  size_t size;

  // Throws unless `name` is like "f32", in any case.
  static ElementType named(const std::string& name);
  std::string name() const;
  bool is_float() const { return kind == 'f' || kind == 'V'; }

  // The element's bytes, in the low end. Throws if the type cannot hold the number.
  uint64_t encode(const Number& number) const;

  Bytes repeat(const Number& number, size_t count) const;
  // Uniform between the two, which integers include.
  Bytes random(const Number& low, const Number& high, size_t count, uint64_t seed) const;

  friend bool operator==(const ElementType&, const ElementType&) = default;
};

double to_double(const Number& number);

}  // namespace sarek::cli
