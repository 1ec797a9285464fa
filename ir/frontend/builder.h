#pragma once

#include <string>
#include <utility>

#include "ir/kernel.h"

namespace sarek::ir::frontend {

// Appends statements to a kernel under construction.
class Builder {
 public:
  Kernel kernel;
  Location location;  // Given to the statements that follow.

  template <typename Node>
  void emit(Node node) {
    body_.push_back({std::move(node), location});
    ++statement_count_;
  }
  void emit_all(Body statements) { append(body_, std::move(statements)); }

  // Returns the statements that `function` emits, instead of appending them.
  template <typename Function>
  Body collect(const Function& function) {
    Body outer = std::exchange(body_, {});
    function();
    return std::exchange(body_, std::move(outer));
  }

  // Fixes the value that `value` has now, so that it can be used later or more than once.
  Expr hold(Expr value, std::string name = "") {
    if (value->is_constant()) return value;
    const VarId id = kernel.add_variable(std::move(name), value->type);
    emit(Assign{id, std::move(value)});
    return kernel.read(id);
  }

  Expr load(Type type, Expr address, MemoryAttributes attributes) {
    const VarId id = kernel.add_variable("", type);
    emit(Load{id, type, std::move(address), attributes});
    return kernel.read(id);
  }

  Label new_label() { return next_label_++; }
  size_t statement_count() const { return statement_count_; }

 private:
  Body body_;
  Label next_label_ = 0;
  size_t statement_count_ = 0;
};

// As operation(), but f16 operands are computed in f32 and rounded back.
inline Expr arithmetic(Op op, Operands operands) {
  if (operands[0]->type != kF16) return operation(op, std::move(operands));
  for (Expr& operand : operands) operand = convert(kF32, operand);
  const Expr result = operation(op, std::move(operands));
  return is_comparison(op) ? result : convert(kF16, result);
}

}  // namespace sarek::ir::frontend
