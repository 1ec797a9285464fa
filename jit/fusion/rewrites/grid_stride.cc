// The loop `for (i = global id; i < n; i += global size)` visits each i below n once. If nothing
// but i passes from one iteration to the next, and no two touch the same bytes, each can be a
// thread.
#include <algorithm>
#include <utility>

#include "ir/analysis/invariants.h"
#include "ir/analysis/liveness.h"
#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/composition.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;
using ir::Stmt;
using ir::affine::Number;

// The bound and the global size are kept below this. Then no counter wraps, and no conversion
// between types of 32 bits or more changes a value.
constexpr ir::Wide kMaxCount = ir::Wide{1} << 30;

bool is_wide_integer(ir::Type type) { return type.is_integer() && type.size() >= 4; }

class Matcher {
 public:
  explicit Matcher(const ir::Kernel& kernel) : kernel_(kernel), invariants_(kernel) {}

  // The loop's bound. Null unless the kernel is such a loop, after statements with no effect.
  Expr find_bound() const {
    const ir::Body& body = kernel_.body;
    const auto* loop = body.empty() ? nullptr : body.back().as<ir::While>();
    if (loop == nullptr || loop->body.empty() || !loop->condition->is(Op::kLt) ||
        !kernel_.arrays.empty())
      return nullptr;
    const auto is_pure = [](const Stmt& stmt) {
      return stmt.is<ir::Assign>() || stmt.is<ir::Load>();
    };
    const auto* step = loop->body.back().as<ir::Assign>();
    if (step == nullptr || !std::all_of(body.begin(), body.end() - 1, is_pure)) return nullptr;
    const ir::VarId counter = step->target;
    const auto start =
        std::ranges::find_if(body, [&](const Stmt& stmt) { return assigns(stmt, counter); });
    int writes = 0;
    ir::for_each_write(body, [&](ir::VarId id) { writes += id == counter ? 1 : 0; });
    const bool counts = start != body.end() && writes == 2 && is_wide_integer(step->value->type) &&
                        is_position(start->as<ir::Assign>()->value, Position::kGlobalId) &&
                        is_variable(loop->condition->operands[0], counter) &&
                        is_step(step->value, counter);
    return counts && only_carries(counter) && only_counter_knows_thread(start - body.begin())
               ? loop->condition->operands[1]
               : nullptr;
  }

  // Nothing unless it is computed from the arguments alone.
  std::optional<Number> evaluate(const Expr& expr, const ir::affine::Launch& launch) const {
    if (!expr->type.is_integer()) return std::nullopt;
    if (expr->is_constant()) return ir::to_integer(expr->type, expr->bits());
    if (expr->kind == ir::ExprKind::kVariable) {
      if (kernel_.is_parameter(expr->variable()))
        return launch.scalar(expr->variable()).wrapped(expr->type);
      const Expr& definition = invariants_.definition[expr->variable()];
      return definition && budget_-- > 0 ? evaluate(definition, launch) : std::nullopt;
    }
    if (expr->kind != ir::ExprKind::kConvert && expr->kind != ir::ExprKind::kOperation)
      return std::nullopt;
    const std::optional<Number> left = evaluate(expr->operands[0], launch);
    const std::optional<Number> right =
        expr->operands.size() > 1 ? evaluate(expr->operands[1], launch) : 0;
    if (!left || !right) return std::nullopt;
    if (expr->kind == ir::ExprKind::kConvert) return left->wrapped(expr->type);
    return Number::evaluate(expr->op(), expr->type, *left, *right);
  }

 private:
  static bool assigns(const Stmt& stmt, ir::VarId id) {
    return stmt.is<ir::Assign>() && stmt.as<ir::Assign>()->target == id;
  }

  // Looks through names and wide conversions.
  const ir::ExprNode& core_of(const Expr& expr) const {
    if (expr->kind == ir::ExprKind::kVariable && invariants_.definition[expr->variable()])
      return core_of(invariants_.definition[expr->variable()]);
    const bool widens = expr->kind == ir::ExprKind::kConvert && is_wide_integer(expr->type) &&
                        is_wide_integer(expr->operands[0]->type);
    return widens ? core_of(expr->operands[0]) : *expr;
  }
  bool is_position(const Expr& expr, Position which) const {
    return core_of(expr).is(which) && core_of(expr).axis() == 0;
  }
  bool is_variable(const Expr& expr, ir::VarId id) const {
    return core_of(expr).kind == ir::ExprKind::kVariable && core_of(expr).variable() == id;
  }

  bool is_step(const Expr& value, ir::VarId counter) const {
    const auto is_either_way = [&](const Expr& expr, Op op, const auto& one, const auto& other) {
      const ir::ExprNode& node = core_of(expr);
      return node.is(op) && ((one(node.operands[0]) && other(node.operands[1])) ||
                             (one(node.operands[1]) && other(node.operands[0])));
    };
    const auto is_global_size = [&](const Expr& expr) {
      return is_either_way(
          expr, Op::kMul, [&](const Expr& x) { return is_position(x, Position::kGroupCount); },
          [&](const Expr& x) { return is_position(x, Position::kGroupSize); });
    };
    return is_either_way(
        value, Op::kAdd, [&](const Expr& x) { return is_variable(x, counter); }, is_global_size);
  }

  bool only_carries(ir::VarId counter) const {
    const Stmt& loop = kernel_.body.back();
    const ir::Liveness liveness = ir::Liveness::of_effects(kernel_.body);
    if (!liveness.needed(loop)) return false;
    bool carries_more = false;
    ir::for_each_write(loop, [&](ir::VarId id) {
      carries_more |= id != counter && liveness.live_into(loop.as<ir::While>()->body).contains(id);
    });
    return !carries_more && !ir::any_of<Stmt>(loop, [](const Stmt& stmt) {
      return stmt.is<ir::Return>() || stmt.is<ir::Barrier>() || stmt.is<ir::Fence>() ||
             ir::uses_warp(stmt);
    });
  }

  // With the counter set just before the loop, nothing else may depend on the geometry.
  bool only_counter_knows_thread(ptrdiff_t start) const {
    ir::Kernel probe = kernel_;
    auto& first = *probe.body[start].as<ir::Assign>();
    ir::Body& iteration = probe.body.back().as<ir::While>()->body;
    iteration.pop_back();
    const Stmt reset{ir::Assign{first.target, ir::constant(first.value->type, 0)}};
    probe.body.insert(probe.body.end() - 1, reset);
    return !ir::any_of<ir::ExprNode>(
        ir::remove_dead_code(std::move(probe)).body,
        [](const ir::ExprNode& node) { return node.kind == ir::ExprKind::kPosition; });
  }

  const ir::Kernel& kernel_;
  const ir::Invariants invariants_;
  mutable int budget_ =
      64;  // Definitions that refer to each other twice would double it each time.
};

bool threads_are_independent(const Operand& operand) {
  const ir::affine::Footprints footprints = operand.footprints(operand.in_conflict_with(operand));
  for (auto later = footprints.all.begin(); later != footprints.all.end(); ++later) {
    const auto collides = [&](const ir::affine::Footprint& earlier) {
      return operand.may_conflict(*earlier.access, operand, *later->access) &&
             find_collision(earlier, *later, ir::affine::Scope::kBetweenThreads);
    };
    if (std::any_of(footprints.all.begin(), later + 1, collides)) return false;
  }
  return true;
}

}  // namespace

StagePtr flatten_grid_stride(ProofContext& proof, const StagePtr& stage) {
  if (stage->demands.with_loops == 0 || !std::has_single_bit(stage->members)) return stage;
  const Operand& operand = proof.operand(stage);
  const Matcher matcher(operand.kernel.ir);
  const Expr bound = matcher.find_bound();
  if (!bound) return stage;
  const std::optional<Number> count = matcher.evaluate(bound, operand.launch());
  if (!count || *count < 1 || *count > kMaxCount || operand.launch().global_size(0) > kMaxCount)
    return stage;

  Composition composition(proof.lazy_kernels, Composition::Kind::kFlattening, {&stage, 1});
  const Number groups = count->divided_upwards_by(stage->threads[0]);
  if (groups > proof.lazy_kernels.engine->info().limits.groups[0]) return stage;
  composition.stage.groups[0] = groups.formula();
  Stage flat = *std::move(composition).finish([](Inliner& inliner) {
    ir::Body body = inliner.copy(0, {{}, true});
    ir::While loop = std::move(*body.back().as<ir::While>());
    body.back().node = ir::If{loop.condition, std::move(loop.body), {}};
    return body;
  });
  flat.demands.with_loops = flat.kernel().features.loop ? 1 : 0;
  StagePtr result = std::make_shared<const Stage>(std::move(flat));
  return threads_are_independent(proof.operand(result)) ? result : stage;
}

}  // namespace sarek::jit
