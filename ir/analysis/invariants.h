#pragma once

#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

// The variables that hold one value wherever a thread reads them: those computed, in one place,
// from positions, parameters and each other. They can be recomputed anywhere.
struct Invariants {
  explicit Invariants(const Kernel& kernel);

  std::vector<Expr> definition;  // By variable. Null for parameters and for all that vary.
  std::vector<VarId> order;      // Each comes after those that it reads.
};

}  // namespace sarek::ir
