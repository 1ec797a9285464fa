#include "backends/cpu/plan/regions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"
#include "ir/analysis/uniformity.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/returned_threads.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

using ir::Body;
using ir::Expr;
using ir::Label;
using ir::Op;
using ir::Stmt;
using ir::VarId;

// Control flow around a barrier is usually the same for the whole group, and then the group follows
// it as one. Where it may differ, the group walks through every part, and a thread that is not
// meant to be there is parked: it skips all regions until the group reaches the label it waits for.
class Splitter {
 public:
  explicit Splitter(ir::Kernel kernel)
      : kernel_(std::move(kernel)),
        invariants_(kernel_),
        next_label_(ir::unused_label(kernel_.body)) {}

  GroupProgram run() && {
    Body body = without_invariants();
    find_group_variables(body);
    if (needs_parking(body)) {
      parked_ = kernel_.read(kernel_.add_variable("parked", ir::kU32));
      region_.push_back(set_parked(kRunning));
    }
    lower(std::move(body));
    end_region();
    kernel_.body = std::move(group_);
    return {std::move(kernel_), std::move(group_variables_)};
  }

 private:
  static constexpr uint32_t kRunning = 0;
  static constexpr uint32_t kReturned = ~uint32_t{0};
  static uint32_t waiting_for(Label label) { return label + 1; }

  // Invariants are computed once per group, or anew in each region: that is cheaper than keeping
  // them per thread, and leaves their strides visible.
  Body without_invariants() {
    Body body = ir::initial_zeros(kernel_);
    ir::append(body, std::move(kernel_.body));
    ir::rewrite_statements(body, [&](Stmt stmt, Body& out) {
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr || !invariants_.definition[assign->target])
        out.push_back(std::move(stmt));
    });
    return body;
  }

  // The group itself only assigns, and follows the branches and loops around barriers.
  static bool is_for_regions(const Stmt& stmt) {
    return stmt.is<ir::Block>() || !ir::contains<ir::Barrier>(stmt);
  }

  void find_group_variables(const Body& body) {
    Body invariants;
    for (const VarId id : invariants_.order)
      invariants.push_back({ir::Assign{id, invariants_.definition[id]}});
    Body candidates = invariants;
    // Any other would only cut a kernel's one region in two.
    if (ir::contains<ir::Barrier>(body)) ir::append(candidates, body);
    uniformity_.emplace(kernel_, candidates, ir::GroupLattice{is_for_regions}, ir::Among::kAll);
    ir::for_each_write(candidates, [&](VarId id) {
      if (ir::GroupLattice::is_uniform(uniformity_->of_variable(id))) group_variables_.insert(id);
    });
    for (Stmt& stmt : invariants) {
      if (is_group_level(stmt)) group_.push_back(std::move(stmt));
    }
  }

  // Whether the whole group goes one way through a statement that holds a barrier.
  bool moves_as_one(const Stmt& stmt) const {
    return (stmt.is<ir::If>() || stmt.is<ir::While>()) &&
           uniformity_->is_uniform(*ir::parts_of(stmt).values[0]);
  }

  bool is_group_level(const Stmt& stmt) const {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr ? group_variables_.contains(assign->target)
                             : ir::contains<ir::Barrier>(stmt);
  }

  bool needs_parking(const Body& body) const {
    bool may_have_returned = false;
    for (const Stmt& stmt : body) {
      may_have_returned |= ir::contains<ir::Return>(stmt);
      if (may_have_returned && is_group_level(stmt)) return true;
    }
    return ir::any_of<Stmt>(body, [&](const Stmt& stmt) {
      return !stmt.is<ir::Barrier>() && ir::contains<ir::Barrier>(stmt) && !moves_as_one(stmt);
    });
  }

  Stmt set_parked(uint32_t state) const {
    return {ir::Assign{parked_->variable(), ir::constant(ir::kU32, state)}};
  }

  Stmt if_parked(uint32_t state, Body body) const {
    return {
        ir::If{ir::binary(Op::kEq, parked_, ir::constant(ir::kU32, state)), std::move(body), {}}};
  }

  // Moves the pending statements into the region. A jump out of them parks the thread.
  void end_run() {
    if (run_.empty()) return;
    const Label end = next_label_++;
    ir::redirect_jumps(run_, end, [&](const ir::Exit* exit, Body& out) {
      if (parked_)
        out.push_back(set_parked(exit != nullptr ? waiting_for(exit->label) : kReturned));
    });
    Body run = ir::structure_exits({Stmt{ir::Block{end, std::exchange(run_, {})}}});
    if (parked_) run = {if_parked(kRunning, std::move(run))};
    ir::append(region_, std::move(run));
  }

  void end_region() {
    end_run();
    if (region_.empty()) return;
    ir::VariableSet wanted;
    const auto want = [&](VarId id) { wanted.insert(id); };
    ir::for_each_read(region_, want);
    Body body;
    for (auto id = invariants_.order.rbegin(); id != invariants_.order.rend(); ++id) {
      if (!wanted.contains(*id) || group_variables_.contains(*id)) continue;
      ir::for_each_read(invariants_.definition[*id], want);
      body.push_back({ir::Assign{*id, invariants_.definition[*id]}});
    }
    std::ranges::reverse(body);
    ir::append(body, std::exchange(region_, {}));
    group_.push_back({ir::Block{next_label_++, std::move(body)}});
  }

  void resume_at(Label label) {
    end_run();
    region_.push_back(if_parked(waiting_for(label), {set_parked(kRunning)}));
  }

  static Stmt exit_unless(const Expr& condition, Label label) {
    return {ir::If{ir::unary(Op::kNot, condition), {Stmt{ir::Exit{label}}}, {}}};
  }

  Body lower_nested(Body body) {
    end_region();
    Body outer = std::exchange(group_, {});
    lower(std::move(body));
    end_region();
    return std::exchange(group_, std::move(outer));
  }

  void lower_if(ir::If branch, bool as_one) {
    if (as_one) {
      branch.then_body = lower_nested(std::move(branch.then_body));
      branch.else_body = lower_nested(std::move(branch.else_body));
      group_.push_back({std::move(branch)});
      return;
    }
    const Label otherwise = next_label_++;
    const Label end = next_label_++;
    run_.push_back(exit_unless(branch.condition, otherwise));
    lower(std::move(branch.then_body));
    run_.push_back({ir::Exit{end}});
    resume_at(otherwise);
    lower(std::move(branch.else_body));
    resume_at(end);
  }

  void lower_loop(ir::While loop, bool as_one) {
    const Label end = next_label_++;
    if (!as_one) {
      loop.body.insert(loop.body.begin(), exit_unless(loop.condition, end));
      loop.condition = ir::boolean(true);
    }
    std::optional<VarId> any_running;
    if (parked_) {
      // Any thread that reaches the end of the body sets this, within its region.
      any_running = kernel_.add_variable("any_running", ir::kBool);
      loop.body.push_back({ir::Assign{*any_running, ir::boolean(true)}});
    }
    loop.body = lower_nested(std::move(loop.body));
    if (any_running) {
      group_variables_.insert(*any_running);
      group_.push_back({ir::Assign{*any_running, ir::boolean(true)}});
      loop.body.insert(loop.body.begin(), {ir::Assign{*any_running, ir::boolean(false)}});
      loop.condition = ir::binary(Op::kAnd, loop.condition, kernel_.read(*any_running));
    }
    group_.push_back({std::move(loop)});
    if (!as_one) resume_at(end);
  }

  void lower(Body body) {
    for (Stmt& stmt : body) {
      const bool as_one = moves_as_one(stmt);
      if (!is_group_level(stmt)) {
        run_.push_back(std::move(stmt));
      } else if (auto* branch = stmt.as<ir::If>()) {
        lower_if(std::move(*branch), as_one);
      } else if (auto* loop = stmt.as<ir::While>()) {
        lower_loop(std::move(*loop), as_one);
      } else if (auto* block = stmt.as<ir::Block>()) {
        lower(std::move(block->body));
        resume_at(block->label);
      } else {
        end_region();
        if (stmt.is<ir::Assign>()) group_.push_back(std::move(stmt));
      }
    }
  }

  ir::Kernel kernel_;
  const ir::Invariants invariants_;
  std::optional<ir::Uniformity<ir::GroupLattice>> uniformity_;
  ir::VariableSet group_variables_;
  Label next_label_;
  Expr parked_;  // Null if no thread ever is.
  // The output, from finished to pending.
  Body group_;
  Body region_;
  Body run_;
};

}  // namespace

GroupProgram split_into_regions(ir::Kernel kernel) {
  // A parked thread would do its last work only after the barrier that should wait for it.
  if (ir::may_return_past_a_barrier(kernel)) kernel = ir::run_in_rounds(std::move(kernel));
  return Splitter(std::move(kernel)).run();
}

}  // namespace sarek::backends::cpu
