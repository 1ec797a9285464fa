#include "ir/analysis/convergence.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/analysis/invariants.h"
#include "ir/fold.h"

namespace sarek::ir {
namespace {

// How a value differs within a warp.
enum class Uniformity : uint8_t {
  kUnset,
  kWholeWarps,  // One multiple of 32.
  kUniform,
  kByLane,  // Such a multiple, plus the lane.
  kVarying,
};

bool is_shared_by_lanes(Uniformity uniformity) { return uniformity <= Uniformity::kUniform; }

bool is_last_lane(const Expr& expr) {
  return expr->is_constant() && expr->bits() % kWarpSize == kWarpSize - 1;
}

Uniformity either(Uniformity a, Uniformity b) {
  if (a == b || std::min(a, b) == Uniformity::kUnset) return std::max(a, b);
  return is_shared_by_lanes(std::max(a, b)) ? Uniformity::kUniform : Uniformity::kVarying;
}

class SpreadAnalysis {
 public:
  SpreadAnalysis(const Kernel& kernel, const Extents& threads)
      : threads_(threads),
        invariants_(kernel),
        variables_(kernel.variables.size(), Uniformity::kUnset) {
    std::fill_n(variables_.begin(), kernel.parameters.size(), Uniformity::kUniform);
    while (std::exchange(changed_, false)) walk(kernel.body, false);
  }

  std::optional<Location> partial;
  std::optional<Location> split;

 private:
  Uniformity of_position(const ExprNode& node) const {
    const bool has_whole_rows = threads_[0] % kWarpSize == 0;
    if (node.is(Position::kGroupSize) && threads_[node.axis()] % kWarpSize == 0)
      return Uniformity::kWholeWarps;
    if (!node.is_thread_id()) return Uniformity::kUniform;
    if (node.axis() != 0)
      return has_whole_rows || threads_[node.axis()] == 1 ? Uniformity::kUniform
                                                          : Uniformity::kVarying;
    const bool is_one_row = node.is(Position::kLocalId) && product(threads_) == threads_[0];
    return has_whole_rows || is_one_row ? Uniformity::kByLane : Uniformity::kVarying;
  }

  bool is_id(const Expr& expr) const {
    if (expr->kind == ExprKind::kConvert) return is_id(expr->operands[0]);
    if (expr->kind != ExprKind::kVariable) return expr->is_thread_id();
    return invariants_.definition[expr->variable()] &&
           is_id(invariants_.definition[expr->variable()]);
  }

  Uniformity of_operation(const ExprNode& node, Uniformity a, Uniformity b) const {
    const auto [low, high] = std::minmax(a, b);
    if (node.is(Op::kAdd) && low == Uniformity::kWholeWarps) return high;
    if (node.is(Op::kMul) && low == Uniformity::kWholeWarps && is_shared_by_lanes(high)) return low;
    if (a == Uniformity::kByLane) {
      const Expr& right = node.operands[1];
      const bool drops_lane =
          node.is(Op::kShr) && right->is_constant() && right->bits() >= 5 && right->bits() < 32;
      // A negative dividend would round the other way, and only an id is known not to be one.
      const bool divides = node.is(Op::kDiv) && (!node.type.is_signed() || is_id(node.operands[0]));
      if (node.is(Op::kAnd) && b == Uniformity::kWholeWarps) return b;
      if (drops_lane || (node.is(Op::kLe) && is_last_lane(right)) ||
          (b == Uniformity::kWholeWarps && (divides || node.is(Op::kLt))))
        return Uniformity::kUniform;
    }
    if (b == Uniformity::kByLane &&
        (node.is(Op::kLe) ? a == Uniformity::kWholeWarps
                          : node.is(Op::kLt) && is_last_lane(node.operands[0])))
      return Uniformity::kUniform;
    return is_shared_by_lanes(high) ? Uniformity::kUniform : Uniformity::kVarying;
  }

  Uniformity of(const Expr& expr) const {
    const bool is_wide = expr->type.is_integer() && expr->type.size() >= 4;
    if (expr->is_constant())
      return is_wide && expr->bits() % kWarpSize == 0 ? Uniformity::kWholeWarps
                                                      : Uniformity::kUniform;
    if (expr->kind == ExprKind::kVariable)
      return std::max(variables_[expr->variable()], Uniformity::kWholeWarps);
    if (expr->kind == ExprKind::kPosition) return of_position(*expr);
    if (expr->kind == ExprKind::kArray && expr->type.space == AddressSpace::kPrivate)
      return Uniformity::kVarying;
    const Operands& operands = expr->operands;
    if (expr->kind == ExprKind::kConvert && is_wide && operands[0]->type.is_integer())
      return of(operands[0]);
    if (expr->kind == ExprKind::kOperation && operands.size() == 2 &&
        operands[0]->type.is_integer())
      return of_operation(*expr, of(operands[0]), of(operands[1]));
    return std::ranges::all_of(operands, [&](const Expr& operand) { return is_uniform(operand); })
               ? Uniformity::kUniform
               : Uniformity::kVarying;
  }
  bool is_uniform(const Expr& expr) const { return is_shared_by_lanes(of(expr)); }

  Uniformity result_of(const Stmt& stmt) const {
    if (const auto* assign = stmt.as<Assign>()) return of(assign->value);
    bool is_same = stmt.is<Load>() && !is_volatile(stmt) && is_uniform(stmt.as<Load>()->address);
    if (const auto* warp = stmt.as<Warp>()) {
      if (warp->op == WarpOp::kLane) return Uniformity::kByLane;
      const Operands& operands = warp->operands;
      is_same = warp->op == WarpOp::kActive ||
                (warp->op == WarpOp::kBallot && is_uniform(operands[0])) ||
                (warp->op == WarpOp::kShuffle && is_uniform(operands[2]) &&
                 operands[3]->is_constant() && operands[3]->bits() == kWarpSize);
    }
    return is_same ? Uniformity::kUniform : Uniformity::kVarying;
  }

  void find_twins(const If& branch) {
    const auto is_for_all = [](const Stmt& stmt) {
      const auto* warp = stmt.as<Warp>();
      return warp != nullptr && !warp->operands.empty() && warp->operands[0]->is_constant() &&
             warp->operands[0]->bits() == kU32.max();
    };
    for_each<Stmt>(branch.then_body, [&](const Stmt& own) {
      const auto is_twin = [&](const Stmt& other) {
        return is_for_all(other) && other.as<Warp>()->op == own.as<Warp>()->op;
      };
      if (!split && is_for_all(own) && any_of<Stmt>(branch.else_body, is_twin))
        split = own.location;
    });
  }

  // Whether some lanes may have jumped out of `root`, and others not.
  bool loses_lanes(const Stmt& root) const {
    absl::flat_hash_set<Label> inside;
    return any_of<Stmt>(root, [&](const Stmt& stmt) {
      if (const auto* block = stmt.as<Block>()) inside.insert(block->label);
      return parting_.contains(&stmt) &&
             (stmt.is<Return>() || !inside.contains(stmt.as<Exit>()->label));
    });
  }

  void walk(const Body& body, bool is_parted) {
    for (const Stmt& stmt : body) {
      const Parts<const Stmt> parts = parts_of(stmt);
      if (is_parted && meets_warp(stmt) && !partial) partial = stmt.location;
      if (is_parted && (stmt.is<Exit>() || stmt.is<Return>()))
        changed_ |= parting_.insert(&stmt).second;
      if (parts.target != nullptr) {
        Uniformity& known = variables_[*parts.target];
        const Uniformity now = either(known, is_parted ? Uniformity::kVarying : result_of(stmt));
        changed_ |= std::exchange(known, now) != now;
      }
      if (parts.bodies[0] == nullptr) continue;
      const bool branches = !stmt.is<Block>() && !is_uniform(*parts.values[0]);
      if (branches && stmt.is<If>()) find_twins(*stmt.as<If>());
      const bool repeats_parted = stmt.is<While>() && loses_lanes(stmt);
      for_each_body(
          stmt, [&](const Body& inner) { walk(inner, is_parted || branches || repeats_parted); });
      is_parted = is_parted || loses_lanes(stmt);
    }
  }

  const Extents threads_;
  const Invariants invariants_;
  std::vector<Uniformity> variables_;
  absl::flat_hash_set<const Stmt*> parting_;  // The jumps that only some lanes may take.
  bool changed_ = true;
};

}  // namespace

Convergence::Convergence(const Kernel& kernel, const Extents& threads) {
  const SpreadAnalysis analysis(kernel, threads);
  partial = analysis.partial;
  split = analysis.split;
}

}  // namespace sarek::ir
