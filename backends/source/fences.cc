#include "backends/source/fences.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/provenance.h"
#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::source {
namespace {

// Loads are sought forwards from a fence, and stores backwards.
template <typename Access>
void mark_beyond_fence(ir::Body& body, bool& is_beyond) {
  constexpr bool kBackwards = std::same_as<Access, ir::Store>;
  for (size_t i = 0; i < body.size(); ++i) {
    ir::Stmt& stmt = body[kBackwards ? body.size() - 1 - i : i];
    is_beyond |=
        stmt.is<ir::While>() ? ir::any_of<ir::Stmt>(stmt, is_device_fence) : is_device_fence(stmt);
    if (auto* access = stmt.as<Access>();
        access != nullptr && is_beyond &&
        ir::root_of(access->address)->kind != ir::ExprKind::kArray)
      access->attributes.is_volatile = true;
    ir::for_each_body(stmt, [&](ir::Body& inner) { mark_beyond_fence<Access>(inner, is_beyond); });
  }
}

}  // namespace

bool is_device_fence(const ir::Stmt& stmt) {
  return stmt.is<ir::Fence>() && stmt.as<ir::Fence>()->scope > ir::Scope::kGroup;
}

bool has_observable_fence(const ir::Kernel& kernel) {
  if (!ir::any_of<ir::Stmt>(kernel.body, is_device_fence)) return false;
  const ir::ProvenanceAnalysis provenance(kernel);
  return ir::any_of<ir::Stmt>(kernel.body, [&](const ir::Stmt& stmt) {
    if (!stmt.is<ir::Atomic>() && !ir::is_volatile(stmt)) return false;
    const ir::Provenance origin = provenance.of(*ir::parts_of(stmt).address);
    return origin.may_be_unknown || !std::ranges::all_of(origin.bases, &ir::Base::is_array);
  });
}

ir::Kernel bypass_caches_at_fences(ir::Kernel kernel) {
  if (!has_observable_fence(kernel)) return kernel;
  bool follows = false;
  bool precedes = false;
  mark_beyond_fence<ir::Load>(kernel.body, follows);
  mark_beyond_fence<ir::Store>(kernel.body, precedes);
  return kernel;
}

ir::Kernel back_fences_with_atomics(ir::Kernel kernel) {
  if (!has_observable_fence(kernel)) return kernel;
  const ir::Expr cell = ir::array_address(ir::AddressSpace::kShared, kernel.arrays.size());
  kernel.arrays.push_back({"fence", ir::AddressSpace::kShared, ir::kU32, 1});
  const ir::VarId ignored = kernel.add_variable("", ir::kU32);
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    if (is_device_fence(stmt))
      out.push_back({ir::Atomic{ignored, ir::AtomicOp::kAdd, cell, ir::word(1), nullptr}});
    out.push_back(std::move(stmt));
  });
  return kernel;
}

ir::Kernel without_fences_in_loops(ir::Kernel kernel, bool also_shared) {
  const auto is_in_array = [](const ir::Stmt& access) {
    return ir::root_of(*ir::parts_of(access).address)->kind == ir::ExprKind::kArray;
  };
  bool has_dropped = false;
  const auto drop = [&](ir::Stmt stmt, ir::Body& out) {
    has_dropped |= stmt.is<ir::Fence>();
    if (also_shared && ir::attributes_of(stmt) != nullptr && is_in_array(stmt))
      (stmt.is<ir::Load>() ? stmt.as<ir::Load>()->attributes : stmt.as<ir::Store>()->attributes)
          .is_volatile = false;
    if (!stmt.is<ir::Fence>()) out.push_back(std::move(stmt));
  };
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    if (auto* loop = stmt.as<ir::While>()) ir::rewrite_statements(loop->body, drop);
    out.push_back(std::move(stmt));
  });
  if (!has_dropped) return kernel;
  ir::rewrite_statements(kernel.body, [&](ir::Stmt stmt, ir::Body& out) {
    if (auto* load = stmt.as<ir::Load>(); load != nullptr && !is_in_array(stmt))
      load->attributes.is_volatile = true;
    out.push_back(std::move(stmt));
  });
  return kernel;
}

}  // namespace sarek::backends::source
