// Whether a launch relies on its warps to run in lockstep, as tree sums do that leave out their
// last barriers. That is a data race, but GPUs forgive it, so programs ship it.
//
// Lockstep is dear where it is emulated, and a proof that a kernel does without fails for many that
// do: scans, sorts and transforms. So this looks for a witness. It runs the computation of the
// shared addresses, warp by warp, with the launch's numbers and with samples for memory, and steers
// the branches that depend on either until every access has run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/analysis/liveness.h"
#include "ir/geometry.h"
#include "ir/kernel.h"

namespace sarek::ir {

// It refers to the kernel's statements. Thread-safe.
class WarpExchanges {
 public:
  explicit WarpExchanges(const Kernel& kernel);

  // If not, they occur in no launch.
  bool are_possible() const { return slice_.has_value(); }

  // Whether two lanes of a warp touch one byte of shared memory, or of a volatile buffer, with
  // nothing to order them. A volatile shared access whose address comes from memory is taken to.
  // `scalars` is by parameter.
  bool occur(const Geometry& geometry, std::span<const Bits> scalars) const;

  // All that the answer depends on, besides the shape of a group.
  std::vector<VarId> deciding_parameters;
  bool depends_on_grid = false;

 private:
  const Kernel& kernel_;
  std::vector<const Stmt*> accesses_;
  std::optional<Liveness> slice_;  // Computes their addresses.
};

}  // namespace sarek::ir
