#include "ir/frontend/hinted_accesses.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/features.h"
#include "ir/analysis/polling.h"
#include "ir/analysis/verify.h"
#include "ir/fold.h"
#include "ir/frontend/settle_memory.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir::frontend {

Kernel settle_hinted_accesses(Kernel kernel) {
  const auto flag =
      static_cast<VarId>(std::ranges::find(kernel.variables, kRereadsName, &Variable::name) -
                         kernel.variables.begin());
  if (flag == kernel.variables.size()) return settle_memory(std::move(kernel));
  const auto with_arms = [&](Body If::* arm) {
    Kernel chosen = kernel;
    rewrite_statements(chosen.body, [&](Stmt stmt, Body& out) {
      auto* branch = stmt.as<If>();
      if (branch != nullptr && equal(branch->condition, kernel.read(flag)))
        return append(out, std::move(branch->*arm));
      out.push_back(std::move(stmt));
    });
    return settle_memory(std::move(chosen));
  };
  Kernel plain = with_arms(&If::else_body);
  if (!verify(plain).ok()) return plain;  // The caller reports that.
  Kernel rereading = with_arms(&If::then_body);
  const bool talks = Features(clean_up(plain)).talk_between_groups ||
                     (contains<While>(rereading) && polls_with_hints(clean_up(rereading)));
  return talks ? std::move(rereading) : std::move(plain);
}

}  // namespace sarek::ir::frontend
