// A loop in which each thread reads along a row of its own, as in a plain matrix-vector product.
#pragma once

#include <optional>
#include <vector>

#include "ir/kernel.h"

namespace sarek::backends::cpu {

// It has no branches, stores only where it did in the iteration before, and counts up by one to a
// limit that it does not change.
struct RowLoop {
  // A load that moves on by one element each time, unless its index wraps.
  struct Row {
    const ir::Load* load;
    ir::Expr address;  // Of the counter, and of variables that the loop leaves alone.
  };

  ir::Expr counter;
  ir::Expr limit;
  bool includes_limit;
  std::vector<Row> rows;
  std::vector<ir::Expr> stores = {};  // Their addresses. Any may lie in a row.
};

std::optional<RowLoop> find_row_loop(const ir::While& loop);

// Whether a loop with little arithmetic stores along a row, which each thread along x has for
// itself.
bool stores_along_rows(const ir::Kernel& kernel);

}  // namespace sarek::backends::cpu
