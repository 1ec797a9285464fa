#include <utility>
#include <vector>

#include "backends/source/lowering.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {
namespace {

// Puts a temporary's value where the next statement reads it, if that is its only use. This gives a
// counter's step the form in which Ranges knows it, too.
void inline_temporaries(ir::Kernel& kernel) {
  std::vector<int> mentions(kernel.variables.size());
  ir::for_each_read(kernel.body, [&](ir::VarId id) { ++mentions[id]; });
  ir::for_each_write(kernel.body, [&](ir::VarId id) { ++mentions[id]; });
  constexpr int kMaxDepth = 8;
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    for (bool inlined = !stmt.is<ir::While>(); inlined && !out.empty();) {
      const auto* last = out.back().as<ir::Assign>();
      if (last == nullptr || mentions[last->target] != 2 || last->value->depth > kMaxDepth ||
          last->value->type.is_pointer() || !kernel.variables[last->target].name.empty()) {
        break;
      }
      inlined = false;
      ir::for_each_operand(stmt, [&](ir::Expr& operand) {
        operand = ir::rewrite(operand, [&](const ir::Expr& expr) {
          const bool is_use =
              expr->kind == ir::ExprKind::kVariable && expr->variable() == last->target;
          inlined |= is_use;
          return is_use ? last->value : expr;
        });
      });
      if (inlined) out.pop_back();
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace

ir::Kernel tidy(ir::Kernel kernel) {
  kernel = ir::simplify(std::move(kernel), ir::Folding::kIntegersOnly);
  kernel.body = ir::structure_exits(std::move(kernel.body));
  kernel = ir::remove_dead_code(std::move(kernel));
  inline_temporaries(kernel);
  return kernel;
}

}  // namespace sarek::backends::source
