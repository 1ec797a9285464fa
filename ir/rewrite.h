// Bottom-up rewriting, for passes.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/kernel.h"

namespace sarek::ir {

// Receives a node whose operands are rewritten already, and returns it or its replacement.
using ExprRule = absl::FunctionRef<Expr(const Expr&)>;
// Receives a statement whose bodies are rewritten already, and appends what replaces it.
using StmtRule = absl::FunctionRef<void(Stmt, Body&)>;

Expr rewrite(const Expr& expr, ExprRule rule);
void rewrite_expressions(Body& body, ExprRule rule);
void rewrite_statements(Body& body, StmtRule rule);

// The statements that compute what a rewritten expression reads. They run before its statement.
class Prelude {
 public:
  Prelude(Kernel& kernel, Location location) : kernel_(kernel), location_(location) {}

  // Gives a value that is cheap to repeat.
  Expr hold(Expr value);
  template <typename Node>
  void emit(Node node) {
    body.push_back({std::move(node), location_});
  }

  Body body;

 private:
  Kernel& kernel_;
  Location location_;
};

// For a rule that needs its operands more than once.
void rewrite_with_preludes(Kernel& kernel, absl::FunctionRef<Expr(const Expr&, Prelude&)> rule);

// Turns each jump that leaves `body` into an exit to `end`. `announce` may append statements before
// it, and is given the old exit, or null for a return.
void redirect_jumps(Body& body, Label end, absl::FunctionRef<void(const Exit*, Body&)> announce);

// Gives each variable that `body` reads or writes the id that `renamed` returns for it.
void rename_variables(Body& body, absl::FunctionRef<VarId(VarId)> renamed);

}  // namespace sarek::ir
