#include "backends/cpu/plan/swap_axes.h"

#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "ir/rewrite.h"

namespace sarek::backends::cpu {
namespace {

// How a value changes from a thread to its neighbour along one axis, from best to worst.
enum class Pace : uint8_t { kStill, kSteps, kLeaps };

// It only guides a choice, so one pass will do.
class PaceFinder {
 public:
  PaceFinder(const ir::Kernel& kernel, int axis) : paces_(kernel.variables.size()), axis_(axis) {}

  // A loop's accesses count for many.
  int64_t count_leaps(const ir::Body& body) {
    constexpr int64_t kTrips = 16;
    constexpr int64_t kMost = 1 << 30;
    int64_t leaps = 0;
    for (const ir::Stmt& stmt : body) {
      const ir::Parts<const ir::Stmt> parts = ir::parts_of(stmt);
      Pace pace = Pace::kStill;
      ir::for_each_operand(stmt,
                           [&](const ir::Expr& operand) { pace = std::max(pace, of(operand)); });
      if (parts.address != nullptr && of(*parts.address) == Pace::kLeaps) ++leaps;
      if (parts.target != nullptr && pace != Pace::kStill)
        paces_[*parts.target] =
            std::max(paces_[*parts.target], stmt.is<ir::Assign>() ? pace : Pace::kLeaps);
      ir::for_each_body(stmt, [&](const ir::Body& inner) {
        leaps += count_leaps(inner) * (stmt.is<ir::While>() ? kTrips : 1);
      });
    }
    return std::min(leaps, kMost);
  }

 private:
  Pace of(const ir::Expr& expr) const {
    constexpr ir::Wide kLongestStep = 16;
    if (expr->kind == ir::ExprKind::kVariable) return paces_[expr->variable()];
    if (expr->is_thread_id()) return expr->axis() == axis_ ? Pace::kSteps : Pace::kStill;
    Pace pace = Pace::kStill;
    for (const ir::Expr& operand : expr->operands) pace = std::max(pace, of(operand));
    const auto is_short = [&](const ir::Expr& factor) {
      return factor->is_constant() && factor->type.is_integer() &&
             ir::magnitude(ir::to_integer(factor->type, factor->bits())) < kLongestStep;
    };
    const bool scales =
        (expr->is(ir::Op::kMul) && std::ranges::none_of(expr->operands, is_short)) ||
        expr->is(ir::Op::kShl) ||
        (expr->kind == ir::ExprKind::kOffset && expr->scale() > kLongestStep &&
         of(expr->operands[1]) != Pace::kStill);
    return scales && pace != Pace::kStill ? Pace::kLeaps : pace;
  }

  std::vector<Pace> paces_;
  const int axis_;
};

}  // namespace

bool swap_axes(ir::Kernel& kernel, ir::Extents& size) {
  constexpr uint32_t kShortestRow = 8;
  if (size[1] < kShortestRow) return false;
  const auto leaps_along = [&](int axis) {
    return PaceFinder(kernel, axis).count_leaps(kernel.body);
  };
  // A lone thread along x fills no lanes.
  if (size[0] == 1 ? leaps_along(1) > leaps_along(0) : 2 * leaps_along(1) >= leaps_along(0))
    return false;
  ir::rewrite_expressions(kernel.body, [&](const ir::Expr& expr) {
    if (!expr->is_thread_id() || expr->axis() == 2) return expr;
    const int axis = expr->axis();
    ir::Expr local = ir::position(ir::Position::kLocalId, 1 - axis);
    if (expr->is(ir::Position::kLocalId)) return local;
    const ir::Expr start =
        ir::binary(ir::Op::kMul, ir::convert(ir::kU64, ir::position(ir::Position::kGroupId, axis)),
                   ir::constant(ir::kU64, size[axis]));
    return ir::binary(ir::Op::kAdd, start, ir::convert(ir::kU64, local));
  });
  std::swap(size[0], size[1]);
  return true;
}

}  // namespace sarek::backends::cpu
