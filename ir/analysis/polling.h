// Loops whose end depends on what other threads do, seen through atomics, volatile loads, or loads
// beside a fence.
#pragma once

#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"

namespace sarek::ir {

enum class Polling : uint8_t {
  kNone,
  // Some thread always gets on, even in lockstep: a compare-and-swap retry, a work queue, a probe
  // of a hash table, a counted loop, or a lock that is released within the loop.
  kAdvances,
  kWaits,  // Everything else, such as a spin lock.
};

// Both analyses are of the kernel that holds the loop.
Polling classify_loop(const Stmt& loop, const Liveness& liveness, const Invariants& invariants);

// For a kernel in which accesses with cache hints stand as volatile ones. Unlike those, they also
// serve for the bound of a counted loop, and for searches in memory that nobody writes.
bool polls_with_hints(const Kernel& kernel);

}  // namespace sarek::ir
