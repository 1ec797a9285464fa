#include "backends/cpu/plan/shape_analysis.h"

#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

// A range that still grows after this many revisions belongs to a counter.
constexpr int kMaxRevisions = 3;

}  // namespace

// Starts from the best case and weakens it until it holds, so that loops keep what they can.
ShapeAnalysis::ShapeAnalysis(const VectorProgram& program, const LaneLayout& layout)
    : program_(program),
      layout_(layout),
      liveness_(ir::Liveness::of_effects(program.kernel.body)),
      variables_(program.kernel.variables.size()),
      revisions_(variables_.size()) {
  while (std::exchange(changed_, false)) walk(program.kernel.body);
}

Shape ShapeAnalysis::of_variable(ir::VarId id) const {
  return variables_[id].value_or(Shape::uniform(program_.kernel.variables[id].type));
}

Shape ShapeAnalysis::of_node(const ir::ExprNode& node, std::span<const Shape> operands) const {
  if (node.kind == ir::ExprKind::kVariable) return of_variable(node.variable());
  if (node.kind == ir::ExprKind::kPosition) return shape_of_position(node, layout_);
  if (node.kind == ir::ExprKind::kArray) {
    return Shape::linear(node.type, program_.lane_strides[node.array()]);
  }
  return shape_of_result(node, operands, layout_.lanes);
}

Shape ShapeAnalysis::of(const ir::Expr& expr) const {
  absl::InlinedVector<Shape, 3> operands;
  for (const ir::Expr& operand : expr->operands) operands.push_back(of(operand));
  return of_node(*expr, operands);
}

Shape ShapeAnalysis::of_warp(const ir::Warp& warp) const {
  if (warp.op == ir::WarpOp::kLane) return {Shape::Kind::kLinear, 1, 5, 0, ir::kWarpSize - 1};
  const bool is_uniform = warp.op == ir::WarpOp::kActive ||
                          of(warp.operands[warp.op == ir::WarpOp::kBallot ? 0 : 2]).is_uniform();
  return is_uniform ? Shape::uniform(ir::kU32) : Shape::varying(ir::kU32);
}

void ShapeAnalysis::assign(ir::VarId id, Shape shape) {
  std::optional<Shape>& known = variables_[id];
  if (known) shape = join(*known, shape);
  if (known == shape) return;
  if (++revisions_[id] > kMaxRevisions) {
    shape.low = program_.kernel.variables[id].type.min();
    shape.high = program_.kernel.variables[id].type.max();
  }
  known = shape;
  changed_ = true;
}

void ShapeAnalysis::blend(const ir::Body& writer, const ir::VariableSet& readers) {
  ir::for_each_write(writer, [&](ir::VarId id) {
    if (!readers.contains(id) || program_.group_variables.contains(id)) return;
    blended_.insert(id);
    assign(id, Shape::varying(program_.kernel.variables[id].type));
  });
}

void ShapeAnalysis::diverge(const ir::Stmt& stmt) {
  if (!divergent_.insert(&stmt).second) return;
  changed_ = true;
  ir::for_each_body(stmt, [&](const ir::Body& body) { blend(body, liveness_.live_after(stmt)); });
  // The lanes that take the second branch wait while the first one runs.
  if (const auto* branch = stmt.as<ir::If>()) {
    blend(branch->then_body, liveness_.live_into(branch->else_body));
  }
}

// An exit is a plain jump unless something between it and its block holds lanes back.
void ShapeAnalysis::visit_exit(const ir::Stmt& stmt, ir::Label label) {
  bool holds_lanes = false;
  for (auto outer = enclosing_.rbegin(); outer != enclosing_.rend(); ++outer) {
    const auto* block = (*outer)->as<ir::Block>();
    if (block != nullptr && block->label == label) {
      if (!holds_lanes) return;
      diverge(stmt);
      return diverge(**outer);
    }
    holds_lanes |= diverges(**outer);
  }
}

void ShapeAnalysis::walk(const ir::Body& body) {
  for (const ir::Stmt& stmt : body) {
    if (!liveness_.needed(stmt)) continue;
    const auto test = [&](const ir::Expr& condition) {
      if (!of(condition).is_uniform()) diverge(stmt);
    };
    stmt.match([&](const ir::Assign& s) { assign(s.target, of(s.value)); },
               [&](const ir::Load& s) {
                 assign(s.target, of(s.address).is_uniform() ? Shape::uniform(s.type)
                                                             : Shape::varying(s.type));
               },
               [&](const ir::Atomic& s) { assign(s.target, Shape::varying(s.value->type)); },
               [&](const ir::Warp& s) {
                 if (s.op != ir::WarpOp::kSync) assign(s.target, of_warp(s));
               },
               [](const ir::MatrixAccess&) {}, [](const ir::MatrixMultiply&) {},
               [&](const ir::If& s) { test(s.condition); },
               [&](const ir::While& s) { test(s.condition); },
               [&](const ir::Exit& s) { visit_exit(stmt, s.label); }, [](const ir::Store&) {},
               [](const ir::Block&) {}, [](const ir::Return&) {}, [](const ir::Barrier&) {},
               [](const ir::Fence&) {});
    enclosing_.push_back(&stmt);
    ir::for_each_body(stmt, [&](const ir::Body& inner) { walk(inner); });
    enclosing_.pop_back();
  }
}

}  // namespace sarek::backends::cpu
