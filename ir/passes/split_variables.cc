#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

class VariableSplitter {
 public:
  explicit VariableSplitter(Kernel& kernel)
      : kernel_(kernel),
        liveness_(Liveness::of_effects(kernel.body)),
        names_(kernel.variables.size()),
        writes_(names_.size()) {
    for (VarId id = 0; id < names_.size(); ++id) names_[id] = id;
    for_each_write(kernel.body, [&](VarId id) { ++writes_[id]; });
  }

  // `at_end` are read after the body has ended, and `at_exits` after a jump out of it.
  void split(Body& body, const VariableSet& at_end, const VariableSet& at_exits) {
    absl::flat_hash_map<VarId, const Stmt*> last_writes;
    for (const Stmt& stmt : body) {
      if (const VarId* id = parts_of(stmt).target) last_writes[*id] = &stmt;
    }
    absl::flat_hash_map<VarId, VarId> outer_names;
    for (Stmt& stmt : body) {
      if (parts_of(stmt).bodies[0] != nullptr) split_within(stmt, at_exits);
      for_each_operand(stmt, [&](Expr& operand) {
        operand = rewrite(operand, [&](const Expr& expr) {
          const bool is_renamed =
              expr->kind == ExprKind::kVariable && names_[expr->variable()] != expr->variable();
          return is_renamed ? kernel_.read(names_[expr->variable()]) : expr;
        });
      });
      VarId* const target = parts_of(stmt).target;
      if (target == nullptr) continue;
      const VarId id = *target;
      const VarId outer = outer_names.try_emplace(id, names_[id]).first->second;
      const bool is_seen_outside =
          at_exits.contains(id) || (last_writes[id] == &stmt && at_end.contains(id));
      const Variable variable = kernel_.variables[id];
      *target = names_[id] = is_seen_outside || writes_[id] == 1
                                 ? outer
                                 : kernel_.add_variable(variable.name, variable.type);
    }
    for (const auto& [id, name] : outer_names) names_[id] = name;
  }

 private:
  void split_within(Stmt& stmt, VariableSet at_exits) {
    VariableSet at_end = liveness_.live_after(stmt);
    if (const auto* loop = stmt.as<While>()) {
      at_end.insert_all(liveness_.live_into(loop->body));
      for_each_read(loop->condition, [&](VarId id) { at_end.insert(id); });
    }
    if (stmt.is<Block>()) at_exits.insert_all(at_end);
    for_each_body(stmt, [&](Body& inner) { split(inner, at_end, at_exits); });
  }

  Kernel& kernel_;
  const Liveness liveness_;
  std::vector<VarId> names_;  // By the old id.
  std::vector<int> writes_;
};

}  // namespace

Kernel split_variables(Kernel kernel) {
  // Liveness has no answers for what is dead.
  kernel = remove_dead_code(std::move(kernel));
  VariableSplitter(kernel).split(kernel.body, {}, {});
  return remove_dead_code(std::move(kernel));
}

}  // namespace sarek::ir
