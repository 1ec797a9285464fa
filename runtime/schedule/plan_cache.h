// A program repeats itself, so a sequence of commands usually has a plan already.
#pragma once

#include <memory>

#include "runtime/schedule/plan.h"

namespace sarek::detail {

// Sequences of one structure share a plan. One that comes back with the very same allocations gets
// a plan of its own, in which nothing has to be packed again. Not thread-safe.
class PlanCache {
 public:
  // It keeps plans for about twice so many commands.
  PlanCache(jit::Fuser& fuser, size_t commands) : fuser_(fuser), plans_(commands) {}

  // Its graph has the commands' values. It has yet to be revalidated. Unless one `is_needed`, it is
  // null if the budget allows no new plan.
  std::shared_ptr<Plan> find(DependenceGraph::Commands commands, const PlanScope& scope,
                             bool is_needed);

 private:
  struct Cached {
    std::shared_ptr<Plan> plan;  // Null for allocations that have been seen once.
    uint64_t identity = 0;       // Of the allocations that it last served.
  };

  std::shared_ptr<Plan> find_or_make(DependenceGraph::Commands commands, const PlanScope& scope,
                                     bool is_needed);
  bool may_plan(DependenceGraph::Commands commands);

  jit::Fuser& fuser_;
  int regularity_ = 0;  // Grows while plans come back, and falls fast with new ones.
  BoundedCache<Cached, uint64_t> plans_;  // By a hash, of the structure or of the allocations.
};

}  // namespace sarek::detail
