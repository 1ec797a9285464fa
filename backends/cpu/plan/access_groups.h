// Interleaved accesses: a thread's loads or stores of one vector or struct. Together they move
// whole vectors of memory, which shuffles then take apart or put together.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/kernel.h"

namespace sarek::backends::cpu {

struct GroupedAccess {
  const ir::Stmt* stmt;
  // For a load, in terms of the values that the variables have at the group's first.
  ir::Expr address;
  // In bytes from the first's. It is only a guess, since indices may wrap.
  int64_t distance;
};
using AccessGroup = std::vector<GroupedAccess>;  // In program order.

// Refers to the kernel.
class AccessGrouper {
 public:
  explicit AccessGrouper(const ir::Kernel& kernel);

  // Both are for the group that `rest` begins with, whose lanes are `stride` bytes apart. These
  // loads can all be made at once.
  AccessGroup find_loads(std::span<const ir::Stmt> rest, int64_t stride) const;
  // These stores can all wait for the last. They are of one size, and leave no gap. Empty unless
  // there are several.
  AccessGroup find_stores(std::span<const ir::Stmt> rest, int64_t stride) const;

  // A guess at the bytes from a thread's address to that of the thread below it.
  std::optional<int64_t> step_between_rows(const ir::Expr& address) const;

  // Whether all warps of all groups seem to load the same, and nothing that the kernel stores can
  // have changed it.
  bool is_shared_and_fixed(const ir::Stmt& load) const;

 private:
  // An expression without the constant that is added to it.
  struct Sum {
    ir::Expr rest;
    int64_t constant;
  };

  // For the thread that is `rows` further down.
  Sum split(const ir::Expr& expr, int rows, int& budget) const;
  std::optional<int64_t> distance_between(const ir::Expr& from, const ir::Expr& to,
                                          int rows = 0) const;

  const ir::Kernel& kernel_;
  std::vector<std::vector<ir::Expr>>
      values_;  // By variable: all that it is given. Null for a result.
};

}  // namespace sarek::backends::cpu
