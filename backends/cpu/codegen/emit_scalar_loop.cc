// A loop that gathers costs as much for one lane as for all, and in a sparse matrix or a graph a
// few threads have far more to do than the rest. Those run it one after the other, in scalar code.
#include <algorithm>

#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

constexpr size_t kLongestScalarLoop = 48;  // In statements.

// Code for one thread. It refers to all that it is given.
class ScalarWriter {
 public:
  using Evaluate = absl::FunctionRef<llvm::Value*(const ir::Expr&)>;

  ScalarWriter(Builder& builder, const absl::flat_hash_map<ir::VarId, llvm::Value*>& variables,
               Evaluate evaluate)
      : b_(builder), variables_(variables), evaluate_(evaluate) {}

  void write(const ir::Stmt& stmt) {
    if (const auto* assign = stmt.as<ir::Assign>()) {
      b_.CreateStore(evaluate_(assign->value), variables_.at(assign->target));
    } else if (const auto* load = stmt.as<ir::Load>()) {
      b_.CreateStore(b_.CreateAlignedLoad(scalar_type(b_, load->type), evaluate_(load->address),
                                          llvm::Align()),
                     variables_.at(load->target));
    } else if (const auto* store = stmt.as<ir::Store>()) {
      llvm::Value* const value = evaluate_(store->value);
      b_.CreateAlignedStore(value, evaluate_(store->address), llvm::Align());
    } else if (const auto* branch = stmt.as<ir::If>()) {
      llvm::BasicBlock* const end = new_block();
      write_if(branch->condition, branch->then_body, end);
      write_and_jump(branch->else_body, end);
      b_.SetInsertPoint(end);
    } else if (const auto* loop = stmt.as<ir::While>()) {
      llvm::BasicBlock* const head = new_block();
      b_.CreateBr(head);
      b_.SetInsertPoint(head);
      write_if(loop->condition, loop->body, head);
    }
  }

 private:
  llvm::BasicBlock* new_block() {
    return llvm::BasicBlock::Create(b_.getContext(), "", b_.GetInsertBlock()->getParent());
  }

  void write_and_jump(const ir::Body& body, llvm::BasicBlock* next) {
    for (const ir::Stmt& stmt : body) write(stmt);
    b_.CreateBr(next);
  }

  // Goes on where the condition fails.
  void write_if(const ir::Expr& condition, const ir::Body& body, llvm::BasicBlock* next) {
    llvm::BasicBlock* const inside = new_block();
    llvm::BasicBlock* const otherwise = new_block();
    b_.CreateCondBr(evaluate_(condition), inside, otherwise);
    b_.SetInsertPoint(inside);
    write_and_jump(body, next);
    b_.SetInsertPoint(otherwise);
  }

  Builder& b_;
  const absl::flat_hash_map<ir::VarId, llvm::Value*>& variables_;
  const Evaluate evaluate_;
};

}  // namespace

bool Emitter::suits_scalar_code(const ir::Stmt& loop) {
  const auto is_unfit = [&](const ir::Stmt& stmt) {
    const ir::VarId* target = ir::parts_of(stmt).target;
    // One lane's result cannot stand for a shape of them all.
    if (target != nullptr && shapes_->liveness().live_after(loop).contains(*target) &&
        !shapes_->of_variable(*target).is_varying() && !shapes_->of_variable(*target).is_uniform())
      return true;
    return ir::is_volatile(stmt) || !shapes_->liveness().needed(stmt) ||
           !(stmt.is<ir::Assign>() || stmt.is<ir::Load>() || stmt.is<ir::Store>() ||
             stmt.is<ir::If>() || stmt.is<ir::While>());
  };
  const auto gathers = [&](const ir::Stmt& stmt) {
    const ir::Expr* address = ir::parts_of(stmt).address;
    if (address == nullptr) return false;
    const Shape shape = shapes_->of(*address);
    return shape.is_varying() || shape.stride >= kCacheLine;
  };
  const auto is_call = [](const ir::ExprNode& node) { return node.kind == ir::ExprKind::kMath; };
  const ir::Body& body = loop.as<ir::While>()->body;
  return size_of(body) <= kLongestScalarLoop && ir::any_of<ir::Stmt>(body, gathers) &&
         !ir::any_of<ir::Stmt>(body, is_unfit) && !ir::any_of<ir::ExprNode>(body, is_call) &&
         can_afford_copy(body);
}

llvm::Value* Emitter::has_few_lanes(Mask mask) {
  return b_.CreateICmpULE(b_.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, bits_of(mask)),
                          b_.getIntN(lanes_, lanes_ / 4));
}

// From the loop's test on, to its end.
void Emitter::emit_scalar_loop(const ir::Stmt& loop, Mask mask) {
  const ir::Kernel& kernel = program_->kernel;
  absl::flat_hash_map<ir::VarId, Value*> scalars;
  std::vector<ir::VarId> variables;
  const auto add = [&](ir::VarId id) {
    if (scalars.contains(id)) return;
    scalars[id] = local(scalar_type(b_, kernel.variables[id].type));
    variables.push_back(id);
  };
  ir::for_each_write(loop, add);
  const size_t written = variables.size();
  ir::for_each_read(loop, add);
  ir::VariableSet inputs;
  for (const ir::VarId id : variables) {
    if (shapes_->liveness().live_into(loop.as<ir::While>()->body).contains(id) ||
        shapes_->liveness().live_after(loop).contains(id))
      inputs.insert(id);
  }
  ir::for_each_read(loop.as<ir::While>()->condition, [&](ir::VarId id) { inputs.insert(id); });

  // Each lane must start from what the variables held before any had run.
  absl::flat_hash_map<ir::VarId, Lanes> before;
  for (const ir::VarId id : variables) {
    if (inputs.contains(id)) before[id] = read(id);
  }
  for_each_lane(mask, [&](Value* lane) {
    const auto own = [&](const Lanes& all) {
      return all.shape.is_uniform() ? all.first : b_.CreateExtractElement(vector_of(all), lane);
    };
    for (const ir::VarId id : variables) {
      if (inputs.contains(id)) b_.CreateStore(own(before[id]), scalars[id]);
    }
    const auto in_lane = [&](const auto& self, const ir::Expr& expr) -> Value* {
      if (expr->kind == ir::ExprKind::kVariable)
        return b_.CreateLoad(scalar_type(b_, expr->type), scalars[expr->variable()]);
      if (expr->operands.empty()) return own(evaluate(expr));
      llvm::SmallVector<Value*, 3> operands;
      for (const ir::Expr& operand : expr->operands) operands.push_back(self(self, operand));
      return apply(*expr, operands);
    };
    const auto evaluate_here = [&](const ir::Expr& expr) { return in_lane(in_lane, expr); };
    ScalarWriter(b_, scalars, evaluate_here).write(loop);
    for (const ir::VarId id : std::span(variables).first(written)) {
      if (!shapes_->liveness().live_after(loop).contains(id)) continue;
      Lanes all = read(id);
      Value* const result = evaluate_here(kernel.read(id));
      (all.shape.is_uniform() ? all.first : all.vector) =
          all.shape.is_uniform() ? result : b_.CreateInsertElement(all.vector, result, lane);
      write(id, all, nullptr);
    }
  });
}

}  // namespace sarek::backends::cpu
