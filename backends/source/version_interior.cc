#include <algorithm>
#include <utility>

#include "backends/source/lowering.h"
#include "ir/fold.h"
#include "ir/passes/interior.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {

ir::Kernel version_interior(ir::Kernel kernel) {
  if (!kernel.arrays.empty() || ir::contains<ir::Barrier>(kernel) || ir::contains<ir::Warp>(kernel))
    return kernel;
  std::optional<ir::Interior> interior = ir::find_interior(kernel);
  if (!interior) return kernel;

  const size_t parameters = kernel.parameters.size();
  const size_t shift = kernel.variables.size() - parameters;
  const ir::Label first_label = ir::unused_label(kernel.body);
  ir::Body& copy = interior->kernel.body;
  ir::rename_variables(copy, [&](ir::VarId id) { return id < parameters ? id : id + shift; });
  ir::rewrite_statements(copy, [&](ir::Stmt stmt, ir::Body& out) {
    if (auto* block = stmt.as<ir::Block>()) block->label += first_label;
    if (auto* exit = stmt.as<ir::Exit>()) exit->label += first_label;
    out.push_back(std::move(stmt));
  });
  const std::vector<ir::Variable>& own = interior->kernel.variables;
  kernel.variables.insert(kernel.variables.end(), own.begin() + std::ssize(kernel.parameters),
                          own.end());

  // The flag is an integer. From a chain of &&, LLVM makes many branches, and then fails to move
  // them out of the loop over threads.
  const ir::Expr inside = kernel.read(kernel.add_variable("is_interior", ir::kI32));
  ir::Body body = {{ir::Assign{inside->variable(), ir::constant(ir::kI32, 1)}}};
  std::vector<ir::Expr> seen;
  for (const ir::Expr& condition : interior->conditions) {
    if (std::ranges::any_of(seen,
                            [&](const ir::Expr& other) { return ir::equal(other, condition); }))
      continue;
    seen.push_back(condition);
    body.push_back({ir::Assign{
        inside->variable(), ir::binary(ir::Op::kAnd, inside, ir::convert(ir::kI32, condition))}});
  }
  body.push_back({ir::If{ir::convert(ir::kBool, inside), std::move(copy), std::move(kernel.body)}});
  kernel.body = std::move(body);
  return kernel;
}

}  // namespace sarek::backends::source
