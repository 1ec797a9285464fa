// Signed overflow wraps in the IR and is undefined in C, so it must be spelt with unsigned numbers.
// That hides indices from compilers and from readers. This finds where it is not needed.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "backends/target.h"

namespace sarek::backends::source {

// Refers to the kernel's statements and expressions.
class Ranges {
 public:
  Ranges(const ir::Kernel& kernel, LaunchFacts facts);

  // Holds every value that an integer expression can have, anywhere in the kernel.
  ir::Range of(const ir::Expr& expr);
  // Of a sum, difference, product, negation or left shift.
  bool may_wrap(const ir::Expr& expr);
  // Whether this is a counter's step that its loop's condition keeps from wrapping.
  bool is_safe_step(const ir::Stmt& stmt) const { return safe_steps_.contains(&stmt); }

 private:
  std::optional<ir::Range> unwrapped(const ir::ExprNode& node);
  std::optional<ir::Range> of_operation(const ir::ExprNode& node);
  std::optional<ir::Range> after_step(const ir::While& loop);
  void visit(const ir::Body& body, const ir::While* loop);

  const bool small_numbers_;
  std::vector<int> writes_left_;                // By variable, as is the next.
  std::vector<std::optional<ir::Range>> seen_;  // What the writes so far can give.
  absl::flat_hash_map<const ir::ExprNode*, ir::Range> known_;
  absl::flat_hash_set<const ir::Stmt*> safe_steps_;
};

}  // namespace sarek::backends::source
