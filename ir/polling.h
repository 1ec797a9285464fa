// Loops whose end depends on what other threads do, seen through atomics or volatile loads.
#pragma once

#include "ir/invariants.h"
#include "ir/liveness.h"

namespace sarek::ir {

enum class Polling : uint8_t {
  kNone,
  // Some thread always gets on, even in lockstep: a compare-and-swap retry, a work queue, a probe
  // of a hash table, a counted loop, or a lock that is released within the loop.
  kAdvances,
  kWaits,  // Everything else, such as a spin lock.
};

// Whether a statement is an atomic or a volatile load.
bool is_poll(const Stmt& stmt);

// Both analyses are of the kernel that holds the loop.
Polling classify_loop(const Stmt& loop, const Liveness& liveness, const Invariants& invariants);

}  // namespace sarek::ir
