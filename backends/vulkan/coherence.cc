#include "backends/vulkan/coherence.h"

#include <map>

#include "ir/fold.h"

namespace sarek::backends::vulkan {
namespace {

bool orders_buffers(const ir::Stmt& stmt) {
  if (const auto* warp = stmt.as<ir::Warp>()) return warp->op == ir::WarpOp::kSync;
  return stmt.is<ir::Barrier>() && stmt.as<ir::Barrier>()->orders_global_memory;
}

const ir::Expr& base_of(const ir::Stmt& access) {
  return ir::root_of(*ir::parts_of(access).address);
}

bool follows_a_number(const ir::Stmt& stmt) {
  return is_in_buffer(stmt) && base_of(stmt)->kind != ir::ExprKind::kVariable;
}

}  // namespace

bool is_in_buffer(const ir::Stmt& stmt) {
  return ir::parts_of(stmt).address != nullptr && base_of(stmt)->kind != ir::ExprKind::kArray;
}

Coherence::Coherence(const ir::Kernel& kernel, LaunchFacts facts)
    : apart_views_(ir::any_of<ir::Stmt>(kernel.body, follows_a_number) ? ParameterSet()
                                                                       : facts.apart_views) {
  const bool has_fence = ir::contains<ir::Fence>(kernel.body);
  // The memory that has been accessed, and whether that wrote.
  std::map<ir::VarId, bool> so_far;
  std::map<ir::VarId, bool> before_barrier;
  const auto note = [&](const ir::Stmt& stmt) {
    if (is_in_buffer(stmt)) so_far[memory_of(stmt)] |= !stmt.is<ir::Load>();
  };
  ir::for_each<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    // All of a loop may precede its barriers.
    const bool repeats_barrier = stmt.is<ir::While>() && ir::any_of<ir::Stmt>(stmt, orders_buffers);
    if (repeats_barrier) ir::for_each<ir::Stmt>(stmt, note);
    if (repeats_barrier || orders_buffers(stmt)) before_barrier = so_far;
    if (!is_in_buffer(stmt)) return;
    const auto earlier = before_barrier.find(memory_of(stmt));
    if (has_fence || (earlier != before_barrier.end() && (earlier->second || !stmt.is<ir::Load>())))
      coherent_.insert(memory_of(stmt));
    note(stmt);
  });
}

ir::VarId Coherence::memory_of(const ir::Stmt& access) const {
  const ir::VarId parameter = base_of(access)->variable();
  return apart_views_.contains(parameter) ? parameter : ~ir::VarId{0};
}

}  // namespace sarek::backends::vulkan
