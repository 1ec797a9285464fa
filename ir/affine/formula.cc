#include "ir/affine/formula.h"

#include "ir/value.h"

namespace sarek::ir::affine {

bool Formula::Term::operator==(const Term& other) const {
  if (coefficient != other.coefficient) return false;
  return derived && other.derived ? *derived == *other.derived
                                  : derived == other.derived && input == other.input;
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

Formula operator+(Formula a, const Formula& b) {
  a.terms.insert(a.terms.end(), b.terms.begin(), b.terms.end());
  a.constant += b.constant;
  return a;
}

Formula operator*(const Formula& a, const Formula& b) {
  if (a.is(1)) return b;
  if (b.terms.empty()) {
    Formula product = a;
    for (Formula::Term& term : product.terms) term.coefficient *= static_cast<int64_t>(b.constant);
    product.constant *= b.constant;
    return product;
  }
  return {{{1, {}, std::make_shared<Derived>(Derived{Op::kMul, kU64, a, b})}}};
}

Wide Derived::apply(Wide left_value, Wide right_value) const {
  if (!op) return floor_divide(left_value, right_value);
  return to_integer(type, evaluate(*op, type, wrap(type, static_cast<uint64_t>(left_value)),
                                   wrap(type, static_cast<uint64_t>(right_value))));
}

bool Bound::implies(const Bound& other) const {
  return other.range.low <= range.low && range.high <= other.range.high && formula == other.formula;
}

}  // namespace sarek::ir::affine
