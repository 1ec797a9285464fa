#include "backends/cpu/plan/shape_analysis.h"

namespace sarek::backends::cpu {

Shape ShapeLattice::of_node(const ir::ExprNode& node, std::span<const Shape> operands) const {
  if (node.kind == ir::ExprKind::kPosition) return shape_of_position(node, layout);
  if (node.kind == ir::ExprKind::kArray)
    return Shape::linear(node.type, program.lane_strides[node.array()]);
  return shape_of_result(node, operands, layout.lanes);
}

Shape ShapeLattice::of_warp(const ir::Warp& warp, std::span<const Shape> operands) {
  if (warp.op == ir::WarpOp::kLane)
    return {Shape::Kind::kCertain, 0, ir::kWarpSize - 1, 1, {}, ir::kU32.bits()};
  const bool is_same = warp.op == ir::WarpOp::kActive ||
                       operands[warp.op == ir::WarpOp::kBallot ? 0 : 2].is_uniform();
  return is_same ? Shape::uniform(ir::kU32) : Shape::varying(ir::kU32);
}

ShapeAnalysis::ShapeAnalysis(const VectorProgram& program, const LaneLayout& layout)
    : Uniformity(program.kernel, program.kernel.body, {program, layout}, ir::Among::kReaders,
                 &program.group_variables) {}

}  // namespace sarek::backends::cpu
