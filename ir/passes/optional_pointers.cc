// `q = c ? p + i : nullptr` hides where q points. As a flag and a plain pointer, it does not.
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

bool is_null(const Expr& expr) {
  return expr->type.is_pointer() && expr->is_constant() && expr->bits() == 0;
}

// The pointer that `test` compares with null. Null unless it is such a test.
Expr tested_pointer(const Expr& test) {
  if (!test->is(Op::kEq) && !test->is(Op::kNe)) return nullptr;
  return is_null(test->operands[1])   ? test->operands[0]
         : is_null(test->operands[0]) ? test->operands[1]
                                      : nullptr;
}

struct Optional {
  Expr condition;
  Expr pointer;
  // The condition is that what the pointer derives from is not null. So an access through either
  // faults alike.
  bool follows_base;
};

std::optional<Optional> as_optional(const Expr& value) {
  if (value->kind != ExprKind::kSelect ||
      is_null(value->operands[1]) == is_null(value->operands[2]))
    return std::nullopt;
  const bool is_first = is_null(value->operands[2]);
  const Expr& test = value->operands[0];
  const Expr& pointer = value->operands[is_first ? 1 : 2];
  const Expr tested = tested_pointer(test);
  const Expr& base = root_of(pointer);
  return Optional{is_first ? test : unary(Op::kNot, test), pointer,
                  tested && test->is(Op::kNe) == is_first && equal(root_of(tested), base) &&
                      distance_from_root(tested, 1)->is_constant()};
}

class Splitter {
 public:
  explicit Splitter(Kernel& kernel) {
    absl::flat_hash_map<VarId, int> writes;
    for_each_write(kernel.body, [&](VarId id) { ++writes[id]; });
    for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
      const auto* assign = stmt.as<Assign>();
      const auto found = assign != nullptr && writes[assign->target] == 1
                             ? as_optional(assign->value)
                             : std::nullopt;
      if (!found) return;
      const Variable own = kernel.variables[assign->target];
      parts_[assign->target] = {kernel.read(kernel.add_variable(own.name, kBool)),
                                kernel.read(kernel.add_variable(own.name, own.type)),
                                found->follows_base};
    });
  }

  // `tested` are known not to be null.
  void split(Body& body, const VariableSet& tested) const {
    Body out;
    for (Stmt& stmt : body) {
      if (auto* branch = stmt.as<If>()) {
        split(branch->then_body, with_tested(branch->condition, true, tested));
        split(branch->else_body, with_tested(branch->condition, false, tested));
      } else {
        for_each_body(stmt, [&](Body& inner) { split(inner, tested); });
      }
      if (Expr* address = parts_of(stmt).address) *address = through_pointer(*address, tested);
      for_each_operand(stmt, [&](Expr& operand) { operand = with_flags(operand); });
      const auto* assign = stmt.as<Assign>();
      const auto own = assign != nullptr ? parts_.find(assign->target) : parts_.end();
      if (const auto value = own != parts_.end() ? as_optional(assign->value) : std::nullopt) {
        out.push_back({Assign{own->second.condition->variable(), value->condition}, stmt.location});
        out.push_back({Assign{own->second.pointer->variable(), value->pointer}, stmt.location});
      }
      out.push_back(std::move(stmt));
    }
    body = std::move(out);
  }

 private:
  const Optional* parts_of_variable(const Expr& expr) const {
    const auto found =
        expr && expr->kind == ExprKind::kVariable ? parts_.find(expr->variable()) : parts_.end();
    return found != parts_.end() ? &found->second : nullptr;
  }

  VariableSet with_tested(const Expr& test, bool outcome, VariableSet tested) const {
    if (test->is(outcome ? Op::kAnd : Op::kOr))
      return with_tested(test->operands[0], outcome,
                         with_tested(test->operands[1], outcome, tested));
    if (const Expr pointer = tested_pointer(test);
        parts_of_variable(pointer) != nullptr && test->is(Op::kNe) == outcome)
      tested.insert(pointer->variable());
    return tested;
  }

  Expr through_pointer(const Expr& address, const VariableSet& tested) const {
    if (address->kind == ExprKind::kOffset)
      return offset(through_pointer(address->operands[0], tested), address->operands[1],
                    address->scale());
    const Optional* own = parts_of_variable(address);
    return own != nullptr && (own->follows_base || tested.contains(address->variable()))
               ? own->pointer
               : address;
  }

  Expr with_flags(const Expr& whole) const {
    return rewrite(whole, [&](const Expr& expr) {
      const Optional* own = parts_of_variable(tested_pointer(expr));
      if (own == nullptr) return expr;
      const Expr is_set =
          own->follows_base
              ? own->condition
              : binary(Op::kAnd, own->condition,
                       binary(Op::kNe, own->pointer, constant(own->pointer->type, 0)));
      return expr->is(Op::kNe) ? is_set : unary(Op::kNot, is_set);
    });
  }

  absl::flat_hash_map<VarId, Optional> parts_;
};

}  // namespace

Kernel split_optional_pointers(Kernel kernel) {
  const auto sets_one = [](const Stmt& stmt) {
    return stmt.is<Assign>() && as_optional(stmt.as<Assign>()->value);
  };
  if (!any_of<Stmt>(kernel.body, sets_one)) return kernel;
  Splitter(kernel).split(kernel.body, {});
  return remove_dead_code(std::move(kernel));
}

}  // namespace sarek::ir
