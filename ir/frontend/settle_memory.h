#pragma once

#include "ir/fold.h"
#include "ir/frontend/draft.h"

namespace sarek::ir::frontend {

// Makes valid IR of a draft, by the steps below. Throws Unsupported.
Kernel settle_memory(Kernel kernel);

// One round of turning private arrays into variables. Returns whether anything changed. With
// `at_any_index`, pointers leave their arrays even where an index is not a constant.
bool promote_arrays(Kernel& kernel, bool at_any_index);

// Leaves only numbers in memory. A pointer that has passed through memory or an integer regains its
// base, unless it may point into one of several buffers.
Kernel settle_pointers(Kernel kernel);

// Lowers each presumed alignment to what the address's arithmetic shows, and removes the mark.
void settle_alignments(Kernel& kernel);

inline bool moves_pointer(const Stmt& stmt) {
  return (stmt.is<Load>() || stmt.is<Store>()) && accessed_type(stmt).is_pointer();
}

}  // namespace sarek::ir::frontend
