// Bottom-up rewriting, for passes.
#pragma once

#include "absl/functional/function_ref.h"
#include "ir/stmt.h"

namespace sarek::ir {

// Receives a node whose operands are rewritten already, and returns it or its replacement.
using ExprRule = absl::FunctionRef<Expr(const Expr&)>;
// Receives a statement whose bodies are rewritten already, and appends what replaces it.
using StmtRule = absl::FunctionRef<void(Stmt, Body&)>;

Expr rewrite(const Expr& expr, ExprRule rule);
void rewrite_expressions(Body& body, ExprRule rule);
void rewrite_statements(Body& body, StmtRule rule);

// Turns each jump that leaves `body` into an exit to `end`. `announce` may append statements before
// it, and is given the old exit, or null for a return.
void redirect_jumps(Body& body, Label end, absl::FunctionRef<void(const Exit*, Body&)> announce);

// Gives each variable that `body` reads or writes the id that `renamed` returns for it.
void rename_variables(Body& body, absl::FunctionRef<VarId(VarId)> renamed);

}  // namespace sarek::ir
