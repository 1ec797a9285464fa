// A loop in which each thread walks along rows of its own, as in a plain matrix-vector product, a
// running sum or a tridiagonal solver.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/plan/access_groups.h"

namespace sarek::backends::cpu {

// It has no jumps or inner loops, and counts by one to a limit that it does not change.
struct RowLoop {
  struct Access {
    const ir::Stmt* stmt;
    ir::Expr address;  // Of the counter, and of variables that the loop leaves alone.
    int64_t place;     // In elements along its row. A guess, to be tested at run time.
  };
  // Accesses that move on by one element each time unless an index wraps, or one that stays put.
  struct Row {
    std::vector<Access> accesses;  // By place, from 0. All its stores have the same.
    int size;                      // Of an element.
    int direction;                 // 1, -1 or 0.

    const Access* store() const;  // Null if there is none.
  };

  ir::Expr counter;
  ir::Expr limit;
  int step;  // 1 or -1.
  bool includes_limit;
  std::vector<Row> rows = {};
  std::vector<const ir::Stmt*> others = {};  // The accesses that may go anywhere.
};

// No row's places exceed `reach`.
std::optional<RowLoop> find_row_loop(const ir::While& loop, const AccessGrouper& grouper,
                                     int reach);

}  // namespace sarek::backends::cpu
