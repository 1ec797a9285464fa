#include <bit>

#include "backends/cpu/codegen/dot_product.h"
#include "backends/cpu/codegen/emitter.h"
#include "ir/passes/interior.h"

namespace sarek::backends::cpu {

using ir::ExprKind;
using ir::Op;

llvm::Type* Emitter::vector_type(ir::Type type) {
  return llvm::FixedVectorType::get(scalar_type(b_, type), lanes_);
}

llvm::Value* Emitter::lane_offsets(llvm::Type* element, const Shape& shape) {
  llvm::SmallVector<llvm::Constant*, 32> offsets;
  for (int lane = 0; lane < lanes_; ++lane)
    offsets.push_back(llvm::ConstantInt::getSigned(element, shape.offset(lane)));
  return llvm::ConstantVector::get(offsets);
}

llvm::Value* Emitter::vector_of(const Lanes& value) {
  if (value.vector != nullptr) return value.vector;
  llvm::Type* type = value.first->getType();
  if (type->isPointerTy())
    return b_.CreatePtrAdd(value.first, lane_offsets(b_.getInt64Ty(), value.shape));
  Value* same = b_.CreateVectorSplat(lanes_, value.first);
  return value.shape.steps_by(0) ? same : b_.CreateAdd(same, lane_offsets(type, value.shape));
}

Lanes Emitter::read(ir::VarId id) {
  if (id == ir::Interior::kLastGroup) return {Shape::uniform(ir::kU32), last_group_};
  const Shape shape = shapes_->of_variable(id);
  if (program_->kernel.is_parameter(id)) return {shape, parameters_[id]};
  if (const auto known = constants_.find(id); known != constants_.end()) return known->second;
  if (const ir::Type type = program_->kernel.variables[id].type;
      shape.kind == Shape::Kind::kCertain && shape.is_known(type))
    return {shape, b_.getIntN(type.bits(), shape.residue)};
  const Slots& slots = slots_of(id);
  const auto part = [&](const Slot& slot) -> Value* {
    return slot.type != nullptr ? b_.CreateLoad(slot.type, slot.current) : nullptr;
  };
  return {shape, part(slots[0]), part(slots[1]), part(slots[2])};
}

void Emitter::write(ir::VarId id, const Lanes& value, Mask mask) {
  const auto& [first, vector, holds] = slots_of(id);
  const auto is_constant = [](Value* part) {
    return part == nullptr || llvm::isa<llvm::Constant>(part);
  };
  if (program_->assigned_once.contains(id) && !chunks_.empty() && !is_shared_by_group(id) &&
      llvm::isa<llvm::Constant>(chunks_[0].index) && value.shape == shapes_->of_variable(id) &&
      is_constant(value.first) && is_constant(value.vector) && is_constant(value.holds))
    constants_[id] = value;
  if (first.type != nullptr) b_.CreateStore(value.first, first.current);
  if (holds.type != nullptr) {
    b_.CreateStore(value.holds != nullptr ? value.holds : b_.getTrue(), holds.current);
  }
  if (vector.type == nullptr) return;
  Value* lanes = vector_of(value);
  if (mask != nullptr && shapes_->needs_blend(id) && !blended_later_.contains(id)) {
    lanes = b_.CreateSelect(mask, lanes, b_.CreateLoad(vector.type, vector.current));
  }
  b_.CreateStore(lanes, vector.current);
}

Lanes Emitter::evaluate_position(const ir::ExprNode& node, const Shape& shape) {
  const int axis = node.axis();
  Value* value = nullptr;
  switch (node.position()) {
    case ir::Position::kLocalId: value = chunks_[copy_].local_id[axis]; break;
    case ir::Position::kGroupId: value = group_id_[axis]; break;
    case ir::Position::kGroupSize: value = group_size_[axis]; break;
    case ir::Position::kGroupCount: value = group_count_[axis]; break;
    case ir::Position::kGlobalId: {
      // In 32 bits where they suffice, which lets LLVM see through the conversions to int and back.
      const ir::Type type = plan_.layout.variant.small_ids ? ir::kU32 : ir::kU64;
      const auto wide = [&](Value* x) { return emit_conversion(b_, ir::kU32, type, x); };
      Value* start = b_.CreateNUWMul(wide(group_id_[axis]), wide(group_size_[axis]));
      if (plan_.layout.variant.small_ids)
        start = b_.CreateAnd(start, static_cast<uint64_t>(ir::kI32.max()));
      if (!plan_.layout.by_rows) start = b_.CreateVectorSplat(lanes_, start);
      // Spelt so, LLVM sees which of the chunks' addresses are the same.
      const bool is_below = axis == 1 && copy_ > 0 && can_stack(chunks_.size());
      value = b_.CreateNUWAdd(start, wide(chunks_[is_below ? 0 : copy_].local_id[axis]));
      if (is_below) value = b_.CreateNUWAdd(value, wide(b_.getInt32(copy_)));
      value = emit_conversion(b_, type, ir::kU64, value);
    }
  }
  if (shape.is_varying()) return {shape, nullptr, value};
  if (shape.is_known(node.type)) return {shape, b_.getIntN(node.type.bits(), shape.residue)};
  return {shape,
          value->getType()->isVectorTy() ? b_.CreateExtractElement(value, uint64_t{0}) : value};
}

// Computes a node on scalars, or on vectors.
llvm::Value* Emitter::apply(const ir::ExprNode& node, llvm::ArrayRef<Value*> operands) {
  switch (node.kind) {
    case ExprKind::kConstant:
      if (node.type.is_pointer()) return llvm::ConstantPointerNull::get(b_.getPtrTy());
      return b_.CreateBitCast(b_.getIntN(node.type.bits(), node.bits()),
                              scalar_type(b_, node.type));
    case ExprKind::kArray: return array_address(node.array());
    case ExprKind::kOffset:
      return b_.CreateGEP(llvm::ArrayType::get(b_.getInt8Ty(), node.scale()), operands[0],
                          emit_conversion(b_, node.operands[1]->type, ir::kI64, operands[1]));
    case ExprKind::kConvert:
      return emit_conversion(b_, node.operands[0]->type, node.type, operands[0]);
    case ExprKind::kBitcast: return emit_bitcast(b_, node.type, operands[0]);
    case ExprKind::kSelect: return b_.CreateSelect(operands[0], operands[1], operands[2]);
    case ExprKind::kOperation:
      return emit_operation(b_, node.op(), node.operands[0]->type, operands);
    case ExprKind::kMath: return emit_math(b_, isa_, node.math(), node.type, operands);
    case ExprKind::kPacked:  // Only the dot product is legal.
      return b_.CreateAdd(
          emit_dot4(b_, machine_, node.packed().is_signed(), operands[0], operands[1]),
          operands[2]);
    case ExprKind::kLibrary:
    case ExprKind::kAssembly:  // The gate refuses it.
    case ExprKind::kVariable:
    case ExprKind::kPosition: break;  // See evaluate().
  }
  return nullptr;
}

std::pair<llvm::Value*, llvm::Value*> Emitter::ends_of(const Lanes& value) {
  const auto at = [&](ir::Wide offset) {
    return offset == 0 ? value.first
                       : b_.CreateAdd(value.first,
                                      llvm::ConstantInt::getSigned(value.first->getType(),
                                                                   static_cast<int64_t>(offset)));
  };
  const auto [least, most] = value.shape.offsets(lanes_);
  return {at(least), at(most)};
}

// For at most 32 bits. The reciprocal is a little too large, by much less than could reach the next
// whole number, and a loop computes it only once.
llvm::Value* Emitter::divide_by_uniform(const ir::ExprNode& node, Value* dividend, Value* divisor) {
  const auto real = [&](double value) { return llvm::ConstantFP::get(b_.getDoubleTy(), value); };
  const auto spread = [&](Value* value) {
    return dividend->getType()->isVectorTy() ? b_.CreateVectorSplat(lanes_, value) : value;
  };
  const bool is_signed = node.type.is_signed();
  // Dividing the least number by -1 wraps, which a conversion would not.
  Value* const negates = is_signed ? b_.CreateIsNull(b_.CreateNot(divisor)) : b_.getFalse();
  Value* const reciprocal = b_.CreateSelect(
      b_.CreateOr(b_.CreateIsNull(divisor), negates), real(0),
      b_.CreateFDiv(real(1 + 0x1p-50), emit_conversion(b_, node.type, ir::kF64, divisor)));
  Value* const product =
      b_.CreateFMul(emit_conversion(b_, node.type, ir::kF64, dividend), spread(reciprocal));
  Value* quotient = is_signed ? b_.CreateFPToSI(product, dividend->getType())
                              : b_.CreateFPToUI(product, dividend->getType());
  quotient = b_.CreateSub(
      quotient, b_.CreateAnd(dividend, spread(b_.CreateSExt(negates, divisor->getType()))));
  return node.is(Op::kDiv) ? quotient
                           : b_.CreateSub(dividend, b_.CreateMul(quotient, spread(divisor)));
}

// Of lane 0, for at most 32 bits. It is right if the dividend is not negative and the divisor is at
// least 2, as the guess of one quotient requires anyway. A loop computes the multiplier only once.
llvm::Value* Emitter::divide_first_lane(const ir::ExprNode& node, Value* dividend, Value* divisor) {
  Value* const wide = b_.CreateBinaryIntrinsic(
      llvm::Intrinsic::umax, b_.CreateZExt(divisor, b_.getInt64Ty()), b_.getInt64(2));
  Value* const multiplier =
      b_.CreateAdd(b_.CreateUDiv(b_.getInt64(~uint64_t{0}), wide), b_.getInt64(1));
  Value* const quotient =
      b_.CreateTrunc(emit_operation(b_, Op::kMulHigh, ir::kU64,
                                    {b_.CreateZExt(dividend, b_.getInt64Ty()), multiplier}),
                     dividend->getType());
  return node.is(Op::kDiv) ? quotient : b_.CreateSub(dividend, b_.CreateMul(quotient, divisor));
}

llvm::Value* Emitter::does_not_wrap(const Lanes& value, ir::Type type) {
  if (never_wraps(value.shape, type, lanes_)) return b_.getTrue();
  const auto [least, most] = value.shape.offsets(lanes_);
  if (most - least > type.max() - type.min()) return b_.getFalse();
  const auto bound = [&](ir::Wide limit) {
    return b_.getIntN(type.bits(), static_cast<uint64_t>(limit));
  };
  Value* fits = most > 0
                    ? emit_operation(b_, Op::kLe, type, {value.first, bound(type.max() - most)})
                    : b_.getTrue();
  return least < 0 ? b_.CreateAnd(emit_operation(b_, Op::kLe, type,
                                                 {bound(type.min() - least), value.first}),
                                  fits)
                   : fits;
}

// The test that goes with each guess in shape.cc, given that the operands have their shapes.
// `first` is the result in lane 0.
llvm::Value* Emitter::keeps_shape(const ir::ExprNode& node, std::span<const Lanes> operands,
                                  Value* first) {
  const ir::Type type = node.operands.back()->type;
  if (node.kind != ExprKind::kOperation) {
    return type.size() < node.type.size() ? does_not_wrap(operands.back(), type) : b_.getTrue();
  }
  const bool first_steps = !operands.front().shape.steps_by(0);
  const Lanes& stepping = first_steps ? operands.front() : operands.back();
  Value* other = (first_steps ? operands.back() : operands.front()).first;
  const bool clamps = node.is(Op::kMin) || node.is(Op::kMax);
  const bool truncates = node.is(Op::kDiv) || node.is(Op::kRem);
  const auto is_known = [&](const Lanes& operand) { return operand.shape.is_known(type); };
  // A mask may come first.
  const Shape& by = (first_steps ? operands.back() : operands.front()).shape;
  const DivisionGuess guess = guess_division(node.op(), type, stepping.shape, by, lanes_);
  if (stepping.shape.steps_by(0) || std::ranges::all_of(operands, is_known) ||
      (!clamps && !truncates && !node.is(Op::kShr) && guess.kind == DivisionGuess::Kind::kNone))
    return b_.getTrue();
  const auto compute = [&](Op op, Value* x, Value* y) {
    return emit_operation(b_, op, type, {x, y});
  };
  const auto [least, greatest] = ends_of(stepping);
  Value* holds = does_not_wrap(stepping, type);
  if (clamps) {
    const auto unclamped = [&](Value* end) {
      return b_.CreateICmpEQ(compute(node.op(), end, other), end);
    };
    return b_.CreateAnd({holds, unclamped(least), unclamped(greatest)});
  }
  const auto number = [&](ir::Wide value) {
    return b_.getIntN(type.bits(), static_cast<uint64_t>(value));
  };
  if (truncates) holds = b_.CreateAnd(holds, compute(Op::kLe, number(0), least));
  if (guess.kind == DivisionGuess::Kind::kNone) return holds;
  Value* const divisor = guess.divisor ? number(*guess.divisor) : other;
  if (guess.kind == DivisionGuess::Kind::kAligned) {
    return b_.CreateAnd(holds, b_.CreateIsNull(b_.CreateAnd(
                                   b_.CreateXor(stepping.first, number(stepping.shape.residue)),
                                   b_.CreateSub(divisor, number(1)))));
  }
  Value* const remainder =
      !truncates          ? b_.CreateAnd(stepping.first, b_.CreateSub(divisor, number(1)))
      : node.is(Op::kRem) ? first
                          : b_.CreateSub(stepping.first, b_.CreateMul(first, divisor));
  Value* const span = number(stepping.shape.offsets(lanes_).high);
  return b_.CreateAnd(
      holds, b_.CreateICmpULT(remainder, b_.CreateSub(compute(Op::kMax, divisor, span), span)));
}

Lanes Emitter::evaluate(const ir::Expr& expr) {
  const ir::ExprNode& node = *expr;
  if (node.kind == ExprKind::kVariable) return read(node.variable());
  llvm::SmallVector<Lanes, 3> operands;
  llvm::SmallVector<Shape, 3> shapes;
  for (const ir::Expr& operand : node.operands) {
    shapes.push_back(operands.emplace_back(evaluate(operand)).shape);
  }
  Lanes result{shapes_->of_node(node, shapes)};
  if (node.kind == ExprKind::kPosition) return evaluate_position(node, result.shape);

  llvm::SmallVector<Value*, 3> parts;
  const bool divides = (node.is(Op::kDiv) || node.is(Op::kRem)) && node.type.is_integer();
  const bool multiplies = divides && node.type.size() <= 4 && shapes.back().is_uniform() &&
                          !shapes.back().is_constant() && !shapes.front().is_uniform();
  const auto compute = [&] {
    return multiplies ? divide_by_uniform(node, parts.front(), operands.back().first)
                      : apply(node, parts);
  };
  if (!result.shape.is_varying()) {
    for (const Lanes& operand : operands) parts.push_back(operand.first);
    result.first = result.shape.is_known(node.type)
                       ? b_.getIntN(node.type.bits(), result.shape.residue)
                   : multiplies && shapes.front().steps_by(1)
                       ? divide_first_lane(node, parts.front(), parts.back())
                       : compute();
    if (result.shape.kind == Shape::Kind::kCertain) return result;
    result.holds = keeps_shape(node, operands, result.first);
    for (const Lanes& operand : operands) {
      if (operand.holds != nullptr) result.holds = b_.CreateAnd(operand.holds, result.holds);
    }
  }
  const auto in_each_lane = [&] {
    parts.clear();
    for (const Lanes& operand : operands) {
      // One base with a vector of indices is the form that gather instructions take.
      const bool is_base =
          node.kind == ExprKind::kOffset && parts.empty() && operand.shape.is_uniform();
      parts.push_back(is_base ? operand.first : vector_of(operand));
    }
    return compute();
  };
  const bool is_slow = divides && !(shapes.back().is_constant() &&
                                    std::has_single_bit(static_cast<uint64_t>(shapes.back().low)));
  result.vector = is_slow && result.holds != nullptr
                      ? choose(
                            result.holds, [&] { return vector_of(result); }, in_each_lane)
                      : in_each_lane();
  return result;
}

// May be false although the condition holds everywhere. Of known shapes, the ends decide.
llvm::Value* Emitter::surely_in_all_lanes(const ir::Expr& condition) {
  if (condition->is(Op::kAnd)) {
    return b_.CreateAnd(surely_in_all_lanes(condition->operands[0]),
                        surely_in_all_lanes(condition->operands[1]));
  }
  if (condition->is(Op::kLt) || condition->is(Op::kLe)) {
    const ir::Type type = condition->operands[0]->type;
    const Lanes left = evaluate(condition->operands[0]);
    const Lanes right = evaluate(condition->operands[1]);
    if (type.is_integer() && left.vector == nullptr && right.vector == nullptr) {
      Value* greatest = ends_of(left).second;
      Value* least = ends_of(right).first;
      return b_.CreateAnd({does_not_wrap(left, type), does_not_wrap(right, type),
                           emit_operation(b_, condition->op(), type, {greatest, least})});
    }
  }
  const Lanes value = evaluate(condition);
  return value.shape.is_uniform() ? value.first : all_lanes(value.vector);
}

}  // namespace sarek::backends::cpu
