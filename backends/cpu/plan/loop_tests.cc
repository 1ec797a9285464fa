#include "backends/cpu/plan/loop_tests.h"

#include <algorithm>
#include <span>
#include <utility>

#include "backends/cpu/plan/substitution.h"

namespace sarek::backends::cpu {
namespace {

bool exits_to(const ir::Stmt& stmt, ir::Label label) {
  return stmt.is<ir::Exit>() && stmt.as<ir::Exit>()->label == label;
}

// `reads` counts each variable's in the whole kernel.
void restore_test(ir::While& loop, ir::Label label, const std::vector<int>& reads) {
  const auto test = std::ranges::find_if_not(loop.body, &ir::Stmt::is<ir::Assign>);
  const auto* branch = test != loop.body.end() ? test->as<ir::If>() : nullptr;
  if (!loop.condition->is_constant() || loop.condition->bits() == 0 || branch == nullptr ||
      !branch->else_body.empty() || branch->then_body.size() != 1 ||
      !exits_to(branch->then_body[0], label))
    return;
  Substitution before_test;
  ir::VariableSet read;
  for (const ir::Stmt& stmt : std::span(loop.body.begin(), test)) {
    // The last test will no longer assign it, so only the same iteration may read it.
    const ir::VarId target = stmt.as<ir::Assign>()->target;
    ir::for_each_read(stmt, [&](ir::VarId id) { read.insert(id); });
    if (read.contains(target) || count_reads(loop.body, target) != reads[target]) return;
    before_test.pass(stmt);
  }
  const ir::Expr stops = before_test.expand(branch->condition);
  if (!stops) return;
  loop.condition = ir::unary(ir::Op::kNot, stops);
  loop.body.erase(test);
}

}  // namespace

void restore_loop_tests(ir::Kernel& kernel) {
  const std::vector<int> reads = count_reads(kernel);
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    auto* const block = stmt.as<ir::Block>();
    if (block == nullptr || block->body.size() != 1 || !block->body[0].is<ir::While>())
      return out.push_back(std::move(stmt));
    restore_test(*block->body[0].as<ir::While>(), block->label, reads);
    const bool is_left = ir::any_of<ir::Stmt>(
        block->body, [&](const ir::Stmt& inner) { return exits_to(inner, block->label); });
    out.push_back(is_left ? std::move(stmt) : std::move(block->body[0]));
  });
}

}  // namespace sarek::backends::cpu
