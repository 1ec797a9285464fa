#include <utility>

#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

Store* last_store(Body& body) { return body.empty() ? nullptr : body.back().as<Store>(); }

bool write_one_place(const Store* a, const Store* b) {
  return a != nullptr && b != nullptr && a->value->type == b->value->type &&
         a->attributes == b->attributes && equal(a->address, b->address);
}

}  // namespace

Kernel merge_stores(Kernel kernel) {
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    Body merged;
    if (auto* branch = stmt.as<If>()) {
      // Stores change no variable, so all of their values can be computed before the first.
      Body assignments[2];
      while (write_one_place(last_store(branch->then_body), last_store(branch->else_body))) {
        Stmt store = branch->then_body.back();
        const VarId value = kernel.add_variable("", store.as<Store>()->value->type);
        for (const int side : {0, 1}) {
          Body& body = side == 0 ? branch->then_body : branch->else_body;
          assignments[side].push_back(
              {Assign{value, last_store(body)->value}, body.back().location});
          body.pop_back();
        }
        store.as<Store>()->value = kernel.read(value);
        merged.insert(merged.begin(), std::move(store));
      }
      append(branch->then_body, std::move(assignments[0]));
      append(branch->else_body, std::move(assignments[1]));
    }
    out.push_back(std::move(stmt));
    append(out, std::move(merged));
  });
  return kernel;
}

}  // namespace sarek::ir
