#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

// Without barriers a return is only an exit from the whole body.
Body returns_as_exits(Body body) {
  const Label label = unused_label(body);
  rewrite_statements(body, [&](Stmt stmt, Body& out) {
    if (stmt.is<Return>()) stmt.node = Exit{label};
    out.push_back(std::move(stmt));
  });
  Body wrapped;
  wrapped.push_back({Block{label, std::move(body)}});
  return wrapped;
}

}  // namespace

Kernel clean_up(Kernel kernel) {
  if (!contains<Barrier>(kernel.body)) kernel.body = returns_as_exits(std::move(kernel.body));
  kernel.body = structure_exits(std::move(kernel.body));
  // Dropping the zeros that declarations assign leaves more variables with one definition.
  kernel = remove_dead_code(std::move(kernel));
  kernel = resolve_pointers(std::move(kernel));
  kernel = simplify(std::move(kernel));
  kernel.body = structure_exits(std::move(kernel.body));
  return remove_dead_code(std::move(kernel));
}

}  // namespace sarek::ir
