// Each member of a fused kernel loads, computes and stores. A GPU issues in order, so the next
// member's loads would start only once those before have arrived. `restrict` does not help where a
// member has a guard of its own, since compilers do not move a load out of a branch.
//
// So a load moves, with its guards, in front of the stores that precede it. It passes only stores
// to views that it does not overlap, and nothing that orders threads, repeats or leaves.
#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/occupancy.h"

namespace sarek::jit {
namespace {

using ir::Body;
using ir::Expr;
using ir::Stmt;

// A thread with this many loads in flight gains nothing from more.
constexpr int kMaxHoistedWords = 16;
constexpr size_t kMaxRepeatedNodes = 64;  // Of an address or a guard that is computed again.

// Pairs of parameters: one that is read, and one that is written.
using Overlaps = std::set<std::pair<ir::VarId, ir::VarId>>;

bool is_in_view(const Expr& address) { return ir::root_of(address)->kind != ir::ExprKind::kArray; }

bool always_holds(const Expr& guard) { return guard->is_constant() && guard->bits() != 0; }

bool stores_to_view(const Stmt& stmt) {
  return stmt.is<ir::Store>() && is_in_view(stmt.as<ir::Store>()->address);
}

// Statements that follow each other, and the loads that go in front of them.
class HoistingRun {
 public:
  HoistingRun(ir::Kernel& kernel, const Overlaps& overlaps)
      : kernel_(kernel), overlaps_(overlaps) {}

  // Whether a later load could still pass all of it.
  bool is_open() const { return is_open_ && words_ < kMaxHoistedWords; }

  // The first statement keeps its loads, since they have nothing to pass.
  void add(Stmt stmt) {
    visit(stmt, ir::boolean(true));
    statements_.push_back(std::move(stmt));
  }

  void finish(Body& out) && {
    ir::append(out, std::move(front_));
    ir::append(out, std::move(statements_));
  }

 private:
  // In terms of what is known at the front. Null if it cannot be computed there.
  Expr at_front(const Expr& expr) const {
    bool is_known = true;
    const Expr moved = ir::rewrite(expr, [&](const Expr& node) {
      const auto value =
          node->kind == ir::ExprKind::kVariable ? values_.find(node->variable()) : values_.end();
      if (value == values_.end()) return node;
      is_known &= value->second != nullptr;
      return is_known ? value->second : node;
    });
    size_t nodes = 0;
    ir::for_each<ir::ExprNode>(moved, [&](const ir::ExprNode& /*node*/) { ++nodes; });
    return is_known && nodes <= kMaxRepeatedNodes ? moved : nullptr;
  }

  std::optional<ir::VarId> parameter_of(const Expr& address) const {
    const ir::ExprNode& root = *ir::root_of(address);
    if (root.kind != ir::ExprKind::kVariable || !kernel_.is_parameter(root.variable()))
      return std::nullopt;
    return root.variable();
  }

  // A null `guard` is one that is unknown at the front.
  void visit(Stmt& stmt, const Expr& guard) {
    if (!is_open_) return;
    if (auto* branch = stmt.as<ir::If>()) return visit_branch(*branch, guard);
    if (auto* block = stmt.as<ir::Block>()) {
      for (Stmt& inner : block->body) visit(inner, guard);
    } else if (const auto* assignment = stmt.as<ir::Assign>()) {
      values_[assignment->target] = at_front(assignment->value);
    } else if (stmt.is<ir::Load>() && !ir::is_volatile(stmt)) {
      const ir::VarId target = stmt.as<ir::Load>()->target;
      if (guard && !statements_.empty()) hoist(stmt, guard);
      values_[target] = nullptr;
    } else if (!stmt.is<ir::Store>() || ir::is_volatile(stmt)) {
      is_open_ = false;
    } else if (stores_to_view(stmt)) {
      const std::optional<ir::VarId> parameter = parameter_of(stmt.as<ir::Store>()->address);
      is_open_ = parameter.has_value();
      if (parameter) written_.insert(*parameter);
    }
  }

  void visit_branch(ir::If& branch, const Expr& guard) {
    const Expr condition = guard ? at_front(branch.condition) : nullptr;
    const auto visit_arm = [&](Body& arm, const Expr& own) {
      const Expr both = !own || always_holds(guard) ? own : ir::binary(ir::Op::kAnd, guard, own);
      for (Stmt& inner : arm) visit(inner, both);
    };
    std::map<ir::VarId, Expr> before = values_;
    visit_arm(branch.then_body, condition);
    values_ = before;
    visit_arm(branch.else_body, condition ? ir::unary(ir::Op::kNot, condition) : nullptr);
    values_ = std::move(before);
    for (const Body* arm : {&branch.then_body, &branch.else_body})
      ir::for_each_write(*arm, [&](ir::VarId id) { values_[id] = nullptr; });
  }

  void hoist(Stmt& stmt, const Expr& guard) {
    ir::Load load = *stmt.as<ir::Load>();
    const std::optional<ir::VarId> parameter = parameter_of(load.address);
    const auto is_overlapped = [&](ir::VarId by) { return overlaps_.contains({*parameter, by}); };
    if (!parameter || std::ranges::any_of(written_, is_overlapped)) return;
    // The parts of a vector stay together.
    if (words_ >= kMaxHoistedWords && (*parameter != last_ || bytes_of_vector_ <= 0)) return;
    load.address = at_front(load.address);
    if (!load.address) return;
    const auto whole = static_cast<int>(ir::wide_alignment(stmt));
    bytes_of_vector_ = std::max(whole, bytes_of_vector_) - load.type.size();
    words_ += (load.type.size() + 3) / 4;
    last_ = *parameter;

    const ir::VarId early = kernel_.add_variable("early", load.type);
    stmt.node = ir::Assign{std::exchange(load.target, early), kernel_.read(early)};
    Stmt moved{std::move(load), stmt.location};
    if (always_holds(guard)) return front_.push_back(std::move(moved));
    if (front_.empty() || !front_.back().is<ir::If>() ||
        !ir::equal(front_.back().as<ir::If>()->condition, guard))
      front_.push_back({ir::If{guard, {}, {}}});
    front_.back().as<ir::If>()->then_body.push_back(std::move(moved));
  }

  ir::Kernel& kernel_;
  const Overlaps& overlaps_;
  Body front_;
  Body statements_;
  // Of the variables that have been assigned since the front, as at_front() gives them.
  std::map<ir::VarId, Expr> values_;
  std::set<ir::VarId> written_;
  bool is_open_ = true;
  int words_ = 0;
  ir::VarId last_ = 0;       // The parameter of the last load that has moved,
  int bytes_of_vector_ = 0;  // and what may be left of its vector.
};

// Inner bodies come first, so a load moves out of a branch only to pass a store outside it.
void hoist_within(ir::Kernel& kernel, const Overlaps& overlaps, Body& body) {
  Body out;
  std::optional<HoistingRun> run;
  for (Stmt& stmt : body) {
    ir::for_each_body(stmt, [&](Body& inner) { hoist_within(kernel, overlaps, inner); });
    if (!run && ir::any_of<Stmt>(stmt, stores_to_view)) run.emplace(kernel, overlaps);
    if (!run) {
      out.push_back(std::move(stmt));
      continue;
    }
    run->add(std::move(stmt));
    if (run->is_open()) continue;
    std::move(*run).finish(out);
    run.reset();
  }
  if (run) std::move(*run).finish(out);
  body = std::move(out);
}

}  // namespace

// Which views overlap is part of every verdict's shape, so it needs no guard.
std::vector<StagePtr> hoist_loads(LazyKernels& lazy_kernels, std::span<const StagePtr> alike,
                                  Members members) {
  const std::shared_ptr<const LazyKernel>& source = alike.front()->lazy_kernel;
  const Kernel& kernel = alike.front()->kernel();
  std::vector<StagePtr> stages(alike.begin(), alike.end());
  const auto first_store = std::ranges::find_if(kernel.accesses, &ir::Access::writes);
  if (std::none_of(first_store, kernel.accesses.end(), std::mem_fn(&ir::Access::reads)))
    return stages;

  Overlaps overlaps;
  CacheKey key = {static_cast<uint64_t>(Writing::kHoisting), source->id};
  for (ir::VarId read = 0; read < kernel.uses.size(); ++read) {
    for (ir::VarId written = 0; kernel.uses[read].reads && written < kernel.uses.size();
         ++written) {
      const auto meet = [&](const StagePtr& stage) {
        return stage->view(members, read).overlaps(stage->view(members, written));
      };
      if (!kernel.uses[written].writes || (read != written && std::ranges::none_of(alike, meet)))
        continue;
      overlaps.emplace(read, written);
      key.push_back(uint64_t{read} << 32 | written);
    }
  }
  const auto hoisted = lazy_kernels.find(key, [source, overlaps = std::move(overlaps)] {
    const ir::Kernel& original = source->kernel()->ir;
    ir::Kernel changed = original;
    hoist_within(changed, overlaps, changed.body);
    if (changed.variables.size() == original.variables.size()) return original;
    changed = ir::clean_up(std::move(changed), ir::Folding::kIntegersOnly);
    return affords_registers(original, changed) ? changed : original;
  });
  for (StagePtr& stage : stages) {
    Stage copy = *stage;
    copy.lazy_kernel = hoisted;
    stage = std::make_shared<const Stage>(std::move(copy));
  }
  return stages;
}

}  // namespace sarek::jit
