// Which statements and variables something depends on. With a kernel's effects as the goal this
// finds dead code; with some addresses as the goal it finds the slice that computes them.
#pragma once

#include <span>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/analysis/variable_set.h"
#include "ir/kernel.h"

namespace sarek::ir {

// Refers to the statements of the body that it was made from, which must stay where they are.
// A loop that holds nothing needed is taken to end.
class Liveness {
 public:
  static Liveness of_effects(const Body& body);
  // Needs whether `accesses` happen and, if asked, where; never the values that they move.
  static Liveness of_accesses(const Body& body, std::span<const Stmt* const> accesses,
                              bool with_addresses);

  bool needed(const Stmt& stmt) const { return needed_.contains(&stmt); }

  // The variables whose values are still needed on entering the whole body or a nested one.
  const VariableSet& live_into(const Body& body) const { return live_into_.at(&body); }
  // The same on leaving an if, a loop or a block at its end.
  const VariableSet& live_after(const Stmt& stmt) const { return live_after_.at(&stmt); }

 private:
  class Solver;

  absl::flat_hash_set<const Stmt*> needed_;
  absl::flat_hash_map<const Body*, VariableSet> live_into_;
  absl::flat_hash_map<const Stmt*, VariableSet> live_after_;
};

// Assigns zero to each variable that the kernel may read before it writes it. Put in front of the
// body, this spells out how variables start.
Body initial_zeros(const Kernel& kernel);

}  // namespace sarek::ir
