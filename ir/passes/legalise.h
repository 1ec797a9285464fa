// Expands the operations that only some devices have instructions for. Every back end runs this
// first, so no later pass meets one that its device lacks.
#pragma once

#include <functional>

#include "absl/functional/function_ref.h"
#include "ir/kernel.h"

namespace sarek::ir {

// What a device keeps. By default, nothing.
struct Legality {
  // Is asked of each packed operation, library call, and division that is Accuracy::kApproximate.
  std::function<bool(const ExprNode&)> has_operation = nullptr;
  std::function<bool(const Atomic&)> has_packed_atomic = nullptr;
  std::function<bool(WarpOp)> has_collective = nullptr;
  std::function<bool(const WarpInstruction&)> has_instruction = nullptr;
  bool has_clock = false;
};

// A library call that stays loses its portable value.
Kernel legalise(Kernel kernel, const Legality& legality = {});

// Appends a loop on an unsigned compare_exchange, which makes any update atomic. Returns the value
// that it replaced.
Expr append_retry_loop(Kernel& kernel, const Expr& address, Type type,
                       absl::FunctionRef<Expr(const Expr&)> update, Body& out,
                       Scope scope = Scope::kDevice);

}  // namespace sarek::ir
