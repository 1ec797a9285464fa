#include <algorithm>
#include <cstddef>

#include "backends/cpu/abi.h"
#include "backends/cpu/codegen/emitter.h"
#include "ir/analysis/requirements.h"
#include "llvm/IR/Module.h"

namespace sarek::backends::cpu {
namespace {

// LLVM tells arrays on the stack apart, and can keep them in registers. But the caller's thread
// runs groups, too, and its stack may be small.
constexpr uint64_t kMaxStackBytes = 48 << 10;

// The bytes that aligning a place in the scratch memory may skip.
uint64_t slack_for(uint32_t alignment) {
  return alignment > kScratchAlignment ? alignment - kScratchAlignment : 0;
}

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

Emitter::Emitter(const Plan& plan, const Machine& machine, llvm::Module& module)
    : plan_(plan),
      lanes_(plan.layout.lanes),
      machine_(machine),
      module_(module),
      b_(module.getContext()),
      setup_(module.getContext()) {}

void Emitter::emit(const Plan& plan, const Machine& machine, llvm::Module& module) {
  Emitter emitter(plan, machine, module);
  emitter.emit_entry();
  static_assert(sizeof(Needs) == 2 * sizeof(uint64_t));
  const std::array<uint64_t, 2> needs = {
      emitter.scratch_bytes_ + slack_for(ir::dynamic_memory_alignment(plan.general.kernel)),
      estimate_work(plan.general.kernel, plan.general.kernel.body)};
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
                              {pointer, pointer, b_.getInt64Ty(), b_.getInt64Ty(), pointer,
                               b_.getInt32Ty(), b_.getInt32Ty()},
                              false),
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
  for (Value*& counter : counters) counter = local(b_.getInt32Ty());
  const auto divide = [&] {
    Value* rest = function_->getArg(2);
    for (int axis = 0; axis < 3; ++axis) {
      Value* count = b_.CreateZExt(group_count_[axis], b_.getInt64Ty());
      b_.CreateStore(b_.CreateTrunc(b_.CreateURem(rest, count), b_.getInt32Ty()), counters[axis]);
      rest = b_.CreateUDiv(rest, count);
    }
  };
  if_else(b_.CreateIsNull(function_->getArg(2)), [] {}, divide);
  Value* const left = local(b_.getInt64Ty());
  b_.CreateStore(b_.CreateSub(function_->getArg(3), function_->getArg(2)), left);
  const auto next_run = [&] {
    for (int axis = 0; axis < 3; ++axis)
      group_id_[axis] = b_.CreateLoad(b_.getInt32Ty(), counters[axis]);
    const std::array<Value*, 3> first = group_id_;
    Value* all = b_.CreateLoad(b_.getInt64Ty(), left);
    Value* in_row = b_.CreateZExt(b_.CreateSub(group_count_[0], first[0]), b_.getInt64Ty());
    Value* step = emit_run(b_.CreateTrunc(
        b_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, all, in_row), b_.getInt32Ty()));
    b_.CreateStore(b_.CreateSub(all, b_.CreateZExt(step, b_.getInt64Ty())), left);
    for (int axis = 0; axis < 3; ++axis) {
      Value* next = b_.CreateAdd(first[axis], step);
      Value* carry = b_.CreateICmpEQ(next, group_count_[axis]);
      b_.CreateStore(b_.CreateSelect(carry, b_.getInt32(0), next), counters[axis]);
      step = b_.CreateZExt(carry, b_.getInt32Ty());
    }
  };
  loop_while([&] { return b_.CreateIsNotNull(b_.CreateLoad(b_.getInt64Ty(), left)); }, next_run);
  if (has_streamed_) b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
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
  thread_count_ = b_.getInt64(1);
  for (size_t axis = 0; axis < 3; ++axis) {
    group_count_[axis] = load(1, b_.getInt32Ty(), offsetof(ir::Geometry, groups) + 4 * axis);
    group_size_[axis] = size ? static_cast<Value*>(b_.getInt32((*size)[axis]))
                             : load(1, b_.getInt32Ty(), offsetof(ir::Geometry, threads) + 4 * axis);
    for (Value* extent : {group_count_[axis], group_size_[axis]})
      thread_count_ = b_.CreateMul(thread_count_, b_.CreateZExt(extent, b_.getInt64Ty()));
  }
}

// A run is some groups of one row, from the current one on. Returns how many it has.
llvm::Value* Emitter::emit_run(Value* most) {
  Value* length = most;
  if (plan_.interior) {
    enter(*plan_.interior);
    Value* inside = count_interior(most);
    const auto one_general = [&] {
      enter(plan_.general);
      emit_group_level(plan_.general.kernel.body);
    };
    if_else(b_.CreateIsNotNull(inside), [&] { emit_groups(inside); }, one_general);
    length = b_.CreateBinaryIntrinsic(llvm::Intrinsic::umax, inside, b_.getInt32(1));
  } else {
    enter(plan_.general);
    emit_groups(length);
  }
  if (plan_.edges) {
    enter(*plan_.edges);
    emit_groups(length);
  }
  return length;
}

// One test serves for a whole run. The last group of a row often fails, so that is left out first.
llvm::Value* Emitter::count_interior(Value* most) {
  llvm::Type* const type = b_.getInt32Ty();
  Value* const one = b_.getInt32(1);
  const auto holds_for = [&](Value* length) {
    last_group_ = b_.CreateAdd(group_id_[0], b_.CreateSub(length, one));
    Value* all = b_.getTrue();
    for (const ir::Expr& condition : plan_.interior_conditions)
      all = b_.CreateAnd(all, evaluate(condition).first);
    return all;
  };
  if (!plan_.tests_runs) return b_.CreateZExt(holds_for(one), type);
  Value* const passed = local(type);
  Value* const trying = local(type);
  b_.CreateStore(b_.getInt32(0), passed);
  b_.CreateStore(one, trying);
  const auto try_next = [&] {
    Value* length = b_.CreateLoad(type, trying);
    Value* passes = holds_for(length);
    Value* shorter = b_.CreateSelect(b_.CreateICmpEQ(length, most), b_.CreateSub(length, one),
                                     b_.CreateLShr(length, 1));
    b_.CreateStore(b_.CreateSelect(passes, length, b_.CreateLoad(type, passed)), passed);
    b_.CreateStore(
        b_.CreateSelect(passes, b_.CreateSelect(b_.CreateICmpEQ(length, one), most, length),
                        shorter),
        trying);
  };
  loop_while(
      [&] { return b_.CreateICmpUGT(b_.CreateLoad(type, trying), b_.CreateLoad(type, passed)); },
      try_next);
  return b_.CreateLoad(type, passed);
}

void Emitter::emit_groups(Value* length) {
  const ir::Body& body = program_->kernel.body;
  Value* const first = group_id_[0];
  const auto for_each_group = [&](std::span<const ir::Stmt> opening, Action action) {
    for_range(first, b_.CreateNUWAdd(first, length), [&](Value* id) {
      group_id_[0] = id;
      emit_group_level(opening);
      action();
    });
    group_id_[0] = first;
  };
  if (!streams_along_rows_) return for_each_group(body, [] {});
  emit_region(body.back(), [&](Action action) {
    for_each_group(std::span(body).first(body.size() - 1), action);
  });
}

// Memory serves a few long rows much faster than a tile's many short ones. But a gather, or a loop,
// may well find its data in what the rest of the tile has loaded.
bool Emitter::can_stream_along_rows() const {
  constexpr int64_t kLongestStride = 16;
  const ir::Kernel& kernel = program_->kernel;
  const std::optional<ir::Extents>& size = plan_.layout.variant.group_size;
  const auto needs_its_tile = [&](const ir::Stmt& stmt) {
    const ir::Expr* address = ir::parts_of(stmt).address;
    if (address == nullptr) return stmt.is<ir::While>();
    const Shape shape = shapes_->of(*address);
    const auto [least, most] = shape.offsets(lanes_);
    return shape.is_varying() || most - least > ir::Wide{kLongestStride} * lanes_;
  };
  return has_one_region_ && program_->is_hot && !plan_.has_swapped_axes && plan_.layout.by_rows &&
         size && (*size)[1] * (*size)[2] > 1 && kernel.arrays.empty() &&
         shapes_->liveness().needed(kernel.body.back()) &&
         !ir::any_of<ir::Stmt>(kernel.body, needs_its_tile);
}

void Emitter::enter(const VectorProgram& program) {
  program_ = &program;
  shapes_.emplace(program, plan_.layout);
  const ir::Kernel& kernel = program.kernel;
  grouper_.emplace(program, plan_.layout.variant.facts);
  groups_.clear();
  find_access_groups(kernel.body);
  choices_ = find_index_choices(kernel);
  slots_.assign(kernel.variables.size() * kMaxCopies, {});
  saved_.assign(kernel.variables.size(), {});
  has_one_region_ = !kernel.body.empty() &&
                    std::all_of(kernel.body.begin(), kernel.body.end() - 1,
                                [](const ir::Stmt& stmt) { return stmt.is<ir::Assign>(); }) &&
                    kernel.body.back().is<ir::Block>();
  streams_along_rows_ = can_stream_along_rows();
  arrays_.clear();
  for (const ir::Array& array : kernel.arrays) {
    if (array.is_dynamic()) {
      arrays_.push_back(
          align_up(dynamic_shared_, ir::dynamic_memory_alignment(plan_.general.kernel)));
      continue;
    }
    const uint64_t bytes =
        array.space == ir::AddressSpace::kShared
            ? array.bytes()
            : chunk_bytes(array) * (has_one_region_ ? 1 : plan_.layout.chunk_count());
    arrays_.push_back(align_up(reserve(bytes + slack_for(array.alignment)), array.alignment));
  }
}

llvm::Value* Emitter::align_up(Value* scratch, uint32_t alignment) {
  if (slack_for(alignment) == 0) return scratch;
  Value* address = b_.CreatePtrToInt(scratch, b_.getInt64Ty());
  return b_.CreatePtrAdd(scratch, b_.CreateAnd(b_.CreateNeg(address), alignment - 1));
}

uint64_t Emitter::chunk_bytes(const ir::Array& array) const { return padded_bytes(array) * lanes_; }

llvm::Value* Emitter::array_address(ir::ArrayId id) {
  const ir::Array& array = program_->kernel.arrays[id];
  if (array.space == ir::AddressSpace::kShared || has_one_region_) return arrays_[id];
  return b_.CreatePtrAdd(arrays_[id],
                         b_.CreateMul(b_.CreateZExt(chunks_[copy_].index, b_.getInt64Ty()),
                                      b_.getInt64(chunk_bytes(array))));
}

void Emitter::emit_group_level(std::span<const ir::Stmt> body) {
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
      const std::array<Value*, 3> whole = group_size_;
      const auto pinned = program_->pinned_axes.find(stmt.as<ir::Block>()->label);
      for (int axis = 0; axis < 3 && pinned != program_->pinned_axes.end(); ++axis) {
        if (pinned->second[axis]) group_size_[axis] = b_.getInt32(1);
      }
      emit_region(stmt, [](Action action) { action(); });
      group_size_ = whole;
    } else {
      emit_statement(stmt, nullptr);
    }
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
  Slots& slots = slots_[size_t{id} * kMaxCopies + (is_shared_by_group(id) ? 0 : copy_)];
  if (slots[0].type != nullptr || slots[1].type != nullptr) return slots;
  const ir::Type type = program_->kernel.variables[id].type;
  const Shape::Kind kind = shapes_->of_variable(id).kind;
  if (kind != Shape::Kind::kVarying) slots[0].type = scalar_type(b_, type);
  if (kind != Shape::Kind::kCertain) slots[1].type = vector_type(type);
  if (kind == Shape::Kind::kLikely) slots[2].type = b_.getInt1Ty();
  for (Slot& slot : slots) {
    if (slot.type != nullptr) slot.current = local(slot.type);
  }
  return slots;
}

}  // namespace sarek::backends::cpu
