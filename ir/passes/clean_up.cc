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

// With barriers, an exit that lands at the kernel's end, as from a helper that is called last, must
// release its thread from them as a return does.
void final_exits_as_returns(Body& body) {
  if (body.empty() || body.back().is<While>() || !contains<Barrier>(body.back())) return;
  if (auto* block = body.back().as<Block>()) {
    rewrite_statements(block->body, [&](Stmt stmt, Body& out) {
      if (stmt.is<Exit>() && stmt.as<Exit>()->label == block->label) stmt.node = Return{};
      out.push_back(std::move(stmt));
    });
  }
  for_each_body(body.back(), final_exits_as_returns);
}

}  // namespace

Kernel clean_up(Kernel kernel, Folding folding) {
  final_exits_as_returns(kernel.body);
  if (!contains<Barrier>(kernel.body)) kernel.body = returns_as_exits(std::move(kernel.body));
  kernel.body = structure_exits(std::move(kernel.body));
  // Dropping the zeros that declarations assign leaves more variables with one definition.
  kernel = remove_dead_code(std::move(kernel));
  kernel = resolve_pointers(split_optional_pointers(std::move(kernel)));
  kernel = simplify(std::move(kernel), folding);
  kernel.body = structure_exits(std::move(kernel.body));
  return merge_stores(remove_dead_code(std::move(kernel)));
}

}  // namespace sarek::ir
