#include "backends/cpu/plan/plan.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cpu/plan/accumulators.h"
#include "backends/cpu/plan/edges.h"
#include "backends/cpu/plan/fixed_trips.h"
#include "backends/cpu/plan/flat_tiles.h"
#include "backends/cpu/plan/loop_tests.h"
#include "backends/cpu/plan/register_tiles.h"
#include "backends/cpu/plan/substitution.h"
#include "backends/cpu/plan/swap_axes.h"
#include "backends/host/host_device.h"
#include "backends/host/lower_math.h"
#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/passes/interior.h"
#include "ir/passes/legalise.h"
#include "ir/passes/passes.h"
#include "ir/passes/scalar_replacement.h"
#include "ir/passes/unroll.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

using ir::Expr;
using ir::ExprKind;
using ir::Stmt;

constexpr int kDefaultLanes = 16;
constexpr int kWarpLanes = ir::kWarpSize;

// Twice the lanes give an accumulation loop twice the independent chains.
bool has_inner_loop(const ir::Kernel& kernel) {
  return ir::any_of<Stmt>(kernel.body, [](const Stmt& stmt) {
    return stmt.is<ir::While>() && !ir::contains<ir::Barrier>(stmt);
  });
}

// A warp may exchange values through a volatile buffer as it does through shared memory. Lockstep
// costs so little here that no search for such an exchange is needed.
bool relies_on_lockstep(const ir::Kernel& kernel) {
  return ir::any_of<Stmt>(kernel.body, [](const Stmt& stmt) {
    return stmt.is<ir::Store>() && stmt.as<ir::Store>()->attributes.is_volatile;
  });
}

bool needs_warps(const ir::Kernel& kernel) {
  return ir::contains<ir::Warp>(kernel.body) || relies_on_lockstep(kernel);
}

LaneLayout choose_layout(const ir::Kernel& kernel, const Variant& variant, int vector_lanes) {
  const bool has_warps = ir::contains<ir::Warp>(kernel.body);
  const bool lockstep = needs_warps(kernel);
  if (!variant.group_size) return {lockstep ? kWarpLanes : kDefaultLanes, !has_warps, variant};
  const uint32_t width = (*variant.group_size)[0];
  const bool one_row = ir::product(*variant.group_size) == width;
  if (lockstep) return {kWarpLanes, one_row || width % kWarpLanes == 0, variant};
  if (width % vector_lanes == 0 && vector_lanes >= 8 && carries_many_sums(kernel))
    return {vector_lanes, true, variant};
  if (width % kWarpLanes == 0 && has_inner_loop(kernel)) return {kWarpLanes, true, variant};
  if (width < 4 && !one_row) return {kDefaultLanes, false, variant};
  if (width == 24) return {8, true, variant};  // Three full chunks, where 16 lanes need a mask.
  return {std::clamp(static_cast<int>(std::bit_ceil(width)), 4, kDefaultLanes), true, variant};
}

Expr with_group_size(const Expr& expr, const ir::Extents& size) {
  if (expr->kind != ExprKind::kPosition) return expr;
  const uint32_t extent = size[expr->axis()];
  if (expr->is(ir::Position::kGroupSize)) return ir::constant(ir::kU32, extent);
  if (extent != 1 || !expr->is_thread_id()) return expr;
  if (expr->is(ir::Position::kLocalId)) return ir::constant(ir::kU32, 0);
  return ir::convert(ir::kU64, ir::position(ir::Position::kGroupId, expr->axis()));
}

// The private arrays that are only ever read and written element by element, through their name.
std::vector<bool> find_interleavable(const ir::Kernel& kernel) {
  std::vector<int> other_uses(kernel.arrays.size());
  ir::for_each<ir::ExprNode>(kernel.body, [&](const ir::ExprNode& node) {
    if (node.kind == ExprKind::kArray) ++other_uses[node.array()];
  });
  ir::for_each<Stmt>(kernel.body, [&](const Stmt& stmt) {
    const ir::Parts<const Stmt> parts = ir::parts_of(stmt);
    if (parts.address == nullptr || ir::root_of(*parts.address)->kind != ExprKind::kArray) return;
    const ir::ArrayId id = ir::root_of(*parts.address)->array();
    const int size = kernel.arrays[id].element.size();
    bool whole = size == ir::accessed_type(stmt).size();
    for (Expr step = *parts.address; step->kind != ExprKind::kArray; step = step->operands[0]) {
      whole = whole && (step->kind != ExprKind::kOffset || step->scale() % size == 0);
    }
    if (whole) --other_uses[id];
  });
  std::vector<bool> result(kernel.arrays.size());
  for (size_t id = 0; id < result.size(); ++id) {
    result[id] = kernel.arrays[id].space == ir::AddressSpace::kPrivate && other_uses[id] == 0;
  }
  return result;
}

// Interleaving puts the lanes' copies of one element side by side, so that an index that is the
// same in all lanes gives a plain vector access, which LLVM can then keep in a register.
VectorProgram vectorise(ir::Kernel kernel, int lanes, bool is_hot) {
  const std::vector<bool> interleaved = find_interleavable(kernel);
  std::vector<int64_t> strides;
  for (size_t id = 0; id < interleaved.size(); ++id) {
    const ir::Array& array = kernel.arrays[id];
    const auto padded = static_cast<int64_t>(padded_bytes(array));
    const bool is_private = array.space == ir::AddressSpace::kPrivate;
    strides.push_back(interleaved[id] ? array.element.size() : is_private ? padded : 0);
  }
  ir::rewrite_expressions(kernel.body, [&](const Expr& expr) {
    if (expr->kind != ExprKind::kOffset) return expr;
    const ir::ExprNode& root = *ir::root_of(expr);
    if (root.kind != ExprKind::kArray || !interleaved[root.array()]) return expr;
    return ir::offset(expr->operands[0], expr->operands[1], expr->scale() * lanes);
  });
  const ir::Invariants analysis(kernel);
  ir::VariableSet invariants;
  for (const ir::VarId id : analysis.order) invariants.insert(id);
  GroupProgram program = split_into_regions(std::move(kernel));
  strides.resize(program.kernel.arrays.size());  // That may have added a shared array.
  return {std::move(program), std::move(strides), std::move(invariants), is_hot};
}

}  // namespace

uint64_t padded_bytes(const ir::Array& array) {
  const uint64_t unit = std::max(8U, array.alignment);
  return (array.bytes() + unit - 1) / unit * unit;
}

uint32_t LaneLayout::chunk_count() const {
  if (!variant.group_size) return kHostLimits.group_threads;
  const auto [x, y, z] = *variant.group_size;
  return by_rows ? (x + lanes - 1) / lanes * y * z : (x * y * z + lanes - 1) / lanes;
}

bool LaneLayout::has_tail() const {
  return !variant.group_size || ir::Wide{chunk_count()} * lanes != ir::product(*variant.group_size);
}

Plan make_plan(ir::Kernel kernel, Variant variant, int vector_lanes, Economy economy) {
  if (const std::optional<ir::Extents> size = variant.group_size) {
    ir::rewrite_expressions(kernel.body,
                            [&](const Expr& expr) { return with_group_size(expr, *size); });
  }
  ir::Legality legality{[](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kPacked && node.packed().op == ir::PackedOp::kDot;
  }};
#ifdef __x86_64__  // Arm's counter of cycles is not for processes.
  legality.has_clock = true;
#endif
  kernel = ir::legalise(std::move(kernel), legality);
  restore_loop_tests(kernel);
  kernel = ir::split_variables(ir::clean_up(lower_math(std::move(kernel))));
  if (ir::any_of<Stmt>(kernel.body, ir::uses_warp))
    kernel = ir::clean_up(ir::normalise_shuffles(ir::expand_matrices(std::move(kernel))));
  constexpr ir::Folding kFolding = ir::Folding::kIntegersOnly;  // All versions must round alike.
  if (count_fixed_trips_from_zero(kernel)) kernel = ir::clean_up(std::move(kernel), kFolding);
  if (!relies_on_lockstep(kernel) && promote_accumulators(kernel, variant.facts))
    kernel = ir::clean_up(std::move(kernel), kFolding);
  std::optional<GroupProgram> edges;
  bool has_swapped_axes = false;
  if (variant.group_size && !needs_warps(kernel)) {
    unflatten_tiles(kernel, *variant.group_size);
    has_swapped_axes = swap_axes(kernel, *variant.group_size);
    if (choose_layout(kernel, variant, vector_lanes).by_rows)
      edges = split_off_edges(kernel, *variant.group_size, variant.small_ids);
    if (edges) kernel = ir::clean_up(std::move(kernel), kFolding);
  }
  ir::Kernel unrolled =
      ir::contains<ir::While>(kernel.body) && variant.group_size && economy < Economy::kRolled
          ? ir::clean_up(ir::unroll_short_loops(kernel), kFolding)
          : kernel;
  // That gains so much that the groups at the edge should have it, too.
  if (ir::replace_arrays_by_scalars(unrolled, ir::find_escaping_arrays(unrolled)))
    kernel = unrolled = ir::split_variables(ir::clean_up(std::move(unrolled), kFolding));
  Plan plan{choose_layout(unrolled, variant, vector_lanes), {}, std::nullopt, {}};
  if (economy >= Economy::kNarrow && !needs_warps(unrolled))
    plan.layout.lanes = std::min(plan.layout.lanes, vector_lanes);
  plan.has_swapped_axes = has_swapped_axes;
  const int lanes = plan.layout.lanes;
  if (lanes == vector_lanes && split_register_tiles(unrolled, vector_lanes == 8 ? 16 : 32))
    unrolled = ir::clean_up(std::move(unrolled), kFolding);
  if (std::optional<ir::Interior> interior = ir::find_interior(unrolled, true)) {
    plan.interior = vectorise(std::move(interior->kernel), lanes, true);
    plan.tests_runs = interior->is_for_runs;
    plan.interior_conditions = std::move(interior->conditions);
    plan.general = vectorise(std::move(kernel), lanes, false);
  } else {
    plan.general = vectorise(std::move(unrolled), lanes, true);
  }
  if (edges) plan.edges = {*std::move(edges), {}, {}, false};
  return plan;
}

}  // namespace sarek::backends::cpu
