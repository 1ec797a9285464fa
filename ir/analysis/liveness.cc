#include "ir/analysis/liveness.h"

#include <algorithm>
#include <optional>

#include "ir/fold.h"

namespace sarek::ir {

// Walks the body backwards until nothing changes. What a loop needs at its head is kept between
// walks, so the cost does not grow with the depth of nesting.
class Liveness::Solver {
 public:
  using Accesses = std::optional<std::span<const Stmt* const>>;

  static Liveness solve(const Body& body, Accesses accesses, bool with_addresses) {
    Solver solver(accesses, with_addresses);
    do {
      solver.changed_ = false;
      solver.needed_count_ = 0;
      VariableSet live;
      solver.walk(body, live);
    } while (solver.changed_);
    return std::move(solver.result_);
  }

 private:
  static constexpr size_t kFewAccesses = 16;

  struct BlockEnd {
    VariableSet live;
    int needed_count;
  };

  Solver(Accesses accesses, bool with_addresses)
      : accesses_(accesses), with_addresses_(with_addresses) {
    if (accesses && accesses->size() > kFewAccesses)
      many_.insert(accesses->begin(), accesses->end());
  }

  bool is_wanted(const Stmt& stmt) const {
    return many_.empty() ? std::ranges::count(*accesses_, &stmt) != 0 : many_.contains(&stmt);
  }

  static void read(const Expr& expr, VariableSet& live) {
    for_each_read(expr, [&](VarId id) { live.insert(id); });
  }

  void need(const Stmt& stmt) {
    ++needed_count_;
    changed_ |= result_.needed_.insert(&stmt).second && stmt.is<While>();
  }

  void visit_simple(const Stmt& stmt, bool has_effect, VariableSet& live) {
    const Parts<const Stmt> parts = parts_of(stmt);
    const bool is_goal = accesses_ ? is_wanted(stmt) : has_effect;
    if (!is_goal && (parts.target == nullptr || !live.contains(*parts.target))) return;
    need(stmt);
    if (parts.target != nullptr) live.erase(*parts.target);
    if (!accesses_ || stmt.is<Assign>()) {
      for_each_operand(stmt, [&](const Expr& operand) { read(operand, live); });
    } else if (is_goal && with_addresses_ && parts.address != nullptr) {
      read(*parts.address, live);
    }
  }

  // A jump matters only if it skips something that is needed.
  void visit_jump(const Stmt& stmt, const BlockEnd& end, VariableSet& live) {
    if (needed_count_ > end.needed_count) need(stmt);
    live = end.live;
  }

  void visit_if(const Stmt& stmt, const If& branch, VariableSet& live) {
    result_.live_after_[&stmt] = live;
    const int before = needed_count_;
    VariableSet other = live;
    walk(branch.else_body, other);
    walk(branch.then_body, live);
    live.insert_all(other);
    if (needed_count_ == before) return;
    need(stmt);
    read(branch.condition, live);
  }

  void visit_loop(const Stmt& stmt, const While& loop, VariableSet& live) {
    result_.live_after_[&stmt] = live;
    const int before = needed_count_;
    if (result_.needed(stmt)) {
      ++needed_count_;  // A jump out of the body skips the later iterations.
      read(loop.condition, live);
    }
    live.insert_all(loop_heads_[&stmt]);
    VariableSet inside = live;
    walk(loop.body, inside);
    if (needed_count_ > before) need(stmt);
    loop_heads_[&stmt].insert_all(live);
    changed_ |= loop_heads_[&stmt].insert_all(inside);
    live.insert_all(inside);
  }

  void visit_block(const Stmt& stmt, const Block& block, VariableSet& live) {
    result_.live_after_[&stmt] = live;
    const int before = needed_count_;
    block_ends_[block.label] = {live, before};
    walk(block.body, live);
    if (needed_count_ > before) need(stmt);
  }

  void walk(const Body& body, VariableSet& live) {
    for (auto next = body.rbegin(); next != body.rend(); ++next) {
      const Stmt& stmt = *next;
      stmt.match([&](const Assign&) { visit_simple(stmt, false, live); },
                 [&](const Load& s) { visit_simple(stmt, s.attributes.is_volatile, live); },
                 [&](const Store&) { visit_simple(stmt, true, live); },
                 [&](const Atomic&) { visit_simple(stmt, true, live); },
                 [&](const Barrier&) { visit_simple(stmt, true, live); },
                 [&](const Fence&) { visit_simple(stmt, true, live); },
                 // Other lanes wait for this one, and may need its value.
                 [&](const Warp&) { visit_simple(stmt, meets_warp(stmt), live); },
                 [&](const MatrixAccess&) { visit_simple(stmt, true, live); },
                 [&](const MatrixMultiply&) { visit_simple(stmt, true, live); },
                 [&](const WarpInstruction&) { visit_simple(stmt, true, live); },
                 [&](const If& s) { visit_if(stmt, s, live); },
                 [&](const While& s) { visit_loop(stmt, s, live); },
                 [&](const Block& s) { visit_block(stmt, s, live); },
                 [&](const Exit& s) { visit_jump(stmt, block_ends_.at(s.label), live); },
                 // Returning is an effect in itself: it releases the thread from barriers.
                 [&](const Return&) { visit_jump(stmt, {{}, accesses_ ? 0 : -1}, live); });
    }
    result_.live_into_[&body] = live;
  }

  Accesses accesses_;
  absl::flat_hash_set<const Stmt*> many_;  // The same, unless they are few.
  bool with_addresses_;
  Liveness result_;
  absl::flat_hash_map<const Stmt*, VariableSet> loop_heads_;
  absl::flat_hash_map<Label, BlockEnd> block_ends_;
  int needed_count_ = 0;
  bool changed_ = false;
};

Liveness Liveness::of_effects(const Body& body) { return Solver::solve(body, std::nullopt, true); }

Liveness Liveness::of_accesses(const Body& body, std::span<const Stmt* const> accesses,
                               bool with_addresses) {
  return Solver::solve(body, accesses, with_addresses);
}

Body initial_zeros(const Kernel& kernel) {
  Body zeros;
  Liveness::of_effects(kernel.body).live_into(kernel.body).for_each([&](VarId id) {
    if (kernel.is_parameter(id)) return;
    zeros.push_back({Assign{id, constant(kernel.variables[id].type, 0)}});
  });
  return zeros;
}

}  // namespace sarek::ir
