// An index is often one of two, as at a border or in an upwind scheme. Where each has a known
// shape, two loads under masks are much faster than a gather.
#pragma once

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "ir/kernel.h"

namespace sarek::backends::cpu {

// The loads whose addresses depend on a choice, each with its address spelt with a selection, in
// variables that no lane has written since the choice. A lane that takes no part in a write may
// lose the value too, and both arms of a branch run. The kernel is a GroupProgram's.
absl::flat_hash_map<const ir::Load*, ir::Expr> find_index_choices(const ir::Kernel& kernel);

struct Choice {
  ir::Expr condition;
  ir::Expr if_true;
  ir::Expr if_false;
};

// `address` for either outcome of its outermost selection. Nothing if it has none.
std::optional<Choice> split_choice(const ir::Expr& address);

}  // namespace sarek::backends::cpu
