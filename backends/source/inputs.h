// Which numbers a compiler cannot derive, whatever it knows of the launch.
#pragma once

#include <vector>

#include "ir/kernel.h"

namespace sarek::backends::source {

// An input is a parameter, or what is loaded from a buffer that the kernel does not write. This
// refers to the kernel's statements.
class Inputs {
 public:
  explicit Inputs(const ir::Kernel& kernel);

  // Whether an integer or a half certainly changes with some input.
  bool decide(const ir::Expr& expr) const { return decide(expr, ~ir::Bits{0}, 0); }
  // Whether a float is so little constrained that no compiler which keeps to IEEE 754 can fold it,
  // except to a NaN. None is if a comparison may tell the compiler some input's value.
  bool leave_open(const ir::Expr& expr) const {
    int budget = 64;
    return !compares_inputs_ && leave_open(expr, budget);
  }

 private:
  bool leave_open(const ir::Expr& expr, int& budget) const;
  bool decide(const ir::Expr& expr, ir::Bits mask, int depth) const;

  bool is_data(const ir::Expr& expr) const;

  bool compares_inputs_ = false;
  std::vector<bool> holds_data_;         // What is loaded, a float's bits, or is computed of those.
  std::vector<bool> is_input_;           // By variable, as is the next.
  std::vector<const ir::Expr*> values_;  // Of those that have one assignment, and no other write.
};

}  // namespace sarek::backends::source
