// Which of a kernel's ways from barrier to barrier are the same for a whole group.
#pragma once

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "ir/analysis/variable_set.h"
#include "ir/fold.h"

namespace sarek::ir {

// Sorts statements into the spine, which all threads can walk together, and the work that hangs
// from it.
class Spine {
 public:
  struct Allowed {
    // Without a race, all threads load one value from one address. But a thread that has returned
    // must not try: the address may be none.
    bool loads = false;
    bool returns_in_loops = false;
  };

  Spine(const Body& body, Allowed allowed) : allowed_(allowed) {
    for (bool grew = true; grew;) {
      grew = false;
      for (const Stmt& stmt : body) grew |= spread(stmt, !is_regular(stmt, false));
    }
  }

  bool holds(const Stmt& stmt) const {
    if (stmt.is<Assign>() || (allowed_.loads && stmt.is<Load>()))
      return !varying_.contains(*parts_of(stmt).target);
    if (stmt.is<Exit>() || stmt.is<Return>() || contains<Barrier>(stmt)) return true;
    return stmt.is<If>() && is_uniform(stmt.as<If>()->condition);
  }

  // Whether no thread can leave the others, except by returning outside the spine's loops.
  bool is_regular(const Stmt& stmt, bool in_loop) const {
    const bool may_return = !in_loop || allowed_.returns_in_loops;
    if (!holds(stmt)) return !is_left_by_exit(stmt) && (may_return || !contains<Return>(stmt));
    if ((stmt.is<If>() || stmt.is<While>()) && !is_uniform(*parts_of(stmt).values[0])) return false;
    bool regular = true;
    for_each_body(stmt, [&](const Body& body) {
      for (const Stmt& inner : body)
        regular = regular && is_regular(inner, in_loop || stmt.is<While>());
    });
    return regular;
  }

  bool has_return_off_it(const Stmt& stmt) const {
    if (!holds(stmt)) return contains<Return>(stmt);
    bool found = false;
    for_each_body(stmt, [&](const Body& body) {
      for (const Stmt& inner : body) found = found || has_return_off_it(inner);
    });
    return found;
  }

  bool is_uniform(const Expr& expr) const {
    return !any_of<ExprNode>(expr, [&](const ExprNode& node) {
      return node.is_thread_id() ||
             (node.kind == ExprKind::kArray && node.type.space == AddressSpace::kPrivate) ||
             (node.kind == ExprKind::kVariable && varying_.contains(node.variable()));
    });
  }

 private:
  bool gives_varying_value(const Stmt& stmt) const {
    if (const auto* assignment = stmt.as<Assign>()) return !is_uniform(assignment->value);
    const auto* load = stmt.as<Load>();
    return load != nullptr && (load->attributes.is_volatile || !is_uniform(load->address));
  }

  static bool is_left_by_exit(const Stmt& root) {
    absl::flat_hash_set<Label> inside;
    return any_of<Stmt>(root, [&](const Stmt& stmt) {
      if (const auto* block = stmt.as<Block>()) inside.insert(block->label);
      return stmt.is<Exit>() && !inside.contains(stmt.as<Exit>()->label);
    });
  }

  // Returns whether another variable turned out to vary.
  bool spread(const Stmt& stmt, bool is_astray) {
    bool grew = false;
    if (is_astray || !holds(stmt) || gives_varying_value(stmt)) {
      for_each_write(stmt, [&](VarId id) { grew |= varying_.insert(id); });
      return grew;
    }
    for_each_body(stmt, [&](const Body& body) {
      for (const Stmt& inner : body) grew |= spread(inner, false);
    });
    return grew;
  }

  const Allowed allowed_;
  VariableSet varying_;
};

// What follows the last barrier may return as it likes.
inline Body through_last_barrier(const Body& body) {
  return {body.begin(), std::find_if(body.rbegin(), body.rend(), contains<Barrier, Stmt>).base()};
}

}  // namespace sarek::ir
