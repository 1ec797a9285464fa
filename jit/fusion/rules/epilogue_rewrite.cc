#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/scalar_replacement.h"
#include "ir/passes/unroll.h"
#include "jit/fusion/rules/epilogue.h"

namespace sarek::jit {
namespace {

using ir::Body;
using ir::Expr;
using ir::Op;
using ir::Stmt;

// The plan, with the parameters that carry its values.
struct Layout {
  struct Follower {
    Positions extents;
    ir::Extents threads;
    Expr thread_count;  // Null if it needs no guard.
  };

  EpiloguePlan plan;
  std::vector<Expr> shifts = {};  // By anchor. Null for none.
  std::vector<Follower> followers = {};
};

class Rewriter {
 public:
  Rewriter(Inliner& inliner, const Layout& layout) : inliner_(inliner), layout_(layout) {}

  Body copy(size_t member, const Positions& positions) {
    return inliner_.copy(member, {positions, member == 0, [&](size_t access, Stmt stmt, Body& out) {
                                    append_access(member, access, std::move(stmt), out);
                                  }});
  }

 private:
  Expr stream_value(uint32_t stream, ir::Type type) {
    const auto [entry, is_new] = stream_values_.try_emplace(stream);
    if (is_new) entry->second = inliner_.add_keeper("stored", type);
    return entry->second;
  }

  // Runs thread `element` of each follower.
  void append_followers(const Stmt& store, size_t anchor, Body& out) {
    const Expr thread =
        ir::convert(ir::kU64, inliner_.hold_element(store, layout_.shifts[anchor], out,
                                                    layout_.plan.anchors[anchor].width));
    const Expr zero = ir::constant(ir::kU64, 0);
    for (size_t i = 0; i < layout_.followers.size(); ++i) {
      const auto& [extents, threads, count] = layout_.followers[i];
      const Expr exists = count ? ir::binary(Op::kLt, thread, count) : ir::boolean(true);
      out.push_back({ir::If{exists, copy(i + 1, extents.at({thread, zero, zero}, threads)), {}},
                     store.location});
    }
  }

  void append_access(size_t member, size_t access, Stmt stmt, Body& out) {
    const EpiloguePlan::Access& plan = layout_.plan.members[member].accesses[access];
    if (const auto* load = stmt.as<ir::Load>(); load != nullptr && plan.forwarded && plan.stream)
      stmt.node =
          ir::Assign{load->target, ir::bitcast(load->type, stream_value(*plan.stream, load->type))};
    auto* store = stmt.as<ir::Store>();
    if (store == nullptr) return out.push_back(std::move(stmt));

    if (plan.stream) {
      const Expr value = stream_value(*plan.stream, store->value->type);
      out.push_back(
          {ir::Assign{value->variable(), ir::bitcast(value->type, store->value)}, stmt.location});
      store->value = ir::bitcast(store->value->type, value);
    }
    if (!plan.overwritten) out.push_back(stmt);
    const std::vector<EpiloguePlan::Anchor>& anchors = layout_.plan.anchors;
    const auto anchor = std::ranges::find(anchors, access, &EpiloguePlan::Anchor::access);
    if (member == 0 && anchor != anchors.end())
      append_followers(stmt, anchor - anchors.begin(), out);
  }

  Inliner& inliner_;
  const Layout& layout_;
  absl::flat_hash_map<uint32_t, Expr> stream_values_;
};

// A tile of sums stays in registers only if the loops that store it are unrolled. With the
// followers in them, they could be too long for a compiler to do that.
ir::Kernel with_tiles_unrolled(ir::Kernel kernel) {
  constexpr size_t kMaxUnrolled = 2000;
  const auto reads_tile = [](const Stmt& own) {
    return own.is<ir::Load>() && ir::array_behind(own);
  };
  const auto writes_buffer = [](const Stmt& own) {
    return own.is<ir::Store>() &&
           ir::root_of(own.as<ir::Store>()->address)->kind != ir::ExprKind::kArray;
  };
  const auto stores_tile = [&](const Stmt& loop) {
    return loop.is<ir::While>() && loop.as<ir::While>()->unroll != 1 &&
           ir::any_of<Stmt>(loop, reads_tile) && ir::any_of<Stmt>(loop, writes_buffer);
  };
  if (!ir::any_of<Stmt>(kernel.body, stores_tile)) return kernel;
  // The followers' blocks would keep a loop rolled.
  return ir::unroll_loops(ir::clean_up(std::move(kernel), ir::Folding::kIntegersOnly), stores_tile,
                          kMaxUnrolled);
}

}  // namespace

StagePtr write_epilogue(LazyKernels& lazy_kernels, std::vector<StagePtr> operands,
                        EpiloguePlan plan) {
  Composition composition(lazy_kernels, Writing::kEpilogue, operands);
  Layout layout{std::move(plan)};
  for (const EpiloguePlan::Member& member : layout.plan.members) {
    for (const auto& [stream, forwarded, overwritten] : member.accesses)
      composition.note(uint64_t{stream ? *stream + 1 : 0} << 2 | (forwarded ? 2 : 0) |
                       (overwritten ? 1 : 0));
  }
  composition.note(layout.plan.anchors.size());
  for (const auto& [access, shift, width] : layout.plan.anchors) {
    composition.note(access);
    composition.note(width);
    composition.note(layout.shifts.emplace_back(
        shift.is(0) ? nullptr : composition.pass("shift", ir::kI64, shift)));
  }
  for (size_t member = 1; member < operands.size(); ++member) {
    const Stage& follower = *operands[member];
    layout.followers.push_back({composition.pass_extents(follower), follower.threads, nullptr});
    Expr& count = layout.followers.back().thread_count;
    if (layout.plan.members[member].needs_guard)
      count = composition.pass("thread_count", ir::kU64,
                               follower.groups[0] * ir::affine::Formula{{}, follower.threads[0]});
    composition.note(count);
    composition.stage.demands.statements +=
        follower.demands.statements * (layout.shifts.size() - 1);
  }
  composition.stage.derivation = {Writing::kEpilogue, std::move(operands)};
  return std::move(composition).finish([layout = std::move(layout)](Inliner& inliner) {
    inliner.kernel.bounds = inliner.operand(0).ir.bounds;
    inliner.kernel.body = Rewriter(inliner, layout).copy(0, {});
    inliner.kernel = with_tiles_unrolled(std::move(inliner.kernel));
    return std::move(inliner.kernel.body);
  });
}

}  // namespace sarek::jit
