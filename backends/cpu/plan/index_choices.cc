#include "backends/cpu/plan/index_choices.h"

#include <algorithm>
#include <vector>

#include "backends/cpu/plan/substitution.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Stmt;

constexpr size_t kMaxAvailable = 32;
constexpr int kMaxAvailableNodes = 64;

// Available expressions: integers that are still what an expression gives.
class Available {
 public:
  Expr expand(const Expr& whole) const {
    return ir::rewrite(whole, [&](const Expr& expr) {
      const auto found = expr->kind == ExprKind::kVariable ? find(expr->variable()) : values_.end();
      return found != values_.end() ? found->second : expr;
    });
  }

  void forget(const ir::VariableSet& written) {
    std::erase_if(values_, [&](const auto& entry) {
      return written.contains(entry.first) || reads_any(entry.second, written);
    });
  }

  void pass(const Stmt& stmt) {
    const auto [target, value] = result_of(stmt);
    const ir::VariableSet written = written_by(stmt);
    forget(written);
    if (!value ||
        ir::fold(value, 0, [](int& nodes, const ir::ExprNode&) { ++nodes; }) > kMaxAvailableNodes ||
        reads_any(value, written))
      return;
    if (values_.size() == kMaxAvailable) values_.erase(values_.begin());
    values_.emplace_back(target, value);
  }

 private:
  using Values = std::vector<std::pair<ir::VarId, Expr>>;

  Values::const_iterator find(ir::VarId id) const {
    return std::ranges::find(values_, id, &Values::value_type::first);
  }

  // Of an assignment, or of a branch that only assigns to one variable.
  std::pair<ir::VarId, Expr> result_of(const Stmt& stmt) const {
    const auto* branch = stmt.as<ir::If>();
    const auto* assign = branch != nullptr && branch->then_body.size() == 1
                             ? branch->then_body[0].as<ir::Assign>()
                             : stmt.as<ir::Assign>();
    if (assign == nullptr || !assign->value->type.is_integer()) return {};
    if (branch == nullptr) return {assign->target, expand(assign->value)};
    const auto* other =
        branch->else_body.size() == 1 ? branch->else_body[0].as<ir::Assign>() : nullptr;
    if (!branch->else_body.empty() && (other == nullptr || other->target != assign->target))
      return {};
    const Expr otherwise =
        other != nullptr ? other->value : ir::variable(assign->value->type, assign->target);
    return {assign->target, expand(ir::select(branch->condition, assign->value, otherwise))};
  }

  Values values_;
};

void find_in(const ir::Body& body, Available available,
             absl::flat_hash_map<const ir::Load*, Expr>& found) {
  for (const Stmt& stmt : body) {
    if (const auto* load = stmt.as<ir::Load>(); load != nullptr && !load->attributes.is_volatile) {
      if (const Expr address = available.expand(load->address); split_choice(address))
        found[load] = address;
    }
    if (stmt.is<ir::While>()) available.pass(stmt);
    std::optional<Available> within;  // Most statements have no body to copy it for.
    ir::for_each_body(stmt, [&](const ir::Body& inner) {
      Available& own = within ? *within : within.emplace(available);
      find_in(inner, own, found);
      own.forget(written_by(inner));
    });
    available.pass(stmt);
  }
}

// Only the variables that a region reads by name are brought into it.
void find_in_regions(const ir::Body& body, absl::flat_hash_map<const ir::Load*, Expr>& found) {
  for (const Stmt& stmt : body) {
    ir::for_each_body(stmt, [&](const ir::Body& inner) {
      stmt.is<ir::Block>() ? find_in(inner, {}, found) : find_in_regions(inner, found);
    });
  }
}

}  // namespace

absl::flat_hash_map<const ir::Load*, Expr> find_index_choices(const ir::Kernel& kernel) {
  absl::flat_hash_map<const ir::Load*, Expr> found;
  find_in_regions(kernel.body, found);
  return found;
}

std::optional<Choice> split_choice(const Expr& address) {
  Expr condition;
  ir::for_each<ir::ExprNode>(address, [&](const ir::ExprNode& node) {
    if (!condition && node.kind == ExprKind::kSelect && node.type.is_integer())
      condition = node.operands[0];
  });
  if (!condition) return std::nullopt;
  const auto taking = [&](int arm) {
    return ir::rewrite(address, [&](const Expr& expr) {
      return expr->kind == ExprKind::kSelect && ir::equal(expr->operands[0], condition)
                 ? expr->operands[arm]
                 : expr;
    });
  };
  return Choice{condition, taking(1), taking(2)};
}

}  // namespace sarek::backends::cpu
