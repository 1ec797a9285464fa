// What code reads and writes, and forward substitution along straight code.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {

ir::VariableSet written_by(const auto& code) {
  ir::VariableSet written;
  ir::for_each_write(code, [&](ir::VarId id) { written.insert(id); });
  return written;
}

int count_reads(const auto& code, ir::VarId variable) {
  return ir::fold(code, 0, [&](int& reads, const ir::ExprNode& node) {
    reads += node.kind == ir::ExprKind::kVariable && node.variable() == variable ? 1 : 0;
  });
}

// By variable.
inline std::vector<int> count_reads(const ir::Kernel& kernel) {
  std::vector<int> reads(kernel.variables.size());
  ir::for_each_read(kernel.body, [&](ir::VarId id) { ++reads[id]; });
  return reads;
}

inline bool reads_any(const ir::Expr& expr, const ir::VariableSet& variables) {
  return ir::any_of<ir::ExprNode>(expr, [&](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kVariable && variables.contains(node.variable());
  });
}

class Substitution {
 public:
  // In terms of the values before the first statement that was passed. Null if that takes a result
  // of one, such as a load's, or gets long.
  ir::Expr expand(const ir::Expr& whole) const {
    constexpr int kMaxNodes = 64;
    bool is_known = true;
    const ir::Expr expanded = ir::rewrite(whole, [&](const ir::Expr& expr) {
      const auto value =
          expr->kind == ir::ExprKind::kVariable ? values_.find(expr->variable()) : values_.end();
      is_known &= value == values_.end() || value->second != nullptr;
      return value != values_.end() && value->second ? value->second : expr;
    });
    int nodes = 0;
    ir::for_each<ir::ExprNode>(expanded, [&](const ir::ExprNode&) { ++nodes; });
    return is_known && nodes <= kMaxNodes ? expanded : nullptr;
  }

  void pass(const ir::Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    const ir::Expr value =
        assign != nullptr && !assign->value->type.is_float() ? expand(assign->value) : nullptr;
    ir::for_each_write(stmt, [&](ir::VarId id) { values_[id] = value; });
  }

 private:
  absl::flat_hash_map<ir::VarId, ir::Expr> values_;
};

}  // namespace sarek::backends::cpu
