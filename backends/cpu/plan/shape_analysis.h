// Finds each variable's shape, and the control flow on which the lanes of a chunk may part: the
// uniformity analysis, with shapes for its lattice.
#pragma once

#include <span>

#include "backends/cpu/plan/shape.h"
#include "ir/analysis/uniformity.h"

namespace sarek::backends::cpu {

struct ShapeLattice {
  using Value = Shape;

  static Shape uniform(ir::Type type) { return Shape::uniform(type); }
  static Shape varying(ir::Type type) { return Shape::varying(type); }
  static bool is_uniform(const Shape& shape) { return shape.is_uniform(); }
  static Shape join(const Shape& a, const Shape& b) { return cpu::join(a, b); }
  static Shape widen(Shape shape, ir::Type type) {
    shape.low = type.min();
    shape.high = type.max();
    return shape;
  }
  Shape of_node(const ir::ExprNode& node, std::span<const Shape> operands) const;
  static Shape of_warp(const ir::Warp& warp, std::span<const Shape> operands);
  // A chunk loads once from a uniform address, even a volatile one.
  static bool is_divergent(const ir::Stmt& /*stmt*/) { return false; }

  const VectorProgram& program;
  const LaneLayout& layout;
};

// A variable that needs no blend is simply overwritten in all lanes, which lets a loop's counter
// stay linear.
class ShapeAnalysis : public ir::Uniformity<ShapeLattice> {
 public:
  // Refers to both.
  ShapeAnalysis(const VectorProgram& program, const LaneLayout& layout);
};

}  // namespace sarek::backends::cpu
