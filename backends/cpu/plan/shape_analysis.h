// Finds each variable's shape, and the control flow on which the lanes of a chunk may part.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "backends/cpu/plan/shape.h"
#include "ir/analysis/liveness.h"

namespace sarek::backends::cpu {

class ShapeAnalysis {
 public:
  // Refers to both.
  ShapeAnalysis(const VectorProgram& program, const LaneLayout& layout);

  const ir::Liveness& liveness() const { return liveness_; }
  Shape of_variable(ir::VarId id) const;
  // `operands` are the shapes of the node's operands.
  Shape of_node(const ir::ExprNode& node, std::span<const Shape> operands) const;
  Shape of_warp(const ir::Warp& warp) const;

  // An if or loop whose condition varies, an exit that only some of its block's lanes may take, or
  // a block with such an exit.
  bool diverges(const ir::Stmt& stmt) const { return divergent_.contains(&stmt); }

  // Whether lanes that skip an assignment may still read the variable, so that it must be blended.
  // Any other is simply overwritten in all lanes, which lets a loop counter stay linear.
  bool needs_blend(ir::VarId id) const { return blended_.contains(id); }

 private:
  Shape of(const ir::Expr& expr) const;
  void assign(ir::VarId id, Shape shape);
  void blend(const ir::Body& writer, const ir::VariableSet& readers);
  void diverge(const ir::Stmt& stmt);
  void visit_exit(const ir::Stmt& stmt, ir::Label label);
  void walk(const ir::Body& body);

  const VectorProgram& program_;
  const LaneLayout& layout_;
  const ir::Liveness liveness_;
  std::vector<std::optional<Shape>> variables_;
  std::vector<int> revisions_;
  absl::flat_hash_set<const ir::Stmt*> divergent_;
  ir::VariableSet blended_;
  std::vector<const ir::Stmt*> enclosing_;
  bool changed_ = true;
};

}  // namespace sarek::backends::cpu
