// OpenCL and Vulkan leave a barrier undefined unless the whole group meets it. In the IR, a thread
// that has returned counts as arrived.
//
// Where the way from barrier to barrier depends only on values that the whole group shares, a
// returned thread can walk it too, and skips all other work. Anywhere else, the kernel becomes a
// loop around one barrier: in each round every thread resumes, and runs to its next barrier.
#include "ir/passes/returned_threads.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/vote.h"
#include "ir/rewrite.h"
#include "ir/variable_set.h"

namespace sarek::ir {
namespace {

Stmt assign(const Expr& variable, Expr value) {
  return {Assign{variable->variable(), std::move(value)}};
}

// `returning` stands in for each return in `body`.
Body with_returns_as(Body body, const Body& returning) {
  rewrite_statements(body, [&](Stmt stmt, Body& out) {
    if (stmt.is<Return>()) return append(out, returning);
    out.push_back(std::move(stmt));
  });
  return body;
}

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

 private:
  bool is_uniform(const Expr& expr) const {
    return !any_of<ExprNode>(expr, [&](const ExprNode& node) {
      return node.is_thread_id() ||
             (node.kind == ExprKind::kArray && node.type.space == AddressSpace::kPrivate) ||
             (node.kind == ExprKind::kVariable && varying_.contains(node.variable()));
    });
  }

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

class Escort {
 public:
  Escort(Kernel& kernel, const Spine& spine, Label free_label)
      : spine_(spine),
        vote_(kernel),
        returned_(kernel.read(kernel.add_variable("returned", kBool))),
        next_label_(free_label) {}

  const Expr& returned() const { return returned_; }

  Body guard(const Body& body) {
    Body out;
    Body work;
    const auto finish_work = [&] {
      if (work.empty()) return;
      const bool returns = contains<Return>(work);
      const Label end = next_label_++;
      const Body returning = {assign(returned_, boolean(true)), {Exit{end}}};
      const Stmt block{Block{end, with_returns_as(std::exchange(work, {}), returning)}};
      out.push_back(any_returned_ ? Stmt{If{unary(Op::kNot, returned_), {block}, {}}} : block);
      any_returned_ |= returns;
    };
    for (Stmt stmt : body) {
      if (!spine_.holds(stmt)) {
        work.push_back(std::move(stmt));
        continue;
      }
      finish_work();
      const bool starts_loop = stmt.is<While>() && !in_loop_;
      // If all have returned, the source never runs this loop, and it might not end.
      if (starts_loop && any_returned_) {
        const Expr any_left = vote_.take(unary(Op::kNot, returned_), false, out);
        out.push_back({If{any_left, {}, {{Return{}}}}});
      }
      in_loop_ |= starts_loop;
      for_each_body(stmt, [&](Body& inner) { inner = guard(inner); });
      in_loop_ &= !starts_loop;
      out.push_back(std::move(stmt));
    }
    finish_work();
    return out;
  }

 private:
  const Spine& spine_;
  Vote vote_;
  const Expr returned_;
  Label next_label_;
  bool any_returned_ = false;
  bool in_loop_ = false;
};

class Rounds {
 public:
  explicit Rounds(Kernel& kernel)
      : kernel_(kernel),
        resume_(kernel.read(kernel.add_variable("resume_at", kU32))),
        running_(binary(Op::kEq, resume_, word(0))),
        pause_(unused_label(kernel.body)) {}

  void run() {
    kernel_.body.push_back({Return{}});
    Body round = {{Block{pause_, resumable(kernel_.body)}}};
    const Expr goes_on = kernel_.read(kernel_.add_variable("goes_on", kBool));
    const Expr any_left = Vote(kernel_).take(binary(Op::kNe, resume_, word(kEnded)), true, round);
    round.push_back(assign(goes_on, any_left));
    kernel_.body = {assign(goes_on, boolean(true)), {While{goes_on, std::move(round)}}};
  }

 private:
  static constexpr uint32_t kEnded = ~uint32_t{0};

  Body pause_at(uint32_t place) const { return {assign(resume_, word(place)), {Exit{pause_}}}; }

  // Barriers are numbered from 1. While `resume_` holds such a number, the thread seeks that
  // barrier.
  Body resumable(const Body& body) {
    Body out;
    Body work;
    const auto finish_work = [&] {
      if (!work.empty())
        out.push_back(
            {If{running_, with_returns_as(std::exchange(work, {}), pause_at(kEnded)), {}}});
    };
    for (Stmt stmt : body) {
      if (!contains<Barrier>(stmt)) {
        work.push_back(std::move(stmt));
        continue;
      }
      finish_work();
      const uint32_t first = barriers_ + 1;
      const Parts<Stmt> parts = parts_of(stmt);
      if (stmt.is<Barrier>()) {
        const Expr is_sought = binary(Op::kEq, resume_, word(++barriers_));
        out.push_back({If{running_, pause_at(first), {}}});
        out.push_back({If{is_sought, {assign(resume_, word(0))}, {}}});
        continue;
      }
      *parts.bodies[0] = resumable(*parts.bodies[0]);
      if (Expr* condition = parts.values[0]) {
        const Expr is_within =
            binary(Op::kLt, binary(Op::kSub, resume_, word(first)), word(barriers_ + 1 - first));
        *condition = select(running_, *condition, is_within);
      }
      if (parts.bodies[1] != nullptr) *parts.bodies[1] = resumable(*parts.bodies[1]);
      out.push_back(std::move(stmt));
    }
    finish_work();
    return out;
  }

  Kernel& kernel_;
  const Expr resume_;
  const Expr running_;
  const Label pause_;
  uint32_t barriers_ = 0;
};

// What follows the last barrier may return as it likes.
Body through_last_barrier(const Body& body) {
  return {body.begin(), std::find_if(body.rbegin(), body.rend(), contains<Barrier, Stmt>).base()};
}

}  // namespace

Kernel run_in_rounds(Kernel kernel) {
  Rounds(kernel).run();
  kernel.body = structure_exits(std::move(kernel.body));
  return kernel;
}

bool may_return_past_a_barrier(const Kernel& kernel) {
  const Body head = through_last_barrier(kernel.body);
  if (!contains<Return>(head)) return false;
  const Spine spine(head, {.loads = true, .returns_in_loops = true});
  const auto astray =
      std::ranges::find_if(head, [&](const Stmt& stmt) { return !spine.is_regular(stmt, false); });
  return std::any_of(astray, head.end(), contains<Return, Stmt>);
}

bool may_return_alone(const Kernel& kernel) {
  const Body head = through_last_barrier(kernel.body);
  if (!contains<Return>(head)) return false;
  const Spine spine(head, {.loads = true, .returns_in_loops = true});
  return may_return_past_a_barrier(kernel) ||
         std::ranges::any_of(head, [&](const Stmt& stmt) { return spine.has_return_off_it(stmt); });
}

bool may_miss_a_barrier(const Kernel& kernel) {
  const Body head = through_last_barrier(kernel.body);
  const Spine spine(head, {.loads = true, .returns_in_loops = true});
  return may_return_alone(kernel) || !std::ranges::all_of(head, [&](const Stmt& stmt) {
           return spine.is_regular(stmt, false);
         });
}

Kernel keep_returned_threads(Kernel kernel) {
  if (!may_return_alone(kernel)) return kernel;
  const Body head = through_last_barrier(kernel.body);
  const Spine spine(head, {});
  const auto is_regular = [&](const Stmt& stmt) { return spine.is_regular(stmt, false); };
  if (!std::ranges::all_of(head, is_regular)) return run_in_rounds(std::move(kernel));
  Escort escort(kernel, spine, unused_label(kernel.body));
  Body body = escort.guard(head);
  body.push_back(
      {If{escort.returned(), {}, Body(kernel.body.begin() + std::ssize(head), kernel.body.end())}});
  kernel.body = structure_exits(std::move(body));
  return kernel;
}

}  // namespace sarek::ir
