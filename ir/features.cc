#include "ir/features.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/fold.h"
#include "ir/provenance.h"
#include "ir/variable_set.h"

namespace sarek::ir {
namespace {

bool is_volatile(const Stmt& stmt) {
  if (const auto* load = stmt.as<Load>()) return load->attributes.is_volatile;
  const auto* store = stmt.as<Store>();
  return store != nullptr && store->attributes.is_volatile;
}

bool operands_read(const Stmt& stmt, const VariableSet& variables) {
  bool found = false;
  for_each_operand(stmt, [&](const Expr& operand) {
    for_each_read(operand, [&](VarId id) { found |= variables.contains(id); });
  });
  return found;
}

// Adds the variables that `loop` computes from `variables`, or under conditions on them.
VariableSet spread(const Stmt& loop, VariableSet variables) {
  for (bool grew = true; grew;) {
    grew = fold(loop, false, [&](bool& changed, const Stmt& stmt) {
      if (&stmt == &loop || !operands_read(stmt, variables)) return;
      for_each_write(stmt, [&](VarId id) { changed |= variables.insert(id); });
    });
  }
  return variables;
}

// The statements whose conditions decide whether `loop` goes on.
std::vector<const Stmt*> exit_tests(const Stmt& loop) {
  absl::flat_hash_set<Label> inner;
  for_each<Stmt>(loop, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>()) inner.insert(block->label);
  });
  const auto leaves = [&](const Stmt& stmt) {
    return stmt.is<Return>() || (stmt.is<Exit>() && !inner.contains(stmt.as<Exit>()->label));
  };
  std::vector<const Stmt*> tests;
  for_each<Stmt>(loop, [&](const Stmt& stmt) {
    if (&stmt == &loop || (stmt.is<If>() && any_of<Stmt>(stmt, leaves))) tests.push_back(&stmt);
  });
  return tests;
}

// Whether each repetition of an atomic changes memory.
bool counts(const Atomic& atomic) {
  if (atomic.op == AtomicOp::kAdd || atomic.op == AtomicOp::kSub) {
    return !atomic.value->is_constant() || atomic.value->bits() != 0;
  }
  return atomic.op == AtomicOp::kIncrementWrap || atomic.op == AtomicOp::kDecrementWrap;
}

enum class Polling : uint8_t { kNone, kAdvances, kWaits };

Polling classify(const Stmt& loop) {
  const auto polls = [](const Stmt& stmt) {
    return stmt.is<Atomic>() || (stmt.is<Load>() && is_volatile(stmt));
  };
  if (!any_of<Stmt>(loop, polls)) return Polling::kNone;

  VariableSet written;
  for_each_write(loop, [&](VarId id) { written.insert(id); });
  const std::vector<const Stmt*> tests = exit_tests(loop);
  VariableSet polled;
  bool decides = false;
  bool advances = contains<Barrier>(loop);  // The whole group takes turns there.
  for_each<Stmt>(loop, [&](const Stmt& stmt) {
    if (!polls(stmt)) return;
    VariableSet result;
    result.insert(*parts_of(stmt).target);
    result = spread(loop, result);
    if (std::ranges::none_of(tests, [&](const Stmt* t) { return operands_read(*t, result); })) {
      return;
    }
    decides = true;
    polled.insert_all(result);
    const auto* atomic = stmt.as<Atomic>();
    advances |= operands_read(stmt, written) || (atomic != nullptr && counts(*atomic));
  });
  if (!decides) return Polling::kNone;
  // A test on a counter bounds the loop, whatever the other threads do.
  advances |= std::ranges::any_of(tests, [&](const Stmt* test) {
    return operands_read(*test, written) && !operands_read(*test, polled);
  });
  return advances ? Polling::kAdvances : Polling::kWaits;
}

}  // namespace

Features::Features(const Kernel& kernel) {
  const ProvenanceAnalysis provenance(kernel);
  for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const auto note = [&](std::optional<Location>& feature, bool present) {
      if (present && !feature) feature = stmt.location;
    };
    note(barrier, stmt.is<Barrier>());
    note(atomic, stmt.is<Atomic>());
    note(talk_between_groups, stmt.is<Fence>() && stmt.as<Fence>()->device_wide);
    if (const Expr* address = parts_of(stmt).address) {
      for (const Base base : provenance.of(*address).bases) {
        note(shared_memory, base.is_array && kernel.arrays[base.id].space == AddressSpace::kShared);
        note(talk_between_groups, !base.is_array && is_volatile(stmt));
      }
    }
    if (stmt.is<While>()) {
      const Polling polling = classify(stmt);
      note(talk_between_groups, polling != Polling::kNone);
      note(waiting_loop, polling == Polling::kWaits);
    }
  });
}

}  // namespace sarek::ir
