// Which of a kernel's ways from barrier to barrier are the same for a whole group.
#pragma once

#include <algorithm>

#include "ir/analysis/uniformity.h"
#include "ir/fold.h"

namespace sarek::ir {

// Sorts statements into the spine, which all threads can walk together, and the work that hangs
// from it. Refers to the kernel.
class Spine {
 public:
  enum class Walkers : uint8_t {
    kRunning,
    // Those that have returned, too. They must not load, since the address may be none, nor be all
    // that is left in a loop, since it might not end.
    kAll,
  };

  explicit Spine(const Kernel& kernel, Walkers walkers = Walkers::kRunning)
      : head(
            kernel.body.begin(),
            std::find_if(kernel.body.rbegin(), kernel.body.rend(), contains<Barrier, Stmt>).base()),
        walkers_(walkers),
        uniformity_(kernel, head, {walkers == Walkers::kAll ? is_load_or_work : is_work},
                    Among::kAll) {}
  Spine(const Spine&) = delete;
  Spine& operator=(const Spine&) = delete;

  // The body through its last barrier. What follows that may return as it likes.
  const Body head;

  bool is_uniform(const Expr& expr) const { return uniformity_.is_uniform(expr); }

  bool holds(const Stmt& stmt) const {
    if (const VarId* target = parts_of(stmt).target)
      return GroupLattice::is_uniform(uniformity_.of_variable(*target));
    if (stmt.is<Exit>() || stmt.is<Return>() || contains<Barrier>(stmt)) return true;
    return stmt.is<If>() && is_uniform(stmt.as<If>()->condition);
  }

  // The first statement of the head in which a thread may leave the others, except by a return
  // that the walkers allow.
  Body::const_iterator first_irregular() const {
    const auto is_irregular = [&](const Stmt& stmt) {
      const bool may_empty_loop =
          walkers_ == Walkers::kAll && stmt.is<While>() && has_divergent_return(stmt);
      return (uniformity_.diverges(stmt) || may_empty_loop) && contains<Barrier>(stmt);
    };
    return std::ranges::find_if(head,
                                [&](const Stmt& stmt) { return any_of<Stmt>(stmt, is_irregular); });
  }
  bool is_regular() const { return first_irregular() == head.end(); }

  // `root` is the head, or a statement in it.
  template <typename Node>
  bool has_divergent_return(const Node& root) const {
    return any_of<Stmt>(
        root, [&](const Stmt& stmt) { return stmt.is<Return>() && uniformity_.diverges(stmt); });
  }

 private:
  static bool is_work(const Stmt& stmt) {
    return (stmt.is<While>() || stmt.is<Block>()) && !contains<Barrier>(stmt);
  }
  static bool is_load_or_work(const Stmt& stmt) { return stmt.is<Load>() || is_work(stmt); }

  const Walkers walkers_;
  const Uniformity<GroupLattice> uniformity_;
};

}  // namespace sarek::ir
