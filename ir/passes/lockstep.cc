#include "ir/passes/lockstep.h"

#include "ir/analysis/unordered_accesses.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

Body with_meetings(const Body& body, const UnorderedAccesses& accesses) {
  Body out;
  bool has_only_loaded = false;  // Since the last meeting.
  for (const Stmt& stmt : body) {
    if (accesses.later.contains(&stmt) && !(has_only_loaded && stmt.is<Load>())) {
      out.push_back({Warp{WarpOp::kSync, 0, {word(0)}}, stmt.location});
      has_only_loaded = true;
    }
    has_only_loaded &= stmt.is<Load>() || stmt.is<Assign>();
    const Parts<Stmt> copy = parts_of(out.emplace_back(stmt));
    for (const int side : {0, 1}) {
      if (copy.bodies[side] != nullptr)
        *copy.bodies[side] = with_meetings(*parts_of(stmt).bodies[side], accesses);
    }
  }
  return out;
}

}  // namespace

Kernel run_in_lockstep(Kernel kernel) {
  kernel.body = with_meetings(kernel.body, UnorderedAccesses(kernel));
  return kernel;
}

}  // namespace sarek::ir
