// The accesses to shared memory, and the volatile ones to buffers, that no barrier or warp
// operation keeps apart. This goes by arrays and not by addresses, so most of what it finds is one
// thread's use of its own element.
#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/kernel.h"

namespace sarek::ir {

// Whether the lanes of a warp wait for each other there.
bool orders_lanes(const Stmt& stmt);

// Points into the kernel.
struct UnorderedAccesses {
  explicit UnorderedAccesses(const Kernel& kernel);

  // Each may follow another access to its array with nothing between them, and the two are not both
  // loads or both atomics.
  absl::flat_hash_set<const Stmt*> later;
  // Those, the ones that they follow, and perhaps more, in program order.
  std::vector<const Stmt*> all;
};

}  // namespace sarek::ir
