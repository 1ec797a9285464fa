#pragma once

#include <compare>
#include <cstdint>
#include <numeric>

#include "ir/expr.h"

namespace sarek::ir {

// The offsets from its root that an address may have: `first`, plus any multiple of `step`.
struct Displacement {
  int64_t first = 0;
  int64_t step = 0;

  explicit Displacement(const Expr& address) {
    const ExprNode* const root = root_of(address).get();
    for (const ExprNode* node = address.get(); node != root; node = node->operands[0].get()) {
      if (node->kind != ExprKind::kOffset) continue;
      const Expr& index = node->operands[1];
      if (index->is_constant()) {
        first = static_cast<int64_t>(first + index->bits() * node->scale());
      } else {
        step = std::gcd(step, node->scale());
      }
    }
  }

  bool contains(int64_t at) const { return step == 0 ? at == first : (at - first) % step == 0; }

  // Whether `size` bytes from here and `other_size` bytes from there may have one in common.
  bool may_overlap(int size, const Displacement& other, int other_size) const {
    const int64_t period = std::gcd(step, other.step);
    const Wide apart = Wide{other.first} - first;
    if (period == 0) return apart < size && -apart < other_size;
    const Wide ahead = (apart % period + period) % period;
    return ahead < size || period - ahead < other_size;
  }

  friend auto operator<=>(const Displacement&, const Displacement&) = default;
};

}  // namespace sarek::ir
