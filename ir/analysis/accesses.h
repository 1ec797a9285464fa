// A kernel's accesses to the buffers that it is given.
#pragma once

#include <vector>

#include "ir/kernel.h"

namespace sarek::ir {

// One statement's use of one pointer parameter. A statement whose pointer may derive from several
// parameters has an entry for each.
struct Access {
  const Stmt* stmt;
  VarId parameter;
  Type type;
  bool reads;
  bool writes;     // An atomic does both.
  bool is_direct;  // One element at the parameter plus offsets, so provers can follow it.

  bool is_plain() const { return is_direct && reads != writes; }
};

// In program order. The result points into `kernel`.
std::vector<Access> accesses_of(const Kernel& kernel);

}  // namespace sarek::ir
