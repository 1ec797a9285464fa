// How a value differs between the lanes of a chunk.
#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/plan/plan.h"
#include "ir/expr.h"

namespace sarek::backends::cpu {

struct Shape {
  enum class Kind : uint8_t {
    kLinear,  // Lane i holds lane 0's value plus i * stride, modulo 2^bits.
    kLikely,  // The same, whenever a test at run time says so.
    kVarying,
  };

  Kind kind = Kind::kVarying;
  int64_t stride = 0;
  int zeros = 0;  // Lane 0's value is a multiple of 2^zeros.
  // The range of an integer in all lanes.
  ir::Wide low = 0;
  ir::Wide high = 0;

  static Shape varying(ir::Type type) { return {Kind::kVarying, 0, 0, type.min(), type.max()}; }
  static Shape linear(ir::Type type, int64_t stride) {
    return {Kind::kLinear, stride, 0, type.min(), type.max()};
  }
  static Shape uniform(ir::Type type) { return linear(type, 0); }

  bool is_uniform() const { return kind == Kind::kLinear && stride == 0; }
  bool is_varying() const { return kind == Kind::kVarying; }
  bool is_constant() const { return is_uniform() && low == high; }

  friend bool operator==(const Shape&, const Shape&) = default;
};

// The shape of a variable that is given values of both.
Shape join(const Shape& a, const Shape& b);

// Whether the lanes of a linear value step by their stride as whole numbers, too.
bool never_wraps(const Shape& shape, ir::Type type, int lanes);

Shape shape_of_position(const ir::ExprNode& position, const LaneLayout& layout);

// For a constant, or a node with operands.
Shape shape_of_result(const ir::ExprNode& node, std::span<const Shape> operands, int lanes);

}  // namespace sarek::backends::cpu
