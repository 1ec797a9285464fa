// Which accesses may pass each other, by what their addresses start from.
#pragma once

#include "backends/target.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {

// Whether a store to one cannot touch what the other does.
inline bool have_separate_roots(const ir::Kernel& kernel, LaunchFacts facts, const ir::Expr& a,
                                const ir::Expr& b) {
  const auto is_view = [&](const ir::ExprNode& root) {
    return root.kind == ir::ExprKind::kVariable && kernel.is_parameter(root.variable());
  };
  const auto is_array = [](const ir::ExprNode& root) { return root.kind == ir::ExprKind::kArray; };
  const ir::ExprNode& x = *ir::root_of(a);
  const ir::ExprNode& y = *ir::root_of(b);
  if (is_view(x) && is_view(y))
    return facts.apart_views.contains(x.variable()) && x.variable() != y.variable();
  if (!is_array(x) || !is_array(y))
    return (is_view(x) && is_array(y)) || (is_array(x) && is_view(y));
  return x.array() != y.array() &&
         !(kernel.arrays[x.array()].is_dynamic() && kernel.arrays[y.array()].is_dynamic());
}

}  // namespace sarek::backends::cpu
