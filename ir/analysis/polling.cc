#include "ir/analysis/polling.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/analysis/accesses.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

bool reads(const Expr& expr, const VariableSet& variables) {
  bool found = false;
  for_each_read(expr, [&](VarId id) { found |= variables.contains(id); });
  return found;
}

bool operands_read(const Stmt& stmt, const VariableSet& variables) {
  bool found = false;
  for_each_operand(stmt, [&](const Expr& operand) { found |= reads(operand, variables); });
  return found;
}

bool is_private(const Stmt& stmt) {
  const Expr* address = parts_of(stmt).address;
  return address != nullptr && root_of(*address)->type.space == AddressSpace::kPrivate;
}

// A fence makes a compiler load again, as `volatile` does.
bool is_poll(const Stmt& stmt, bool has_fence) {
  if (!stmt.is<Load>()) return stmt.is<Atomic>();
  return is_volatile(stmt) || (has_fence && !is_private(stmt));
}

// What the volatile loads stand for.
enum class Hints : uint8_t { kNone, kOfUpdatedMemory, kOfInputs };

class LoopAnalysis {
 public:
  LoopAnalysis(const Stmt& loop, const Liveness& liveness, const Invariants& invariants)
      : loop_(loop), body_(loop.as<While>()->body), invariants_(invariants) {
    VariableSet live = liveness.live_into(body_);
    for_each_read(loop.as<While>()->condition, [&](VarId id) { live.insert(id); });
    for_each<Stmt>(body_, [&](const Stmt& stmt) {
      if (const auto* block = stmt.as<Block>()) inner_labels_.insert(block->label);
      const VarId* target = parts_of(stmt).target;
      if (target != nullptr && live.contains(*target)) changing_.insert(*target);
      if (target != nullptr && !stmt.is<Assign>()) fresh_.insert(*target);
    });
    changing_ = spread(changing_, false);
    fresh_.insert_all(changing_);
    fresh_ = spread(fresh_, false);
  }

  Polling classify(Hints hints) {
    std::vector<const Stmt*> tests = {&loop_};
    for_each<Stmt>(body_, [&](const Stmt& stmt) {
      if (stmt.is<If>() && any_of<Stmt>(stmt, [&](const Stmt& s) { return leaves(s); }))
        tests.push_back(&stmt);
    });
    VariableSet polled;
    const bool has_fence = contains<Fence>(body_);
    for_each<Stmt>(body_, [&](const Stmt& stmt) {
      if (!is_poll(stmt, has_fence)) return;
      VariableSet results;
      results.insert(*parts_of(stmt).target);
      results = spread(results, true);
      // A load that is not volatile in the source may be what a counter runs up to.
      const bool is_weak = stmt.is<Load>() && (hints != Hints::kNone || !is_volatile(stmt));
      const auto decides = [&](const Stmt* test) { return operands_read(*test, results); };
      if (std::ranges::none_of(tests, decides) || (is_weak && is_bound(stmt, tests)) ||
          (is_weak && hints == Hints::kOfInputs && reads(*parts_of(stmt).address, changing_)))
        return;
      deciding_.push_back(&stmt);
      polled.insert_all(results);
    });
    if (deciding_.empty()) return Polling::kNone;

    const auto counts_down = [&](const Stmt* test) {
      bool direct = test == &loop_;
      for_each_body(*test,
                    [&](const Body& side) { direct |= !side.empty() && leaves(side.back()); });
      return direct && operands_read(*test, changing_) && !operands_read(*test, polled);
    };
    // At a barrier the whole group takes turns.
    const bool advances = contains<Barrier>(body_) || std::ranges::any_of(tests, counts_down) ||
                          std::ranges::any_of(deciding_, [&](const Stmt* poll) {
                            return gets_on(*poll) || (poll->is<Load>() && is_bound(*poll, tests));
                          });
    return advances ? Polling::kAdvances : Polling::kWaits;
  }

 private:
  // Whether the loop's end depends on this load only through a comparison with a counter.
  bool is_bound(const Stmt& load, const std::vector<const Stmt*>& tests) const {
    VariableSet loaded;
    loaded.insert(*parts_of(load).target);
    loaded = spread(loaded, false);
    VariableSet counters;
    for_each<Stmt>(body_, [&](const Stmt& stmt) {
      const auto* step = stmt.as<Assign>();
      if (step == nullptr || !changing_.contains(step->target) || loaded.contains(step->target))
        return;
      VariableSet own;
      own.insert(step->target);
      if (reads(step->value, spread(own, false))) counters.insert(step->target);
    });
    counters = spread(counters, false);
    const auto compares = [&](const Stmt* test) { return operands_read(*test, loaded); };
    return std::ranges::any_of(tests, compares) &&
           std::ranges::all_of(tests, [&](const Stmt* test) {
             return !compares(test) ||
                    any_of<ExprNode>(*parts_of(*test).values[0], [&](const ExprNode& node) {
                      return node.type.is_bool() && node.operands.size() == 2 &&
                             !node.operands[0]->type.is_bool() &&
                             reads(node.operands[0], loaded) != reads(node.operands[1], loaded) &&
                             reads(node.operands[reads(node.operands[0], loaded) ? 1 : 0],
                                   counters);
                    });
           });
  }

  bool leaves(const Stmt& stmt) const {
    return stmt.is<Return>() ||
           (stmt.is<Exit>() && !inner_labels_.contains(stmt.as<Exit>()->label));
  }

  // Adds the variables that the loop computes from these. If asked, also those that depend on them
  // in any way: by conditions, or through the thread's arrays.
  VariableSet spread(VariableSet variables, bool in_any_way) const {
    for (bool grew = true; grew;) {
      const bool is_in_arrays =
          in_any_way && any_of<Stmt>(body_, [&](const Stmt& stmt) {
            return stmt.is<Store>() && is_private(stmt) && operands_read(stmt, variables);
          });
      grew = fold(body_, false, [&](bool& changed, const Stmt& stmt) {
        if (!in_any_way && parts_of(stmt).target == nullptr) return;
        if (!operands_read(stmt, variables) && !(is_in_arrays && is_private(stmt))) return;
        for_each_write(stmt, [&](VarId id) { changed |= variables.insert(id); });
      });
    }
    return variables;
  }

  // Sees through invariants, for as long as `budget` lasts.
  bool same_value(const Expr& a, const Expr& b, int& budget) const {
    if (equal(a, b)) return true;
    if (--budget < 0) return false;
    for (const auto& [one, other] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
      if ((*one)->kind != ExprKind::kVariable) continue;
      if (const Expr& definition = invariants_.definition[(*one)->variable()])
        return same_value(definition, *other, budget);
    }
    return a->kind == b->kind && a->type == b->type && a->payload == b->payload &&
           std::ranges::equal(a->operands, b->operands, [&](const Expr& x, const Expr& y) {
             return same_value(x, y, budget);
           });
  }

  bool gets_on(const Stmt& poll) const {
    const Expr& address = *parts_of(poll).address;
    if (reads(address, changing_)) return true;
    const auto rewrites_it = [&](const Stmt& stmt) {
      int budget = 100;
      return (stmt.is<Store>() || stmt.is<Atomic>()) && std::ranges::count(deciding_, &stmt) == 0 &&
             same_value(*parts_of(stmt).address, address, budget);
    };
    const auto* atomic = poll.as<Atomic>();
    if (atomic == nullptr) return std::ranges::any_of(body_, rewrites_it);
    if (atomic->op == AtomicOp::kAdd || atomic->op == AtomicOp::kSub || is_packed(atomic->op)) {
      return !atomic->value->is_constant() || atomic->value->bits() != 0;
    }
    if (atomic->op == AtomicOp::kIncrementWrap || atomic->op == AtomicOp::kDecrementWrap ||
        atomic->op == AtomicOp::kClock)
      return true;
    if (atomic->expected && !atomic->expected->is_constant())
      return reads(atomic->expected, fresh_);
    return any_of<Stmt>(body_, rewrites_it);
  }

  const Stmt& loop_;
  const Body& body_;
  const Invariants& invariants_;
  absl::flat_hash_set<Label> inner_labels_;
  VariableSet changing_;               // Computed from what one iteration hands to the next.
  VariableSet fresh_;                  // Those, and what is computed from memory.
  std::vector<const Stmt*> deciding_;  // The polls that the loop's end depends on.
};

}  // namespace

Polling classify_loop(const Stmt& loop, const Liveness& liveness, const Invariants& invariants) {
  const bool may_poll =
      any_of<Stmt>(loop, [](const Stmt& stmt) { return stmt.is<Fence>() || is_poll(stmt, false); });
  return may_poll ? LoopAnalysis(loop, liveness, invariants).classify(Hints::kNone)
                  : Polling::kNone;
}

bool polls_with_hints(const Kernel& kernel) {
  const Liveness liveness = Liveness::of_effects(kernel.body);
  const Invariants invariants(kernel);
  std::vector<int> uses(kernel.parameters.size());
  for (const Access& access : accesses_of(kernel))
    uses[access.parameter] |= (access.reads ? 1 : 0) | (access.writes ? 2 : 0);
  const Hints hints = std::ranges::count(uses, 3) != 0 ? Hints::kOfUpdatedMemory : Hints::kOfInputs;
  return any_of<Stmt>(kernel.body, [&](const Stmt& stmt) {
    return stmt.is<While>() &&
           LoopAnalysis(stmt, liveness, invariants).classify(hints) != Polling::kNone;
  });
}

}  // namespace sarek::ir
