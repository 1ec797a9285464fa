#include "ir/rewrite.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ir/fold.h"

namespace sarek::ir {

Expr rewrite(const Expr& expr, ExprRule rule) {
  Operands operands;
  for (const Expr& operand : expr->operands) operands.push_back(rewrite(operand, rule));
  return rule(operands == expr->operands ? expr : with_operands(*expr, std::move(operands)));
}

void rewrite_expressions(Body& body, ExprRule rule) {
  for (Stmt& stmt : body) {
    for_each_operand(stmt, [&](Expr& operand) { operand = rewrite(operand, rule); });
    for_each_body(stmt, [&](Body& inner) { rewrite_expressions(inner, rule); });
  }
}

void rewrite_statements(Body& body, StmtRule rule) {
  Body result;
  result.reserve(body.size());
  for (Stmt& stmt : body) {
    for_each_body(stmt, [&](Body& inner) { rewrite_statements(inner, rule); });
    rule(std::move(stmt), result);
  }
  body = std::move(result);
}

Expr Prelude::hold(Expr value) {
  const VarId id = kernel_.add_variable("", value->type);
  emit(Assign{id, std::move(value)});
  return kernel_.read(id);
}

void rewrite_with_preludes(Kernel& kernel, absl::FunctionRef<Expr(const Expr&, Prelude&)> rule) {
  Label next_label = unused_label(kernel.body);
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    Prelude prelude(kernel, stmt.location);
    for_each_operand(stmt, [&](Expr& operand) {
      operand = rewrite(operand, [&](const Expr& node) { return rule(node, prelude); });
    });
    if (auto* loop = stmt.as<While>(); loop != nullptr && !prelude.body.empty()) {
      // The condition is computed anew for each iteration.
      prelude.emit(If{loop->condition, std::move(loop->body), {{Exit{next_label}}}});
      stmt.node = Block{next_label++, {{While{boolean(true), std::exchange(prelude.body, {})}}}};
    }
    append(out, std::move(prelude.body));
    out.push_back(std::move(stmt));
  });
}

void rename_variables(Body& body, absl::FunctionRef<VarId(VarId)> renamed) {
  rewrite_expressions(body, [&](const Expr& expr) {
    if (expr->kind != ExprKind::kVariable) return expr;
    return variable(expr->type, renamed(expr->variable()));
  });
  rewrite_statements(body, [&](Stmt stmt, Body& out) {
    if (VarId* target = parts_of(stmt).target) *target = renamed(*target);
    out.push_back(std::move(stmt));
  });
}

void redirect_jumps(Body& body, Label end, absl::FunctionRef<void(const Exit*, Body&)> announce) {
  absl::flat_hash_set<Label> inner;
  for_each<Stmt>(body, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>()) inner.insert(block->label);
  });
  rewrite_statements(body, [&](Stmt stmt, Body& out) {
    const auto* exit = stmt.as<Exit>();
    if (stmt.is<Return>() || (exit != nullptr && !inner.contains(exit->label))) {
      announce(exit, out);
      stmt.node = Exit{end};
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace sarek::ir
