// The definition of the packed operations.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/expr.h"

namespace sarek::ir {

// The same bits as the packed operation gives, by plain ones. Where it gives a NaN, that may have
// another payload. `hold` makes a value cheap to repeat.
Expr expand_packed(const ExprNode& node, absl::FunctionRef<Expr(Expr)> hold);

}  // namespace sarek::ir
