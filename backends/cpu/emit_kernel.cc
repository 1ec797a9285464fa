#include <algorithm>
#include <cstddef>

#include "backends/cpu/abi.h"
#include "backends/cpu/emitter.h"
#include "ir/fold.h"
#include "llvm/IR/Module.h"

namespace sarek::backends::cpu {
namespace {

// LLVM tells arrays on the stack apart, and can keep them in registers. But the caller's thread
// runs groups, too, and its stack may be small.
constexpr uint64_t kMaxStackBytes = 48 << 10;

uint64_t estimate_work(const ir::Kernel& kernel, const ir::Body& body) {
  constexpr uint64_t kAssumedTrips = 128;
  constexpr uint64_t kMathCost = 20;
  uint64_t work = 1;
  for (const ir::Stmt& stmt : body) {
    ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
      const auto may_vary = [&](const ir::ExprNode& node) {
        return node.is_thread_id() ||
               (node.kind == ir::ExprKind::kVariable && !kernel.is_parameter(node.variable()));
      };
      if (!ir::any_of<ir::ExprNode>(operand, may_vary)) return;  // Once for a group.
      ir::for_each<ir::ExprNode>(operand, [&](const ir::ExprNode& node) {
        if (node.kind == ir::ExprKind::kMath) work += kMathCost;
        if (node.kind == ir::ExprKind::kOperation || node.kind == ir::ExprKind::kOffset) ++work;
      });
    });
    uint64_t heaviest = 0;  // A thread takes one branch.
    ir::for_each_body(stmt, [&](const ir::Body& inner) {
      heaviest = std::max(heaviest, estimate_work(kernel, inner));
    });
    work += heaviest * (stmt.is<ir::While>() ? kAssumedTrips : 1);
  }
  return std::min<uint64_t>(work, 1 << 23);
}

}  // namespace

Emitter::Emitter(const Plan& plan, VectorIsa isa, llvm::Module& module)
    : plan_(plan),
      lanes_(plan.layout.lanes),
      isa_(isa),
      module_(module),
      b_(module.getContext()),
      setup_(module.getContext()) {}

void Emitter::emit(const Plan& plan, VectorIsa isa, llvm::Module& module) {
  Emitter emitter(plan, isa, module);
  emitter.emit_entry();
  static_assert(sizeof(Needs) == 2 * sizeof(uint64_t));
  const std::array<uint64_t, 2> needs = {
      emitter.scratch_bytes_, estimate_work(plan.general.kernel, plan.general.kernel.body)};
  llvm::Constant* value = llvm::ConstantDataArray::get(module.getContext(), needs);
  auto* global =
      llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(kNeedsSymbol, value->getType()));
  global->setInitializer(value);
  global->setConstant(true);
}

void Emitter::emit_entry() {
  llvm::Type* pointer = b_.getPtrTy();
  function_ = llvm::Function::Create(
      llvm::FunctionType::get(b_.getVoidTy(),
                              {pointer, pointer, b_.getInt64Ty(), b_.getInt64Ty(), pointer}, false),
      llvm::Function::ExternalLinkage, kEntrySymbol, module_);
  function_->setDoesNotThrow();
  for (const unsigned argument : {0, 1, 4})
    function_->addParamAttr(argument, llvm::Attribute::NoAlias);
  b_.SetInsertPoint(new_block());
  llvm::BasicBlock* start = new_block();
  setup_.SetInsertPoint(b_.CreateBr(start));
  b_.SetInsertPoint(start);
  load_launch();
  dynamic_shared_ = b_.Insert(
      llvm::GetElementPtrInst::Create(b_.getInt8Ty(), function_->getArg(4), {b_.getInt64(0)}));

  // Counting the ids on costs less than dividing for each group.
  std::array<Value*, 3> counters = {};
  Value* rest = function_->getArg(2);
  for (int axis = 0; axis < 3; ++axis) {
    Value* count = b_.CreateZExt(group_count_[axis], b_.getInt64Ty());
    counters[axis] = local(b_.getInt32Ty());
    b_.CreateStore(b_.CreateTrunc(b_.CreateURem(rest, count), b_.getInt32Ty()), counters[axis]);
    rest = b_.CreateUDiv(rest, count);
  }
  for_range(function_->getArg(2), function_->getArg(3), [&](Value* /*group*/) {
    Value* carry = b_.getTrue();
    for (int axis = 0; axis < 3; ++axis) {
      group_id_[axis] = b_.CreateLoad(b_.getInt32Ty(), counters[axis]);
      Value* next = b_.CreateAdd(group_id_[axis], b_.CreateZExt(carry, b_.getInt32Ty()));
      carry = b_.CreateICmpEQ(next, group_count_[axis]);
      b_.CreateStore(b_.CreateSelect(carry, b_.getInt32(0), next), counters[axis]);
    }
    emit_group();
  });
  b_.CreateRetVoid();
  dynamic_shared_->setOperand(1, b_.getInt64(scratch_bytes_));
}

void Emitter::load_launch() {
  const auto load = [&](unsigned argument, llvm::Type* type, uint64_t offset) {
    return b_.CreateAlignedLoad(
        type, b_.CreateConstGEP1_64(b_.getInt8Ty(), function_->getArg(argument), offset),
        llvm::Align(1));
  };
  const ir::Kernel& kernel = plan_.general.kernel;
  const ir::ParameterLayout layout(kernel);
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
    const ir::Type type = kernel.variables[id].type;
    Value* value = load(0, scalar_type(b_, type.is_bool() ? ir::kU8 : type), layout.offsets[id]);
    parameters_.push_back(type.is_bool() ? b_.CreateIsNotNull(value) : value);
  }
  const std::optional<ir::Extents>& size = plan_.layout.variant.group_size;
  for (size_t axis = 0; axis < 3; ++axis) {
    group_count_[axis] = load(1, b_.getInt32Ty(), offsetof(ir::Geometry, groups) + 4 * axis);
    group_size_[axis] = size ? static_cast<Value*>(b_.getInt32((*size)[axis]))
                             : load(1, b_.getInt32Ty(), offsetof(ir::Geometry, threads) + 4 * axis);
  }
}

void Emitter::emit_group() {
  const auto emit_program = [&](const VectorProgram& program) {
    enter(program);
    emit_group_level(program.kernel.body);
  };
  if (!plan_.interior) return emit_program(plan_.general);
  enter(*plan_.interior);
  Value* is_interior = b_.getTrue();
  for (const ir::Expr& condition : plan_.interior_conditions) {
    is_interior = b_.CreateAnd(is_interior, evaluate(condition).first);
  }
  if_else(
      is_interior, [&] { emit_group_level(plan_.interior->kernel.body); },
      [&] { emit_program(plan_.general); });
}

void Emitter::enter(const VectorProgram& program) {
  program_ = &program;
  shapes_.emplace(program, plan_.layout);
  const ir::Kernel& kernel = program.kernel;
  slots_.assign(kernel.variables.size(), {});
  has_one_region_ = !kernel.body.empty() &&
                    std::all_of(kernel.body.begin(), kernel.body.end() - 1,
                                [](const ir::Stmt& stmt) { return stmt.is<ir::Assign>(); }) &&
                    kernel.body.back().is<ir::Block>();
  arrays_.clear();
  for (const ir::Array& array : kernel.arrays) {
    if (array.space == ir::AddressSpace::kShared) {
      arrays_.push_back(array.is_dynamic() ? dynamic_shared_ : reserve(array.bytes()));
    } else {
      arrays_.push_back(
          reserve(chunk_bytes(array) * (has_one_region_ ? 1 : plan_.layout.chunk_count())));
    }
  }
}

uint64_t Emitter::chunk_bytes(const ir::Array& array) const {
  return llvm::alignTo(array.bytes(), 8) * lanes_;
}

llvm::Value* Emitter::array_address(ir::ArrayId id) {
  const ir::Array& array = program_->kernel.arrays[id];
  if (array.space == ir::AddressSpace::kShared || has_one_region_) return arrays_[id];
  return b_.CreatePtrAdd(arrays_[id], b_.CreateMul(b_.CreateZExt(chunk_, b_.getInt64Ty()),
                                                   b_.getInt64(chunk_bytes(array))));
}

void Emitter::emit_group_level(const ir::Body& body) {
  for (const ir::Stmt& stmt : body) {
    if (!shapes_->liveness().needed(stmt)) continue;
    if (const auto* branch = stmt.as<ir::If>()) {
      if_else(
          evaluate(branch->condition).first, [&] { emit_group_level(branch->then_body); },
          [&] { emit_group_level(branch->else_body); });
    } else if (const auto* loop = stmt.as<ir::While>()) {
      loop_while([&] { return evaluate(loop->condition).first; },
                 [&] { emit_group_level(loop->body); });
    } else if (stmt.is<ir::Block>()) {
      emit_region(stmt);
    } else {
      emit_statement(stmt, nullptr);
    }
  }
}

void Emitter::emit_region(const ir::Stmt& region) {
  const ir::Body& body = region.as<ir::Block>()->body;
  Value* rows = b_.CreateMul(group_size_[1], group_size_[2]);
  Value* chunks = plan_.layout.by_rows ? b_.CreateMul(chunks_for(group_size_[0]), rows)
                                       : chunks_for(b_.CreateMul(group_size_[0], rows));
  ir::VariableSet results;
  ir::for_each_write(body, [&](ir::VarId id) {
    if (shapes_->liveness().live_after(region).contains(id)) results.insert(id);
  });
  for_range(b_.getInt32(0), chunks, [&](Value* chunk) {
    chunk_ = chunk;
    const Mask mask = enter_chunk();
    shapes_->liveness().live_into(body).for_each([&](ir::VarId id) { transfer(id, false); });
    emit_versions(body, mask, true);
    results.for_each([&](ir::VarId id) { transfer(id, true); });
  });
}

llvm::Value* Emitter::chunks_for(Value* threads) {
  return b_.CreateUDiv(b_.CreateAdd(threads, b_.getInt32(lanes_ - 1)), b_.getInt32(lanes_));
}

// Sets the thread ids, and returns the lanes that have a thread.
Mask Emitter::enter_chunk() {
  const auto splat = [&](Value* value) { return b_.CreateVectorSplat(lanes_, value); };
  Value* steps = lane_offsets(b_.getInt32Ty(), 1);
  Value* exists = nullptr;
  if (plan_.layout.by_rows) {
    Value* row = b_.CreateUDiv(chunk_, chunks_for(group_size_[0]));
    local_id_ = {
        b_.CreateMul(b_.CreateURem(chunk_, chunks_for(group_size_[0])), b_.getInt32(lanes_)),
        b_.CreateURem(row, group_size_[1]), b_.CreateUDiv(row, group_size_[1])};
    exists = b_.CreateICmpULT(b_.CreateAdd(splat(local_id_[0]), steps), splat(group_size_[0]));
  } else {
    Value* rest = b_.CreateAdd(splat(b_.CreateMul(chunk_, b_.getInt32(lanes_))), steps);
    for (int axis = 0; axis < 3; ++axis) {
      local_id_[axis] = b_.CreateURem(rest, splat(group_size_[axis]));
      rest = b_.CreateUDiv(rest, splat(group_size_[axis]));
    }
    exists = b_.CreateIsNull(rest);
  }
  return plan_.layout.has_tail() ? exists : nullptr;
}

// Moves a thread's variable between the running chunk and its place between regions.
void Emitter::transfer(ir::VarId id, bool saves) {
  if (program_->kernel.is_parameter(id) || program_->group_variables.contains(id)) return;
  for (Slot& slot : slots_of(id)) {
    if (slot.type == nullptr) continue;
    if (slot.saved == nullptr) {
      slot.saved =
          reserve(module_.getDataLayout().getTypeAllocSize(slot.type) * plan_.layout.chunk_count());
    }
    Value* saved = b_.CreateGEP(slot.type, slot.saved, chunk_);
    Value* value = b_.CreateAlignedLoad(slot.type, saves ? slot.current : saved, llvm::Align(1));
    b_.CreateAlignedStore(value, saves ? saved : slot.current, llvm::Align(1));
  }
}

llvm::Value* Emitter::reserve(uint64_t bytes) {
  bytes = llvm::alignTo(bytes, kScratchAlignment);
  if (stack_bytes_ + bytes > kMaxStackBytes) {
    const uint64_t offset = std::exchange(scratch_bytes_, scratch_bytes_ + bytes);
    return setup_.CreateConstGEP1_64(b_.getInt8Ty(), function_->getArg(4), offset);
  }
  stack_bytes_ += bytes;
  llvm::AllocaInst* memory = setup_.CreateAlloca(llvm::ArrayType::get(b_.getInt8Ty(), bytes));
  memory->setAlignment(llvm::Align(kScratchAlignment));
  return memory;
}

// It starts as zero: an undefined value in an idle lane could spread through a mask.
llvm::Value* Emitter::local(llvm::Type* type) {
  Value* memory = setup_.CreateAlloca(type);
  setup_.CreateStore(llvm::Constant::getNullValue(type), memory);
  return memory;
}

Emitter::Slots& Emitter::slots_of(ir::VarId id) {
  Slots& slots = slots_[id];
  if (slots[0].type != nullptr || slots[1].type != nullptr) return slots;
  const ir::Type type = program_->kernel.variables[id].type;
  const Shape::Kind kind = shapes_->of_variable(id).kind;
  if (kind != Shape::Kind::kVarying) slots[0].type = scalar_type(b_, type);
  if (kind != Shape::Kind::kLinear) slots[1].type = vector_type(type);
  if (kind == Shape::Kind::kLikely) slots[2].type = b_.getInt1Ty();
  for (Slot& slot : slots) {
    if (slot.type != nullptr) slot.current = local(slot.type);
  }
  return slots;
}

}  // namespace sarek::backends::cpu
