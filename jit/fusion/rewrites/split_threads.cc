// Undoes thread coarsening. The kernel is unrolled and cut into one slice for each store, the
// slices are rerolled into one body, and each gets a thread. So it does not matter whether the
// source has a loop, a vector, or lines written out. Which thread gets which slice is a guess that
// needs no trust.
#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/analysis/invariants.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/scalar_replacement.h"
#include "ir/passes/unroll.h"
#include "ir/rewrite.h"
#include "jit/fusion/rewrites/narrow_accesses.h"
#include "jit/fusion/rewrites/reroll.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;

constexpr size_t kMaxSlices = 32;
constexpr size_t kMaxStatementsToSplit = 600;

// By parameter, in program order.
std::map<ir::VarId, std::vector<const ir::Access*>> stores_of(const Kernel& kernel) {
  std::map<ir::VarId, std::vector<const ir::Access*>> stores;
  for (const ir::Access& access : kernel.accesses) {
    if (access.writes) stores[access.parameter].push_back(&access);
  }
  return stores;
}

StagePtr unrolled(ProofContext& proof, const StagePtr& stage) {
  Composition composition(proof.lazy_kernels, Writing::kUnrolling, {&stage, 1});
  Positions sizes;
  for (const int axis : {0, 1, 2}) sizes.size[axis] = ir::word(stage->threads[axis]);
  composition.note(sizes);
  composition.stage.demands.with_loops = composition.stage.demands.nested_loops = 0;
  return std::move(composition).finish([sizes](Inliner& inliner) {
    ir::Kernel& kernel = inliner.kernel;
    kernel.body = inliner.copy(0, {sizes, true});
    kernel = ir::unroll_loops(std::move(kernel), [](const ir::Stmt& /*loop*/) { return true; });
    ir::replace_arrays_by_scalars(kernel, ir::find_escaping_arrays(kernel));
    kernel = ir::split_variables(std::move(kernel));
    narrow_accesses(kernel);
    return std::move(kernel.body);
  });
}

// Slices name different parts of an index, as in `i = 4 * id; j = i + 1`, so those are written out.
void inline_indices(ir::Kernel& kernel) {
  constexpr size_t kMaxNodes = 64;
  const ir::Invariants invariants(kernel);
  std::vector<Expr> inlined(kernel.variables.size());
  const auto substitute = [&](const Expr& node) {
    const bool is_known = node->kind == ir::ExprKind::kVariable && inlined[node->variable()];
    return is_known ? inlined[node->variable()] : node;
  };
  for (const ir::VarId id : invariants.order) {
    const Expr whole = ir::rewrite(invariants.definition[id], substitute);
    const size_t nodes =
        ir::fold(whole, size_t{0}, [](size_t& count, const ir::ExprNode& /*node*/) { ++count; });
    if (!whole->type.is_float() && nodes <= kMaxNodes) inlined[id] = whole;
  }
  ir::rewrite_expressions(kernel.body, substitute);
}

// With only the `which`th store through each parameter.
ir::Kernel slice_of(const Kernel& whole, size_t which) {
  ir::Kernel slice = whole.ir;
  absl::flat_hash_map<ir::VarId, size_t> seen;
  ir::rewrite_statements(slice.body, [&](ir::Stmt stmt, ir::Body& out) {
    const auto* store = stmt.as<ir::Store>();
    if (store == nullptr || seen[ir::root_of(store->address)->variable()]++ == which)
      out.push_back(std::move(stmt));
  });
  return ir::remove_dead_code(std::move(slice));
}

// Along `axis`, the new threads take a slice of each of `run` old ones, then the next slice of
// those.
struct Interleaving {
  int axis;
  uint32_t run;
};

// The one under which the new ids should follow the elements.
std::optional<Interleaving> guess_interleaving(const Operand& whole,
                                               std::span<const ir::Access* const> stores) {
  const ir::affine::Footprints two = whole.footprints(stores.first(2));
  if (two.all.size() != 2 || !two.all[0].site.offset || !two.all[1].site.offset)
    return std::nullopt;
  const ir::affine::Form apart = *two.all[1].site.offset - *two.all[0].site.offset;
  if (!apart.is_constant() || apart.constant <= 0) return std::nullopt;
  const ir::Wide distance = apart.constant.specialise();
  for (const int axis : {0, 1, 2}) {
    const ir::affine::Form id = two.space.position(Position::kGlobalId, axis);
    const auto* lowest = std::ranges::find(id.terms, 1, &ir::affine::Term::coefficient);
    if (lowest == id.terms.end()) continue;
    const ir::Wide stride = two.all[0].site.offset->coefficient_of(lowest->digit);
    if (stride == distance * std::ssize(stores)) return Interleaving{axis, 1};
    if (stride > 0 && distance % stride == 0 &&
        whole.stage->threads[axis] % (distance / stride) == 0)
      return Interleaving{axis, static_cast<uint32_t>(distance / stride)};
  }
  return std::nullopt;
}

// `rerolled`, whose groups had `size` threads along the axis, with the ids of groups that are
// `count` times as large. All come from one chain of quotients, so that a prover sees them add up
// again.
ir::Kernel interleaved(ir::Kernel rerolled, Interleaving order, uint32_t count, uint32_t size) {
  const auto apply = [](Op op, const Expr& id, uint32_t by) {
    if (by == 1) return op == Op::kRem ? ir::constant(ir::kU64, 0) : id;
    return ir::binary(op, id, ir::constant(ir::kU64, by));
  };
  const Expr id = ir::position(Position::kGlobalId, order.axis);
  const Expr new_run = apply(Op::kDiv, id, order.run);
  const Expr old_run = apply(Op::kDiv, new_run, count);
  const auto thread_in = [&](const Expr& run) {
    return ir::binary(Op::kAdd, apply(Op::kMul, run, order.run), apply(Op::kRem, id, order.run));
  };
  const auto which = static_cast<ir::VarId>(rerolled.variables.size() - 1);
  ir::rewrite_expressions(rerolled.body, [&](const Expr& node) {
    if (node->kind == ir::ExprKind::kVariable && node->variable() == which)
      return ir::convert(ir::kU32, apply(Op::kRem, new_run, count));
    if (node->kind != ir::ExprKind::kPosition || node->axis() != order.axis) return node;
    if (node->is(Position::kGlobalId)) return thread_in(old_run);
    if (node->is(Position::kGroupId))
      return ir::convert(ir::kU32, apply(Op::kDiv, old_run, size / order.run));
    if (node->is(Position::kLocalId))
      return ir::convert(ir::kU32, thread_in(apply(Op::kRem, old_run, size / order.run)));
    return node;
  });
  return ir::clean_up(std::move(rerolled), ir::Folding::kIntegersOnly);
}

bool may_have_slices(const Operand& operand) {
  const Kernel& kernel = operand.kernel;
  const auto is_repeated = [](const auto& stores) { return stores.second.size() > 1; };
  return can_be_mapped(operand) && !kernel.features.atomic &&
         kernel.statement_count <= kMaxStatementsToSplit &&
         (kernel.features.loop || std::ranges::any_of(stores_of(kernel), is_repeated));
}

// The stores through one parameter, if there are as many through each, and nothing keeps the slices
// together.
std::vector<const ir::Access*> leading_stores(const Kernel& whole) {
  const auto stores = stores_of(whole);
  const auto is_straight = [](const ir::Access& access) {
    const Expr& root = ir::root_of(*ir::parts_of(*access.stmt).address);
    return access.is_plain() && root->kind == ir::ExprKind::kVariable &&
           root->variable() == access.parameter;
  };
  if (stores.empty() || ir::contains<ir::While>(whole.ir.body) || !whole.ir.arrays.empty() ||
      !std::ranges::all_of(whole.accesses, is_straight))
    return {};
  const size_t count = stores.begin()->second.size();
  const auto has_as_many = [&](const auto& own) { return own.second.size() == count; };
  return count > 1 && count <= kMaxSlices && std::ranges::all_of(stores, has_as_many)
             ? stores.begin()->second
             : std::vector<const ir::Access*>{};
}

}  // namespace

StagePtr split_threads(ProofContext& proof, const StagePtr& stage) {
  if (!may_have_slices(proof.operand(stage))) return stage;
  const Operand& whole = proof.operand(unrolled(proof, stage));
  const std::vector<const ir::Access*> stores = leading_stores(whole.kernel);
  const auto count = static_cast<uint32_t>(stores.size());
  const std::optional<Interleaving> order =
      count != 0 ? guess_interleaving(whole, stores) : std::nullopt;
  if (!order) return stage;

  std::vector<ir::Kernel> slices;
  for (size_t which = 0; which < count; ++which) {
    ir::Kernel slice = slice_of(whole.kernel, which);
    if (!is_worth_splitting(whole.kernel.ir, slice, count)) return stage;
    inline_indices(slice);
    slices.push_back(ir::remove_dead_code(std::move(slice)));
  }
  std::optional<ir::Kernel> rerolled = reroll(slices);
  if (!rerolled) return stage;

  Stage split = *whole.stage;
  split.threads[order->axis] *= count;
  split.lazy_kernel = proof.lazy_kernels.find(
      {static_cast<uint64_t>(Writing::kSplitting), whole.stage->lazy_kernel->id,
       static_cast<uint64_t>(order->axis), order->run},
      [kernel = *std::move(rerolled), order = *order, count, size = stage->threads[order->axis]] {
        return interleaved(kernel, order, count, size);
      });
  split.demands.statements = split.kernel().statement_count;
  split.demands.private_bytes = 0;
  StagePtr result = std::make_shared<const Stage>(std::move(split));
  return threads_are_independent(proof.operand(result)) ? result : stage;
}

}  // namespace sarek::jit
