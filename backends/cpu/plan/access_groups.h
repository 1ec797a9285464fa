// Interleaved accesses: a thread's loads or stores of one vector or struct. Together they move
// whole vectors of memory, which shuffles then take apart or put together.
#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/plan/plan.h"

namespace sarek::backends::cpu {

struct GroupedAccess {
  const ir::Stmt* stmt;
  // For a load, in terms of the values that the variables have at the group's first.
  ir::Expr address;
  // In bytes from the first's. Indices may wrap, so that is mostly a guess, to be tested at run
  // time.
  int64_t distance;
  bool is_certain = false;
};
using AccessGroup = std::vector<GroupedAccess>;  // In program order.

using GroupAxes = std::bitset<3>;

// Refers to the program.
class AccessGrouper {
 public:
  AccessGrouper(const VectorProgram& program, LaunchFacts facts);

  // Both are for the group that `rest` begins with, whose lanes are `stride` bytes apart. These
  // loads can all be made at once, while earlier stores are still `waiting`.
  AccessGroup find_loads(std::span<const ir::Stmt> rest, int64_t stride,
                         std::span<const ir::Stmt* const> waiting) const;
  // These stores can all wait for the last. They are of one size, and leave no gap.
  AccessGroup find_stores(std::span<const ir::Stmt> rest, int64_t stride) const;

  // A guess at the size of what the address picks from a table, as `points[index[i]].x` does.
  int64_t record_bytes(const ir::Expr& address) const;

  // A guess at the bytes from a thread's address to another, of the thread so many rows below.
  std::optional<int64_t> distance_between(const ir::Expr& from, const ir::Expr& to,
                                          int rows = 0) const;

  // Along which the groups seem to go to places of their own. Nothing if data decides, or a
  // division.
  std::optional<GroupAxes> axes_that_move(const ir::Expr& address) const;
  // Whether all groups seem to go to the same place in a buffer.
  bool is_shared(const ir::Expr& address) const;
  // The same for a load, and nothing that the kernel stores can have changed what it gives.
  bool is_shared_and_fixed(const ir::Stmt& load) const;

 private:
  // An expression without the constant that is added to it.
  struct Sum {
    ir::Expr rest;
    int64_t constant;
  };

  struct Search {
    int rows;  // It is for the thread that is so many further down.
    int budget = 128;
    bool takes_only_invariants = false;  // Other variables may have changed since they were set.
    bool is_exact = true;                // Modulo 2^32.
  };

  Sum split(const ir::Expr& expr, Search& search) const;
  std::optional<int32_t> exact_distance(const ir::Expr& from, const ir::Expr& to) const;
  bool is_certain(const ir::Expr& from, const ir::Expr& to) const;
  AccessGroup find_neighbours(std::span<const ir::Stmt> rest, int64_t most_bytes) const;
  bool are_apart(const GroupedAccess& a, const GroupedAccess& b) const;

  const ir::Kernel& kernel_;
  const LaunchFacts facts_;
  const ir::VariableSet& invariants_;
  std::vector<std::vector<ir::Expr>>
      values_;  // By variable: all that it is given. Null for a result.
};

}  // namespace sarek::backends::cpu
