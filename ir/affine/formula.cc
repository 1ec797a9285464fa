#include "ir/affine/formula.h"

#include <algorithm>

#include "ir/value.h"

namespace sarek::ir::affine {

bool Formula::Term::operator==(const Term& other) const {
  if (coefficient != other.coefficient) return false;
  return derived && other.derived ? *derived == *other.derived
                                  : derived == other.derived && input == other.input;
}

Wide Formula::evaluate(Inputs inputs) const {
  Wide sum = constant;
  for (const auto& [coefficient, input, derived] : terms) {
    sum += derived ? coefficient * derived->apply(derived->left.evaluate(inputs),
                                                  derived->right.evaluate(inputs))
                   : Wide{coefficient} * inputs(input);
  }
  return sum;
}

void Formula::for_each_input(absl::FunctionRef<void(Input)> function) const {
  for (const Term& term : terms) {
    if (term.derived) {
      term.derived->left.for_each_input(function);
      term.derived->right.for_each_input(function);
    } else {
      function(term.input);
    }
  }
}

Wide Derived::apply(Wide left_value, Wide right_value) const {
  if (!op) return floor_divide(left_value, right_value);
  return to_integer(type, evaluate(*op, type, wrap(type, static_cast<uint64_t>(left_value)),
                                   wrap(type, static_cast<uint64_t>(right_value))));
}

bool Bound::implies(const Bound& other) const {
  return other.range.low <= range.low && range.high <= other.range.high && formula == other.formula;
}

bool holds(const Condition& condition, Inputs inputs) {
  return std::ranges::all_of(condition, [&](const Bound& bound) {
    const Wide value = bound.formula.evaluate(inputs);
    return bound.range.low <= value && value <= bound.range.high;
  });
}

}  // namespace sarek::ir::affine
