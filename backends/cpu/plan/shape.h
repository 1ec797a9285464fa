// How a value differs between the lanes of a chunk.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/plan/plan.h"
#include "ir/expr.h"

namespace sarek::backends::cpu {

struct Shape {
  enum class Kind : uint8_t {
    kCertain,  // Lane i holds lane 0's value plus offset(i), modulo 2^bits.
    kLikely,   // The same, whenever a test at run time says so.
    kVarying,
  };

  Kind kind = Kind::kVarying;
  // The range of an integer in all lanes.
  ir::Wide low = 0;
  ir::Wide high = 0;
  int64_t stride = 0;
  std::vector<int64_t> pattern = {};  // The offsets, if no stride gives them, as of `lane / 4`.
  // Lane 0's value is `residue`, modulo 2^known_bits.
  int known_bits = 0;
  uint64_t residue = 0;

  static Shape varying(ir::Type type) { return {Kind::kVarying, type.min(), type.max()}; }
  static Shape linear(ir::Type type, int64_t stride) {
    return {Kind::kCertain, type.min(), type.max(), stride};
  }
  static Shape uniform(ir::Type type) { return linear(type, 0); }

  int64_t offset(int lane) const { return pattern.empty() ? lane * stride : pattern[lane]; }
  // The least and the greatest.
  ir::Range offsets(int lanes) const;

  bool is_varying() const { return kind == Kind::kVarying; }
  // Certainly, or likely.
  bool steps_by(int64_t step) const { return !is_varying() && pattern.empty() && stride == step; }
  bool is_uniform() const { return kind == Kind::kCertain && steps_by(0); }
  bool is_constant() const { return is_uniform() && low == high; }
  // Whether `residue` is all of lane 0's value.
  bool is_known(ir::Type type) const { return known_bits >= type.bits(); }

  friend bool operator==(const Shape&, const Shape&) = default;
};

// The shape of a variable that is given values of both.
Shape join(const Shape& a, const Shape& b);

// Whether the lanes have their offsets as whole numbers, too.
bool never_wraps(const Shape& shape, ir::Type type, int lanes);

// What the shape of a quotient or a remainder, in any spelling, takes for granted. One that is only
// likely also needs lanes that neither wrap nor are negative.
struct DivisionGuess {
  enum class Kind : uint8_t {
    kNone,
    kOneQuotient,  // For all lanes.
    kAligned,      // Lane 0 has zeros in the bits below the divisor that are not known.
  };

  Kind kind = Kind::kNone;
  std::optional<ir::Wide> divisor = std::nullopt;  // If it is constant.
};
DivisionGuess guess_division(ir::Op op, ir::Type type, const Shape& a, const Shape& b, int lanes);

Shape shape_of_position(const ir::ExprNode& position, const LaneLayout& layout);

// For a constant, or a node with operands.
Shape shape_of_result(const ir::ExprNode& node, std::span<const Shape> operands, int lanes);

}  // namespace sarek::backends::cpu
