// A loop whose counter starts at the global id, plus a constant, and steps by the global size,
// visits each number up to its bound once. If nothing but the counter passes from one iteration to
// the next, and no two touch the same bytes, each can be a thread. Start, step and bound are read
// as affine forms, so it does not matter how they are spelt.
#include <algorithm>
#include <utility>

#include "ir/affine/values.h"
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
using ir::affine::Form;
using ir::affine::Number;

// The bound and the global size are kept below this, so that the counter's sums fit an int.
constexpr ir::Wide kMaxCount = ir::Wide{1} << 30;

// A body that ends with a loop, whose last statement steps its counter.
template <typename Body>
struct LoopParts {
  explicit LoopParts(Body& body) {
    if (body.empty()) return;
    auto* block = body.back().template as<ir::Block>();
    auto& stmt = block != nullptr && block->body.size() == 1 ? block->body.front() : body.back();
    auto* found = stmt.template as<ir::While>();
    if (found == nullptr || found->body.empty() || !found->body.back().template is<ir::Assign>())
      return;
    loop = &stmt;
    counter = found->body.back().template as<ir::Assign>()->target;
    const auto* test =
        found->body.size() > 1 ? found->body.rbegin()[1].template as<ir::If>() : nullptr;
    if (block != nullptr && test != nullptr && test->else_body.empty() &&
        test->then_body.size() == 1 && test->then_body[0].template is<ir::Exit>())
      leaves_if = test->condition;
  }

  decltype(&std::declval<Body&>().back()) loop = nullptr;
  ir::VarId counter = 0;
  Expr leaves_if;  // Of a break just before the step. Null for none.
};

// One iteration, for the counter's value `start`.
ir::Body as_one_iteration(ir::Body body, const Expr& start) {
  const LoopParts parts(body);
  ir::While loop = std::move(*parts.loop->as<ir::While>());
  const ir::Location where = parts.loop->location;
  loop.body.resize(loop.body.size() - (parts.leaves_if ? 2 : 1));
  body.back() = {ir::Assign{parts.counter, start}, where};
  body.push_back({ir::If{loop.condition, std::move(loop.body), {}}, where});
  return body;
}

bool has_separate_iterations(const ir::Kernel& kernel, const LoopParts<const ir::Body>& parts) {
  const ir::Type type = kernel.variables[parts.counter].type;
  const ir::Liveness liveness = ir::Liveness::of_effects(kernel.body);
  const auto is_pure = [](const Stmt& stmt) {
    return stmt.is<ir::Assign>() || stmt.is<ir::Load>();
  };
  if (!kernel.arrays.empty() || !type.is_integer() || !liveness.needed(*parts.loop) ||
      !std::all_of(kernel.body.begin(), kernel.body.end() - 1, is_pure))
    return false;
  const ir::While& loop = *parts.loop->as<ir::While>();
  ir::VariableSet carried = liveness.live_into(loop.body);
  ir::for_each_read(loop.condition, [&](ir::VarId id) { carried.insert(id); });
  int carried_writes = 0;
  ir::for_each_write(*parts.loop,
                     [&](ir::VarId id) { carried_writes += carried.contains(id) ? 1 : 0; });

  const auto* block = kernel.body.back().as<ir::Block>();
  ir::Kernel probe = kernel;
  probe.body = as_one_iteration(std::move(probe.body), ir::constant(type, 0));
  const auto ties_iterations = [&](const Stmt& stmt) {
    return stmt.is<ir::Return>() || stmt.is<ir::Barrier>() || stmt.is<ir::Fence>() ||
           ir::uses_warp(stmt) ||
           (block != nullptr && stmt.is<ir::Exit>() && stmt.as<ir::Exit>()->label == block->label);
  };
  const auto knows_thread = [](const ir::ExprNode& node) {
    return node.kind == ir::ExprKind::kPosition && node.axis() == 0;
  };
  return carried_writes == 1 && !ir::any_of<Stmt>(probe.body, ties_iterations) &&
         !ir::any_of<ir::ExprNode>(ir::remove_dead_code(std::move(probe)).body, knows_thread);
}

// The counter takes `count` values, from `first` on.
struct Iterations {
  Number first;
  Number count;
};

class CounterAnalysis {
 public:
  CounterAnalysis(const Operand& operand, const LoopParts<const ir::Body>& parts)
      : kernel_(operand.kernel.ir),
        launch_(operand.launch()),
        parts_(parts),
        space_(launch_, true) {}

  std::optional<Iterations> run() && {
    pass(std::span(kernel_.body).first(kernel_.body.size() - 1));
    const ir::While& loop = *parts_.loop->as<ir::While>();
    const std::optional<Form> start = evaluator().exactly(kernel_.read(parts_.counter));
    if (!start) return std::nullopt;
    const Form shift = space_.refresh(*start) - space_.position(Position::kGlobalId, 0);
    if (!shift.is_constant() || shift.constant < 0 || shift.constant > kMaxCount / 2)
      return std::nullopt;

    // The test must be `counter <= last`, for any value that the counter can have.
    ir::for_each_write(*parts_.loop,
                       [&](ir::VarId id) { bindings_.emplace_back(id, ir::affine::Value{}); });
    const std::optional<Form> anything = count_up_to(kMaxCount + kMaxCount / 2);
    const std::optional<Form> last = anything ? sole_constraint(loop.condition) : std::nullopt;
    if (!last || !(*last + *anything).is_constant()) return std::nullopt;
    const Number end = (*last + *anything).constant + 1;
    if (end <= shift.constant || end > kMaxCount) return std::nullopt;

    const std::optional<Form> counter = count_up_to(end - 1);
    if (!counter) return std::nullopt;
    pass(std::span(loop.body).first(loop.body.size() - 1));
    const std::optional<Form> next = evaluator().exactly(loop.body.back().as<ir::Assign>()->value);
    if (!next || space_.refresh(*next) != space_.refresh(*counter + launch_.global_size(0)) ||
        !leaves_only_at_end(*next + end * -1))
      return std::nullopt;
    return Iterations{shift.constant, end - shift.constant};
  }

 private:
  ir::affine::Evaluator evaluator() { return {kernel_, launch_, space_, bindings_, everywhere_}; }

  void pass(std::span<const Stmt> statements) {
    for (const Stmt& stmt : statements) {
      const auto* assign = stmt.as<ir::Assign>();
      const ir::affine::Value value =
          assign != nullptr ? evaluator().value_of(*assign->value) : ir::affine::Value{};
      ir::for_each_write(stmt, [&](ir::VarId id) { bindings_.emplace_back(id, value); });
    }
  }

  std::optional<Form> count_up_to(Number last) {
    if (last > kernel_.variables[parts_.counter].type.max()) return std::nullopt;
    std::optional<Form> form =
        space_.add_auxiliary({ir::affine::Auxiliary::Kind::kLoopCounter}, {0, last});
    bindings_.emplace_back(parts_.counter, ir::affine::Value{form});
    return form;
  }

  // The form that is at least zero exactly where `test` holds.
  std::optional<Form> sole_constraint(const Expr& test) {
    const ir::affine::Predicate holds = predicate_of(evaluator().value_of(*test), true);
    return holds.exact() && holds.constraints.size() == 1 ? std::optional(holds.constraints[0])
                                                          : std::nullopt;
  }

  // A break against overflow ends the loop only where its test would. `beyond` is at least zero
  // there.
  bool leaves_only_at_end(const Form& beyond) {
    if (!parts_.leaves_if) return true;
    const ir::affine::Value leaves = evaluator().value_of(*parts_.leaves_if);
    if (leaves.is_constant()) return leaves.bits(ir::kBool) == 0 || space_.range(beyond).low >= 0;
    const std::optional<Form> constraint = sole_constraint(parts_.leaves_if);
    return constraint && space_.range(space_.refresh(beyond - *constraint)).low >= 0;
  }

  const ir::Kernel& kernel_;
  const ir::affine::Launch& launch_;
  const LoopParts<const ir::Body>& parts_;
  const ir::affine::Predicate everywhere_ = {};
  ir::affine::DigitSpace space_;
  ir::affine::Bindings bindings_;
};

}  // namespace

StagePtr flatten_grid_stride(ProofContext& proof, const StagePtr& stage) {
  if (stage->demands.with_loops == 0 || !std::has_single_bit(stage->members)) return stage;
  const Operand& operand = proof.operand(stage);
  const LoopParts parts(operand.kernel.ir.body);
  if (parts.loop == nullptr || !has_separate_iterations(operand.kernel.ir, parts) ||
      operand.launch().global_size(0) > kMaxCount / 2)
    return stage;
  const std::optional<Iterations> iterations = CounterAnalysis(operand, parts).run();
  if (!iterations) return stage;

  Composition composition(proof.lazy_kernels, Writing::kFlattening, {&stage, 1});
  const Number groups = iterations->count.divided_upwards_by(stage->threads[0]);
  if (groups > proof.lazy_kernels.engine->info().limits.groups[0]) return stage;
  composition.stage.groups[0] = groups.formula();
  const ir::Type type = operand.kernel.ir.variables[parts.counter].type;
  const Expr start =
      ir::binary(Op::kAdd, ir::convert(type, ir::position(Position::kGlobalId, 0)),
                 composition.pass_unless_trivial("first", type, iterations->first.formula()));
  composition.note(start);
  Stage flat = *std::move(composition).finish([start](Inliner& inliner) {
    return as_one_iteration(inliner.copy(0, {{}, true}), start);
  });
  flat.demands.with_loops = flat.kernel().features.loop ? 1 : 0;
  StagePtr result = std::make_shared<const Stage>(std::move(flat));
  return threads_are_independent(proof.operand(result)) ? result : stage;
}

}  // namespace sarek::jit
