// Uniformity analysis: which values are the same in all threads of a scope, and where those threads
// may part. The scope is a group, a warp, or the lanes of a processor's vector.
//
// Threads come to differ in three ways, and one solver follows all three to a fixed point:
//   - by data: a value is computed from one that differs;
//   - by control: a branch or a loop tests such a value, so only some threads make the writes in
//   it;
//   - by jumps: only some threads take an exit, so only the others make the rest of its block's.
// A thread that has returned has no values, so it spoils none.
//
// A lattice describes the scope, and may know more about a value than whether it differs. Each
// variable has one element for the whole kernel.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"

namespace sarek::ir {

// A lattice with long chains also has `widen(value, type)`, which must cut them short.
template <typename L, typename Value = typename L::Value>
concept UniformityLattice =
    requires(const L& lattice, Value value, std::span<const Value> operands, Type type,
             const ExprNode& node, const Warp& warp, const Stmt& stmt) {
      { L::uniform(type) } -> std::same_as<Value>;
      { L::varying(type) } -> std::same_as<Value>;
      { L::is_uniform(value) } -> std::same_as<bool>;
      { L::join(value, value) } -> std::same_as<Value>;
      { lattice.of_node(node, operands) } -> std::same_as<Value>;  // Never of a variable.
      { lattice.of_warp(warp, operands) } -> std::same_as<Value>;
      // Whether a load, branch, loop or block counts as divergent, whatever its operands are.
      { lattice.is_divergent(stmt) } -> std::same_as<bool>;
    };

// The threads among which a uniform variable has one value.
enum class Among : uint8_t {
  kAll,  // Also those that skip an assignment. They could all share one copy of it.
  // Only those that may still read it, so the counter of a loop that some have left stays uniform.
  // Dead statements get no answers.
  kReaders,
};

// Refers to the kernel. Questions about a statement go by its address in the body that was given.
template <UniformityLattice Lattice>
class Uniformity {
 public:
  using Value = typename Lattice::Value;

  // `body` is the kernel's or is made from it. The variables in `shared` have one copy for all
  // threads, so it does not matter which of them write it.
  Uniformity(const Kernel& kernel, const Body& body, Lattice lattice, Among among,
             const VariableSet* shared = nullptr)
      : kernel_(kernel),
        lattice_(std::move(lattice)),
        shared_(shared),
        variables_(kernel.variables.size()) {
    if (among == Among::kReaders) liveness_ = Liveness::of_effects(body);
    // Starts from the best case and weakens it until it holds, so that loops keep what they can.
    while (std::exchange(changed_, false)) walk(body, kNowhere);
  }

  Value of_variable(VarId id) const {
    return variables_[id].value.value_or(Lattice::uniform(type_of(id)));
  }
  Value of_node(const ExprNode& node, std::span<const Value> operands) const {
    return node.kind == ExprKind::kVariable ? of_variable(node.variable())
                                            : lattice_.of_node(node, operands);
  }
  Value of_warp(const Warp& warp) const { return lattice_.of_warp(warp, of_each(warp.operands)); }
  Value of(const Expr& expr) const { return of_node(*expr, of_each(expr->operands)); }
  bool is_uniform(const Expr& expr) const { return Lattice::is_uniform(of(expr)); }

  // An if or loop whose condition varies, a jump that only some threads of its block (or, for a
  // return, of the scope) may take, or a block with such an exit.
  bool diverges(const Stmt& stmt) const { return divergent_.contains(&stmt); }
  // Whether some threads may reach it while others are elsewhere, or have returned.
  bool is_partial(const Stmt& stmt) const { return partial_.contains(&stmt); }
  // Whether threads that skip an assignment must keep the variable's old value.
  bool needs_blend(VarId id) const { return blended_.contains(id); }

  // Only for Among::kReaders.
  const Liveness& liveness() const { return *liveness_; }

 private:
  // Where absent threads wait: at the end of the enclosing statement with this depth.
  using Depth = size_t;
  static constexpr Depth kNowhere = 0;
  static constexpr Depth kKernelEnd = 1;
  // A value that still changes after this many revisions belongs to a counter.
  static constexpr int kMaxRevisions = 3;

  struct Known {
    std::optional<Value> value;
    int revisions = 0;
  };

  Type type_of(VarId id) const { return kernel_.variables[id].type; }

  absl::InlinedVector<Value, 3> of_each(const Operands& operands) const {
    absl::InlinedVector<Value, 3> values;
    for (const Expr& operand : operands) values.push_back(of(operand));
    return values;
  }

  Value result_of(const Stmt& stmt, Type type) const {
    if (const auto* assignment = stmt.as<Assign>()) return of(assignment->value);
    if (const auto* warp = stmt.as<Warp>()) return of_warp(*warp);
    // Without a race, all threads load one value from one address.
    const auto* load = stmt.as<Load>();
    return load != nullptr && !lattice_.is_divergent(stmt) && is_uniform(load->address)
               ? Lattice::uniform(type)
               : Lattice::varying(type);
  }

  void assign(VarId id, Value value) {
    Known& known = variables_[id];
    if (known.value) value = Lattice::join(*known.value, value);
    if (known.value == value) return;
    if constexpr (requires { &Lattice::widen; }) {
      if (++known.revisions > kMaxRevisions) value = Lattice::widen(value, type_of(id));
    }
    known.value = value;
    changed_ = true;
  }

  // `read` holds what the threads that skip `writer` go on to read. Null stands for everything.
  void blend(const Body& writer, const VariableSet* read) {
    for_each_write(writer, [&](VarId id) {
      if (read != nullptr && !read->contains(id)) return;
      if (shared_ != nullptr && shared_->contains(id)) return;
      blended_.insert(id);
      assign(id, Lattice::varying(type_of(id)));
    });
  }

  void diverge(const Stmt& stmt) {
    if (!divergent_.insert(&stmt).second) return;
    changed_ = true;
    for_each_body(stmt, [&](const Body& body) {
      blend(body, liveness_ ? &liveness_->live_after(stmt) : nullptr);
    });
    // The threads that take the second arm wait while the first one runs.
    if (const auto* branch = stmt.as<If>(); branch != nullptr && liveness_)
      blend(branch->then_body, &liveness_->live_into(branch->else_body));
  }

  // A jump parts the threads only if it leaves some behind, short of its own target.
  void visit_jump(const Stmt& jump, Depth waiting) {
    const auto* exit = jump.as<Exit>();
    const auto target = std::find_if(enclosing_.rbegin(), enclosing_.rend(), [&](const Stmt* stmt) {
      return exit != nullptr && stmt->is<Block>() && stmt->as<Block>()->label == exit->label;
    });
    const Depth depth = kKernelEnd + (enclosing_.rend() - target);
    if (waiting <= depth) return;
    diverge(jump);
    if (target != enclosing_.rend()) diverge(**target);
    for (auto left = enclosing_.rbegin(); left != target; ++left)
      jumped_to_[*left] = std::max(jumped_to_[*left], depth);
  }

  Depth jumped_to(const Stmt& stmt) const {
    const auto found = jumped_to_.find(&stmt);
    return found != jumped_to_.end() ? found->second : kNowhere;
  }

  void visit_compound(const Stmt& stmt, Depth waiting) {
    const Expr* condition = parts_of(stmt).values[0];
    enclosing_.push_back(&stmt);
    if (lattice_.is_divergent(stmt) || (condition != nullptr && !is_uniform(*condition))) {
      diverge(stmt);
      waiting = kKernelEnd + enclosing_.size();
    }
    // A thread that jumps out of one iteration also misses the start of the next.
    if (stmt.is<While>()) waiting = std::max(waiting, jumped_to(stmt));
    for_each_body(stmt, [&](const Body& body) { walk(body, waiting); });
    enclosing_.pop_back();
  }

  // `waiting` is the innermost of the places where other threads are.
  void walk(const Body& body, Depth waiting) {
    for (const Stmt& stmt : body) {
      if (liveness_ && !liveness_->needed(stmt)) continue;
      if (waiting != kNowhere) partial_.insert(&stmt);
      const Parts<const Stmt> parts = parts_of(stmt);
      if (parts.target != nullptr) {
        assign(*parts.target, result_of(stmt, type_of(*parts.target)));
      } else if (stmt.is<Exit>() || stmt.is<Return>()) {
        visit_jump(stmt, waiting);
      } else if (parts.bodies[0] != nullptr) {
        visit_compound(stmt, waiting);
        waiting = std::max(waiting, jumped_to(stmt));
      }
    }
  }

  const Kernel& kernel_;
  const Lattice lattice_;
  const VariableSet* const shared_;
  std::optional<Liveness> liveness_;
  std::vector<Known> variables_;
  VariableSet blended_;
  absl::flat_hash_set<const Stmt*> divergent_;
  absl::flat_hash_set<const Stmt*> partial_;
  // The innermost target of the divergent jumps that leave a statement.
  absl::flat_hash_map<const Stmt*, Depth> jumped_to_;
  std::vector<const Stmt*> enclosing_;
  bool changed_ = true;
};

// For a group of any shape. A value is the same in all of its threads, or it is not.
struct GroupLattice {
  enum class Value : uint8_t { kUniform, kVarying };

  static Value uniform(Type /*type*/) { return Value::kUniform; }
  static Value varying(Type /*type*/) { return Value::kVarying; }
  static bool is_uniform(Value value) { return value == Value::kUniform; }
  static Value join(Value a, Value b) { return std::max(a, b); }
  static Value of_node(const ExprNode& node, std::span<const Value> operands);
  static Value of_warp(const Warp& /*warp*/, std::span<const Value> /*operands*/) {
    return Value::kVarying;
  }
  bool is_divergent(const Stmt& stmt) const { return is_volatile(stmt) || is_per_thread(stmt); }

  // The loads, branches, loops and blocks that the client cannot run once for the whole group.
  bool (*is_per_thread)(const Stmt&);
};

// For the warps of a group of a known shape. It follows multiples of 32, to see that `tid / 32` and
// `tid < 64` are uniform.
class WarpLattice {
 public:
  enum class Value : uint8_t {
    kWholeWarps,  // One multiple of 32.
    kUniform,
    kByLane,  // Such a multiple, plus the lane.
    kVarying,
  };

  WarpLattice(const Kernel& kernel, const Extents& threads)
      : threads_(threads), invariants_(kernel) {}

  static Value uniform(Type /*type*/) { return Value::kUniform; }
  static Value varying(Type /*type*/) { return Value::kVarying; }
  static bool is_uniform(Value value) { return value <= Value::kUniform; }
  static Value join(Value a, Value b);
  Value of_node(const ExprNode& node, std::span<const Value> operands) const;
  static Value of_warp(const Warp& warp, std::span<const Value> operands);
  static bool is_divergent(const Stmt& stmt) { return is_volatile(stmt); }

 private:
  Value of_position(const ExprNode& node) const;
  Value of_operation(const ExprNode& node, Value a, Value b) const;
  bool is_id(const Expr& expr) const;

  Extents threads_;
  Invariants invariants_;
};

extern template class Uniformity<GroupLattice>;
extern template class Uniformity<WarpLattice>;

}  // namespace sarek::ir
