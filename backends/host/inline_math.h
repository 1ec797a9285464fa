// The functions that activations spend their time in, as plain operations. A call would spill every
// vector register, and SLEEF's tanh takes six times as long.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/expr.h"

namespace sarek::backends {

// Gives a variable that has been assigned the value.
using Hold = absl::FunctionRef<ir::Expr(ir::Expr)>;

// For f32. They need a fast fma, and are within one ulp for every argument.
ir::Expr inline_exp(const ir::Expr& argument, Hold hold);
ir::Expr inline_tanh(const ir::Expr& argument, Hold hold);

}  // namespace sarek::backends
