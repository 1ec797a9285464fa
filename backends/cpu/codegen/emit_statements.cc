#include <algorithm>
#include <utility>

#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/MDBuilder.h"

namespace sarek::backends::cpu {

llvm::BasicBlock* Emitter::new_block() {
  return llvm::BasicBlock::Create(b_.getContext(), "", function_);
}

void Emitter::jump_and_enter(llvm::BasicBlock* block) {
  b_.CreateBr(block);
  b_.SetInsertPoint(block);
}

void Emitter::if_else(Value* condition, Action then_part, Action else_part, bool is_likely) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? then_part() : else_part();
  llvm::BasicBlock* then_block = new_block();
  llvm::BasicBlock* else_block = new_block();
  llvm::BasicBlock* end = new_block();
  b_.CreateCondBr(
      condition, then_block, else_block,
      is_likely ? llvm::MDBuilder(b_.getContext()).createLikelyBranchWeights() : nullptr);
  b_.SetInsertPoint(then_block);
  then_part();
  b_.CreateBr(end);
  b_.SetInsertPoint(else_block);
  else_part();
  jump_and_enter(end);
}

llvm::Value* Emitter::choose(Value* condition, Producer usual, Producer otherwise, bool is_likely) {
  if (const auto* known = llvm::dyn_cast<llvm::ConstantInt>(condition))
    return known->isOne() ? usual() : otherwise();
  llvm::SmallVector<std::pair<Value*, llvm::BasicBlock*>, 2> results;
  const auto produce = [&](Producer producer) {
    Value* value = producer();
    results.emplace_back(value, b_.GetInsertBlock());
  };
  if_else(condition, [&] { produce(usual); }, [&] { produce(otherwise); }, is_likely);
  llvm::PHINode* merged = b_.CreatePHI(results[0].first->getType(), 2);
  for (const auto& [value, block] : results) merged->addIncoming(value, block);
  return merged;
}

void Emitter::loop_while(Producer condition, Action body, bool may_unroll) {
  llvm::BasicBlock* head = new_block();
  llvm::BasicBlock* inside = new_block();
  llvm::BasicBlock* end = new_block();
  jump_and_enter(head);
  b_.CreateCondBr(condition(), inside, end);
  b_.SetInsertPoint(inside);
  body();
  llvm::Instruction* back = b_.CreateBr(head);
  if (!may_unroll) {
    llvm::LLVMContext& context = b_.getContext();
    llvm::MDNode* loop = llvm::MDNode::getDistinct(
        context, {nullptr, llvm::MDNode::get(
                               context, llvm::MDString::get(context, "llvm.loop.unroll.disable"))});
    loop->replaceOperandWith(0, loop);
    back->setMetadata(llvm::LLVMContext::MD_loop, loop);
  }
  b_.SetInsertPoint(end);
}

void Emitter::for_range(Value* begin, Value* end, absl::FunctionRef<void(Value*)> body) {
  llvm::Type* type = begin->getType();
  Value* counter = local(type);
  b_.CreateStore(begin, counter);
  loop_while([&] { return b_.CreateICmpULT(b_.CreateLoad(type, counter), end); },
             [&] {
               Value* index = b_.CreateLoad(type, counter);
               body(index);
               b_.CreateStore(b_.CreateNUWAdd(index, llvm::ConstantInt::get(type, 1)), counter);
             });
}

llvm::Value* Emitter::explicit_mask(Mask mask) {
  return mask != nullptr ? mask : llvm::Constant::getAllOnesValue(vector_type(ir::kBool));
}

std::optional<uint32_t> Emitter::known_lanes(Mask mask) const {
  if (mask == nullptr) return ~0U >> (32 - lanes_);
  const auto* known = llvm::dyn_cast<llvm::Constant>(mask);
  uint32_t lanes = 0;
  for (int lane = 0; lane < lanes_; ++lane) {
    const auto* bit =
        known != nullptr
            ? llvm::dyn_cast_or_null<llvm::ConstantInt>(known->getAggregateElement(lane))
            : nullptr;
    if (bit == nullptr) return std::nullopt;
    lanes |= static_cast<uint32_t>(bit->isOne()) << lane;
  }
  return lanes;
}

llvm::Value* Emitter::bits_of(Mask mask) {
  if (const std::optional<uint32_t> lanes = known_lanes(mask)) return b_.getIntN(lanes_, *lanes);
  return b_.CreateBitCast(explicit_mask(mask), b_.getIntNTy(lanes_));
}

llvm::Value* Emitter::all_lanes(Value* lanes) {
  return b_.CreateIsNull(b_.CreateNot(bits_of(lanes)));
}

void Emitter::skip_unless_any(Mask mask, llvm::BasicBlock* target) {
  llvm::BasicBlock* goes_on = new_block();
  b_.CreateCondBr(b_.CreateIsNull(bits_of(mask)), target, goes_on);
  b_.SetInsertPoint(goes_on);
}

// `mask` less the lanes that have left `stmt` for an enclosing block. Itself if none can.
Mask Emitter::without_exited(const ir::Stmt& stmt, Mask mask) {
  ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& inner) {
    if (!inner.is<ir::Exit>() || !shapes_->diverges(inner)) return;
    const auto block = open_blocks_.find(inner.as<ir::Exit>()->label);
    if (block == open_blocks_.end()) return;
    Value* exited = b_.CreateLoad(vector_type(ir::kBool), block->second.exited);
    mask = b_.CreateAnd(b_.CreateNot(exited), explicit_mask(mask));
  });
  return mask;
}

void Emitter::emit_body(const ir::Body& body, Mask mask) {
  for (const ir::Stmt& stmt : body) {
    if (!shapes_->liveness().needed(stmt)) continue;
    emit_statement(stmt, mask);
    const Mask remaining = without_exited(stmt, mask);
    if (remaining != mask) skip_unless_any(remaining, rejoin_);
    mask = remaining;
  }
}

// In statements. One that only copies a variable makes no code.
size_t Emitter::size_of(const ir::Body& body) {
  return ir::fold(body, size_t{0}, [](size_t& size, const ir::Stmt& stmt) {
    size += stmt.is<ir::Assign>() && stmt.as<ir::Assign>()->value->operands.empty() ? 0 : 1;
  });
}

// At the start of a body that repeats. A blend reads the old value, so LLVM would otherwise carry
// each blended variable around the loop, which takes registers, and time that grows with their
// square.
void Emitter::forget_idle_lanes(const ir::Body& body, const ir::VariableSet& also_live) {
  ir::VariableSet kept = shapes_->liveness().live_into(body);
  ir::for_each_write(body, [&](ir::VarId id) {
    if (!shapes_->needs_blend(id) || kept.contains(id) || also_live.contains(id)) return;
    kept.insert(id);
    const Slot& slot = slots_of(id)[1];
    b_.CreateStore(llvm::Constant::getNullValue(slot.type), slot.current);
  });
}

// Copies within copies would make compile time grow with the square of the nesting.
bool Emitter::can_afford_copy(const ir::Body& body) {
  const size_t size = size_of(body);
  if (size > copy_budget_) return false;
  copy_budget_ -= size;
  return true;
}

// A loop is worth a second copy that runs without a mask.
void Emitter::emit_versions(const ir::Body& body, Mask mask, bool may_be_full) {
  if (mask == nullptr || !may_be_full || !ir::contains<ir::While>(body) || !can_afford_copy(body))
    return emit_body(body, mask);
  if_else(all_lanes(mask), [&] { emit_body(body, nullptr); }, [&] { emit_body(body, mask); });
}

// The same integer or pointer, of which LLVM knows nothing.
llvm::Value* Emitter::conceal(Value* value) {
  llvm::Type* const type = value->getType();
  llvm::CallInst* same = b_.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", "=r,0", false),
      {value});
  same->setDoesNotAccessMemory();
  return same;
}

void Emitter::emit_if(const ir::Stmt& stmt, const ir::If& branch, Mask mask) {
  const Lanes condition = evaluate(branch.condition);
  if (!shapes_->diverges(stmt)) {
    return if_else(
        condition.first, [&] { emit_body(branch.then_body, mask); },
        [&] { emit_body(branch.else_body, mask); });
  }
  const auto emit_side = [&](const ir::Body& body, Value* takes) {
    if (body.empty()) return;
    const Mask inner = b_.CreateAnd(takes, explicit_mask(mask));
    if (known_lanes(inner) == 0) return;
    llvm::BasicBlock* outer = std::exchange(rejoin_, new_block());
    skip_unless_any(inner, rejoin_);
    emit_versions(body, known_lanes(inner) == known_lanes(nullptr) ? nullptr : inner,
                  mask == nullptr);
    jump_and_enter(std::exchange(rejoin_, outer));
  };
  // LLVM compares each condition in a mask with all the others, at each use.
  constexpr int kConditionsInMask = 4;
  if (++branch_depth_ % kConditionsInMask == 0 && !known_lanes(mask)) {
    Value* bits = conceal(b_.CreateZExt(bits_of(mask), b_.getInt32Ty()));
    mask = b_.CreateBitCast(b_.CreateTrunc(bits, b_.getIntNTy(lanes_)), mask->getType());
  }
  emit_side(branch.then_body, condition.vector);
  emit_side(branch.else_body, b_.CreateNot(condition.vector));
  --branch_depth_;
}

void Emitter::emit_loop(const ir::Stmt& stmt, const ir::While& loop, Mask mask) {
  // Lanes that have jumped out, or wait for the other side of a branch, may need more than the loop
  // does.
  const auto start_afresh = [&] {
    if (mask == nullptr && !ir::contains<ir::Exit>(loop.body))
      forget_idle_lanes(loop.body, shapes_->liveness().live_after(stmt));
  };
  const bool has_scalar_copy =
      (mask != nullptr || shapes_->diverges(stmt)) && suits_scalar_code(stmt);
  if (!shapes_->diverges(stmt)) {
    const auto together = [&] {
      emit_whole_pieces(loop, mask);
      loop_while([&] { return evaluate(loop.condition).first; },
                 [&] {
                   start_afresh();
                   emit_body(loop.body, without_exited(stmt, mask));
                 });
    };
    return if_else(
        has_scalar_copy ? has_few_lanes(mask) : b_.getFalse(),
        [&] { emit_scalar_loop(stmt, mask); }, together);
  }
  // Lanes run in lockstep, without a mask for as long as all of them stay in the loop.
  if (without_exited(stmt, mask) == nullptr && can_afford_copy(loop.body)) {
    loop_while([&] { return surely_in_all_lanes(loop.condition); },
               [&] {
                 start_afresh();
                 emit_body(loop.body, nullptr);
               });
  }
  llvm::Type* type = vector_type(ir::kBool);
  Value* looping = local(type);
  b_.CreateStore(explicit_mask(mask), looping);
  Mask inner = nullptr;
  loop_while(
      [&] {
        inner = b_.CreateAnd(without_exited(stmt, b_.CreateLoad(type, looping)),
                             evaluate(loop.condition).vector);
        b_.CreateStore(inner, looping);
        return has_scalar_copy ? b_.CreateNot(has_few_lanes(inner))
                               : b_.CreateIsNotNull(bits_of(inner));
      },
      [&] {
        llvm::BasicBlock* outer = std::exchange(rejoin_, new_block());
        start_afresh();
        emit_iteration(loop.body, inner);
        jump_and_enter(std::exchange(rejoin_, outer));
      });
  if (has_scalar_copy) emit_scalar_loop(stmt, inner);
}

// For a body that only computes, in which only the first `width` lanes may run. A sum is often
// added to several times, and only its last value needs a blend.
void Emitter::emit_first_lanes(const ir::Body& body, Mask mask, int width) {
  llvm::SmallVector<int, 32> picks;
  for (int lane = 0; lane < lanes_; ++lane) picks.push_back(lane < width ? lane : lanes_ + lane);
  std::vector<std::pair<ir::VarId, Value*>> before;
  ir::for_each_write(body, [&](ir::VarId id) {
    if (!shapes_->needs_blend(id) || blended_later_.contains(id)) return;
    before.emplace_back(id, read(id).vector);
    blended_later_.insert(id);
  });
  running_lanes_ = width;
  emit_body(body, mask);
  running_lanes_ = lanes_;
  blended_later_.clear();
  for (const auto& [id, old] : before) {
    const Lanes now = read(id);
    write(id,
          {now.shape, nullptr,
           b_.CreateShuffleVector(b_.CreateSelect(mask, now.vector, old), old, picks)},
          nullptr);
  }
}

// A loop's last iteration often has work for only the first of a chunk's vectors. If its threads
// load wide, a row of a round length leaves just a quarter or a half of them, and those need no
// mask.
void Emitter::emit_iteration(const ir::Body& body, Mask mask) {
  constexpr size_t kWideLoad = 4;
  const auto only_computes = [](const ir::Stmt& stmt) {
    return stmt.is<ir::Assign>() || stmt.is<ir::Load>();
  };
  if (!std::ranges::all_of(body, only_computes)) return emit_body(body, mask);
  const auto any_lanes = [&] {
    const int width = piece_length();
    if (lanes_ == width || !program_->is_hot || !can_afford_copy(body))
      return emit_first_lanes(body, mask, lanes_);
    if_else(
        b_.CreateIsNull(b_.CreateLShr(bits_of(mask), width)),
        [&] { emit_first_lanes(body, mask, width); },
        [&] { emit_first_lanes(body, mask, lanes_); });
  };
  const auto exactly = [&](int width, Action otherwise) {
    if (!can_afford_copy(body)) return otherwise();
    llvm::SmallVector<llvm::Constant*, 32> running;
    for (int lane = 0; lane < lanes_; ++lane) running.push_back(b_.getInt1(lane < width));
    const Mask first = llvm::ConstantVector::get(running);
    if_else(
        b_.CreateICmpEQ(bits_of(mask), bits_of(first)),
        [&] { emit_first_lanes(body, first, width); }, otherwise);
  };
  const auto loads_wide = [&](const ir::Stmt& stmt) {
    const auto group = groups_.find(&stmt);
    return group != groups_.end() && group->second->size() >= kWideLoad;
  };
  if (!program_->is_hot || lanes_ < 32 || std::ranges::none_of(body, loads_wide))
    return any_lanes();
  exactly(lanes_ / 4, [&] { exactly(lanes_ / 2, any_lanes); });
}

void Emitter::emit_block(const ir::Stmt& stmt, const ir::Block& block, Mask mask) {
  OpenBlock open{new_block(), nullptr};
  llvm::BasicBlock* outer = rejoin_;
  if (shapes_->diverges(stmt)) {
    open.exited = local(vector_type(ir::kBool));
    b_.CreateStore(llvm::Constant::getNullValue(vector_type(ir::kBool)), open.exited);
    rejoin_ = open.end;
  }
  open_blocks_[block.label] = open;
  emit_body(block.body, mask);
  open_blocks_.erase(block.label);
  rejoin_ = outer;
  jump_and_enter(open.end);
}

void Emitter::emit_exit(const ir::Stmt& stmt, const ir::Exit& exit, Mask mask) {
  const OpenBlock& block = open_blocks_.at(exit.label);
  if (shapes_->diverges(stmt)) {
    Value* exited = b_.CreateLoad(vector_type(ir::kBool), block.exited);
    b_.CreateStore(b_.CreateOr(exited, explicit_mask(mask)), block.exited);
  }
  b_.CreateBr(shapes_->diverges(stmt) ? rejoin_ : block.end);
  b_.SetInsertPoint(new_block());  // Unreachable.
}

// A chunk is a warp, and its lanes run in lockstep.
void Emitter::emit_warp(const ir::Warp& warp, Mask mask) {
  if (warp.op == ir::WarpOp::kSync) return;
  Lanes result{shapes_->of_warp(warp)};
  if (warp.op == ir::WarpOp::kLane) {
    result.first = b_.getInt32(0);
  } else if (warp.op == ir::WarpOp::kActive) {
    result.first = bits_of(mask);
  } else if (warp.op == ir::WarpOp::kBallot) {
    const Lanes named = evaluate(warp.operands[0]);
    Value* votes =
        bits_of(b_.CreateAnd(vector_of(evaluate(warp.operands[1])), explicit_mask(mask)));
    if (result.shape.is_uniform()) {
      result.first = b_.CreateAnd(votes, named.first);
    } else {
      result.vector = b_.CreateAnd(b_.CreateVectorSplat(lanes_, votes), vector_of(named));
    }
  } else {
    Value* values = vector_of(evaluate(warp.operands[1]));
    const Lanes source = evaluate(warp.operands[2]);
    const auto in_range = [&](Value* lane) { return b_.CreateAnd(lane, ir::kWarpSize - 1); };
    if (result.shape.is_uniform()) {
      result.first = b_.CreateExtractElement(values, in_range(source.first));
    } else {
      // LLVM makes one permutation of these if the sources turn out to be constants.
      Value* sources = in_range(vector_of(source));
      result.vector = values;
      for (int lane = 0; lane < lanes_; ++lane) {
        result.vector = b_.CreateInsertElement(
            result.vector, b_.CreateExtractElement(values, b_.CreateExtractElement(sources, lane)),
            lane);
      }
    }
  }
  write(warp.target, result, mask);
}

void Emitter::emit_statement(const ir::Stmt& stmt, Mask mask) {
  stmt.match(
      [&](const ir::Assign& s) { write(s.target, evaluate(s.value), mask); },
      [&](const ir::Load& s) { write(s.target, emit_load(stmt, mask), mask); },
      [&](const ir::Store& s) {
        if (const auto place = transposed_.find(&stmt); place != transposed_.end()) {
          b_.CreateAlignedStore(vector_of(evaluate(s.value)), place->second, llvm::Align());
        } else if (!hold_store(stmt, mask)) {
          emit_store(s, mask);
        }
      },
      [&](const ir::Atomic& s) { write(s.target, emit_atomic(s, mask), mask); },
      [&](const ir::If& s) { emit_if(stmt, s, mask); },
      [&](const ir::While& s) { emit_with_streams(s.body, [&] { emit_loop(stmt, s, mask); }); },
      [&](const ir::Block& s) { emit_block(stmt, s, mask); },
      [&](const ir::Exit& s) { emit_exit(stmt, s, mask); },
      [&](const ir::Fence& s) {
        // One thread of the pool runs a whole group.
        if (s.scope > ir::Scope::kGroup)
          b_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
      },
      [&](const ir::Warp& s) { emit_warp(s, mask); },
      // The plan has none of these.
      [](const ir::MatrixAccess&) {}, [](const ir::MatrixMultiply&) {},
      [](const ir::WarpInstruction&) {}, [](const ir::Return&) {}, [](const ir::Barrier&) {});
}

}  // namespace sarek::backends::cpu
