// OpenCL and Vulkan leave a barrier undefined unless the whole group meets it. In the IR, a thread
// that has returned counts as arrived.
//
// Where the way from barrier to barrier depends only on values that the whole group shares, a
// returned thread can walk it too, and skips all other work. Anywhere else, the kernel becomes a
// loop around one barrier: in each round every thread resumes, and runs to its next barrier.
#include "ir/passes/returned_threads.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/spine.h"
#include "ir/passes/vote.h"
#include "ir/rewrite.h"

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

class Predication {
 public:
  Predication(Kernel& kernel, const Spine& spine, Label free_label)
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

bool has_returns_and_barriers(const Kernel& kernel) {
  return contains<Return>(kernel.body) && contains<Barrier>(kernel.body);
}

bool returns_astray(const Spine& spine) {
  return std::any_of(spine.first_irregular(), spine.head.end(), contains<Return, Stmt>);
}

}  // namespace

Kernel run_in_rounds(Kernel kernel) {
  Rounds(kernel).run();
  kernel.body = structure_exits(std::move(kernel.body));
  return kernel;
}

bool may_return_past_a_barrier(const Kernel& kernel) {
  if (!has_returns_and_barriers(kernel)) return false;
  return returns_astray(Spine(kernel));
}

bool may_return_alone(const Kernel& kernel) {
  if (!has_returns_and_barriers(kernel)) return false;
  const Spine spine(kernel);
  return returns_astray(spine) || spine.has_divergent_return(spine.head);
}

bool may_miss_a_barrier(const Kernel& kernel) {
  const Spine spine(kernel);
  return !spine.is_regular() || spine.has_divergent_return(spine.head);
}

Kernel keep_returned_threads(Kernel kernel) {
  if (!may_return_alone(kernel)) return kernel;
  const Spine spine(kernel, Spine::Walkers::kAll);
  if (!spine.is_regular()) return run_in_rounds(std::move(kernel));
  Predication predication(kernel, spine, unused_label(kernel.body));
  Body body = predication.guard(spine.head);
  body.push_back({If{predication.returned(),
                     {},
                     Body(kernel.body.begin() + std::ssize(spine.head), kernel.body.end())}});
  kernel.body = structure_exits(std::move(body));
  return kernel;
}

}  // namespace sarek::ir
