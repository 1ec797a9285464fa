// Integers that depend on the values in a chain of launches, and conditions on them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/operations.h"

namespace sarek::ir::affine {

// `divisor` is positive.
constexpr Wide floor_divide(Wide value, Wide divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

// One value of one launch.
struct Input {
  enum class Kind : uint8_t { kScalar, kGroups, kViewBegin, kViewEnd };

  Kind kind = Kind::kScalar;
  uint16_t member = 0;
  uint32_t index = 0;  // Of the parameter, or the axis.

  friend bool operator==(Input, Input) = default;
};

struct Derived;

// A sum of multiples of inputs, and of values that are derived from such sums.
struct Formula {
  struct Term {
    int64_t coefficient;
    Input input = {};
    std::shared_ptr<const Derived> derived = nullptr;  // Stands in for the input.

    bool operator==(const Term& other) const;
  };

  absl::InlinedVector<Term, 2> terms = {};
  Wide constant = 0;

  // `inputs` gives an Input's value. Allocates nothing.
  template <typename Inputs>
  Wide evaluate(const Inputs& inputs) const;
  void for_each_input(absl::FunctionRef<void(Input)> function) const;

  bool is(Wide value) const { return terms.empty() && constant == value; }
  bool operator==(const Formula&) const = default;
};

Formula operator+(Formula a, const Formula& b);
// Both are counts, and so is their product.
Formula operator*(const Formula& a, const Formula& b);

struct Derived {
  std::optional<Op> op;  // As the IR computes it in `type`. With none, a quotient, rounded down.
  Type type;
  Formula left;
  Formula right;

  Wide apply(Wide left_value, Wide right_value) const;

  bool operator==(const Derived&) const = default;
};

struct Bound {
  // Beyond anything that a formula can reach.
  static constexpr Wide kUnbounded = Wide{1} << 120;

  Formula formula;
  Range range = {-kUnbounded, kUnbounded};

  bool is_specialised() const { return range.low == range.high; }
  bool implies(const Bound& other) const;
};

using Guard = std::vector<Bound>;

template <typename Inputs>
Wide Formula::evaluate(const Inputs& inputs) const {
  Wide sum = constant;
  for (const auto& [coefficient, input, derived] : terms) {
    sum += derived ? coefficient * derived->apply(derived->left.evaluate(inputs),
                                                  derived->right.evaluate(inputs))
                   : Wide{coefficient} * int64_t{inputs(input)};
  }
  return sum;
}

template <typename Inputs>
bool check(std::span<const Bound> guard, const Inputs& inputs) {
  for (const Bound& bound : guard) {
    const Wide value = bound.formula.evaluate(inputs);
    if (value < bound.range.low || value > bound.range.high) return false;
  }
  return true;
}

}  // namespace sarek::ir::affine
