#include "backends/source/ranges.h"

#include <algorithm>

#include "ir/analysis/liveness.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

using ir::Op;
using ir::Range;
using ir::Wide;

constexpr Wide kMaxGroupSize = 1 << 16;  // Beyond every device's limit.
constexpr Wide kSmall = LaunchFacts::kSmallNumber;

Range whole(ir::Type type) { return {type.min(), type.max()}; }
Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
bool fits(Range range, ir::Type type) {
  return type.min() <= range.low && range.high <= type.max();
}

std::optional<Range> product(Range a, Range b) {
  const auto reach = [](Range range) { return std::max(-range.low, range.high); };
  if (reach(a) >> 63 > 0 && reach(b) >> 63 > 0) return std::nullopt;  // Beyond even Wide.
  const auto [low, high] =
      std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return Range{low, high};
}

bool is_global_size(const ir::ExprNode& product) {
  const auto plain = [&](int side) {
    const ir::Expr& factor = product.operands[side];
    return factor->kind == ir::ExprKind::kConvert && factor->type.size() >= 4 ? factor->operands[0]
                                                                              : factor;
  };
  const ir::Expr a = plain(0);
  const ir::Expr b = plain(1);
  return ((a->is(ir::Position::kGroupSize) && b->is(ir::Position::kGroupCount)) ||
          (a->is(ir::Position::kGroupCount) && b->is(ir::Position::kGroupSize))) &&
         a->axis() == b->axis();
}

}  // namespace

// One pass in program order. A variable has a range once all of its writes have been seen.
Ranges::Ranges(const ir::Kernel& kernel, LaunchFacts facts)
    : small_numbers_(facts.small_numbers),
      writes_left_(kernel.variables.size()),
      seen_(kernel.variables.size()) {
  for (ir::VarId id = 0; small_numbers_ && id < kernel.parameters.size(); ++id) {
    if (kernel.variables[id].type == ir::kI32) seen_[id] = Range{-kSmall, kSmall};
  }
  ir::for_each_write(kernel.body, [&](ir::VarId id) { ++writes_left_[id]; });
  ir::for_each_write(ir::initial_zeros(kernel), [&](ir::VarId id) { seen_[id] = Range{0, 0}; });
  visit(kernel.body, nullptr);
  known_.clear();  // Some were found before their variables were.
}

void Ranges::visit(const ir::Body& body, const ir::While* loop) {
  for (const ir::Stmt& stmt : body) {
    ir::for_each_body(stmt, [&](const ir::Body& inner) { visit(inner, stmt.as<ir::While>()); });
    const ir::VarId* target = ir::parts_of(stmt).target;
    if (target == nullptr) continue;
    const auto* assign = stmt.as<ir::Assign>();
    const ir::Type type = assign != nullptr     ? assign->value->type
                          : stmt.is<ir::Warp>() ? ir::kU32
                                                : ir::accessed_type(stmt);
    if (!type.is_integer()) continue;
    std::optional<Range> range =
        loop != nullptr && &stmt == &body.back() ? after_step(*loop) : std::nullopt;
    if (range) {
      safe_steps_.insert(&stmt);
    } else {
      range = assign != nullptr ? of(assign->value) : whole(type);
    }
    seen_[*target] = hull(*range, seen_[*target].value_or(*range));
    --writes_left_[*target];
  }
}

// For `while (i < end) { ...; i = i + step; }` with no other write to i. The counter only grows, so
// its other writes give the lower end.
std::optional<Range> Ranges::after_step(const ir::While& loop) {
  const auto* step = loop.body.back().as<ir::Assign>();
  const ir::Expr& test = loop.condition;
  if (step == nullptr || !step->value->is(Op::kAdd) || !(test->is(Op::kLt) || test->is(Op::kLe)))
    return std::nullopt;
  const ir::Expr counter = ir::variable(step->value->type, step->target);
  int writes = 0;
  ir::for_each_write(loop.body, [&](ir::VarId id) { writes += id == step->target ? 1 : 0; });
  if (writes != 1 || !ir::equal(test->operands[0], counter) ||
      !ir::equal(step->value->operands[0], counter))
    return std::nullopt;
  const Range stride = of(step->value->operands[1]);
  const Wide last = of(test->operands[1]).high - (test->is(Op::kLt) ? 1 : 0) + stride.high;
  if (stride.low < 0 || last > counter->type.max()) return std::nullopt;
  return Range{last, last};
}

std::optional<Range> Ranges::of_operation(const ir::ExprNode& node) {
  const Range a = of(node.operands.front());
  const Range b = of(node.operands.back());
  const bool is_count = b.low == b.high && b.low >= 0 && b.low < node.type.bits();
  if (node.is(Op::kAdd)) return Range{a.low + b.low, a.high + b.high};
  if (node.is(Op::kSub)) return Range{a.low - b.high, a.high - b.low};
  if (node.is(Op::kNeg)) return Range{-a.high, -a.low};
  if (node.is(Op::kMul))
    return small_numbers_ && is_global_size(node) ? Range{1, kSmall} : product(a, b);
  if (node.is(Op::kMin)) return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (node.is(Op::kMax)) return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (node.is(Op::kAnd) && b.low >= 0) return Range{0, b.high};
  if (node.is(Op::kShr) && is_count) return Range{a.low >> b.low, a.high >> b.low};
  if (node.is(Op::kShl) && is_count && a.low >= 0) return Range{a.low << b.low, a.high << b.low};
  if (node.is(Op::kDiv) && b.low > 0)
    return Range{std::min<Wide>(a.low / b.low, 0), std::max<Wide>(a.high / b.low, 0)};
  if (node.is(Op::kRem) && b.low > 0) return Range{a.low < 0 ? 1 - b.high : 0, b.high - 1};
  return std::nullopt;
}

std::optional<Range> Ranges::unwrapped(const ir::ExprNode& node) {
  switch (node.kind) {
    case ir::ExprKind::kConstant:
      return Range{ir::to_integer(node.type, node.bits()), ir::to_integer(node.type, node.bits())};
    case ir::ExprKind::kVariable:
      return writes_left_[node.variable()] == 0 ? seen_[node.variable()] : std::nullopt;
    case ir::ExprKind::kPosition:
      if (node.is(ir::Position::kLocalId)) return Range{0, kMaxGroupSize - 1};
      if (node.is(ir::Position::kGroupSize)) return Range{1, kMaxGroupSize};
      if (small_numbers_)
        return node.is(ir::Position::kGroupCount) ? Range{1, kSmall} : Range{0, kSmall - 1};
      break;
    case ir::ExprKind::kConvert:
      if (!node.operands[0]->type.is_float()) return of(node.operands[0]);
      break;
    case ir::ExprKind::kSelect: return hull(of(node.operands[1]), of(node.operands[2]));
    case ir::ExprKind::kOperation:
      if (node.type.is_integer()) return of_operation(node);
      break;
    case ir::ExprKind::kArray:
    case ir::ExprKind::kOffset:
    case ir::ExprKind::kBitcast:
    case ir::ExprKind::kPacked:
    case ir::ExprKind::kLibrary:
    case ir::ExprKind::kAssembly:
    case ir::ExprKind::kMath: break;
  }
  return std::nullopt;
}

Range Ranges::of(const ir::Expr& expr) {
  if (const auto found = known_.find(expr.get()); found != known_.end()) return found->second;
  const std::optional<Range> range = unwrapped(*expr);
  return known_[expr.get()] = range && fits(*range, expr->type) ? *range : whole(expr->type);
}

bool Ranges::may_wrap(const ir::Expr& expr) {
  const std::optional<Range> range = unwrapped(*expr);
  return !range || !fits(*range, expr->type);
}

}  // namespace sarek::backends::source
