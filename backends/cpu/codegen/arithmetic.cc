#include "backends/cpu/codegen/arithmetic.h"

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

namespace sarek::backends::cpu {
namespace {

using ir::Op;
using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

// `element`, in as many lanes as `value` has.
llvm::Type* like(Value* value, llvm::Type* element) {
  return value->getType()->getWithNewType(element);
}

Value* integer_like(Value* value, int64_t number) {
  return llvm::ConstantInt::getSigned(value->getType(), number);
}

// LLVM 19 turns a selection that looks like a minimum or a maximum into one, and may then give the
// other zero: around conversions on any target, and without them on AArch64. This hides the
// likeness, and costs no instruction.
Value* opaque(Builder& b, Value* x) { return b.CreateArithmeticFence(x, x->getType()); }

// AArch64 converts vectors of 64-bit integers to f32 by way of f64, which rounds twice. Folding the
// bits that f64 would drop into its last one makes the first step exact.
Value* fit_to_double(Builder& b, ir::Type type, Value* x) {
  constexpr int64_t kDropped = 0x7ff;
  Value* sticky = b.CreateAdd(b.CreateAnd(x, kDropped), integer_like(x, kDropped));
  Value* is_small =
      b.CreateICmpULT(emit_operation(b, Op::kAbs, type, {x}), integer_like(x, int64_t{1} << 53));
  return b.CreateSelect(is_small, x, b.CreateAnd(b.CreateOr(x, sticky), ~kDropped));
}

Value* float_extreme(Builder& b, bool smaller, Value* x, Value* y) {
  if (llvm::isa<llvm::Constant>(x)) std::swap(x, y);
  Value* x_wins = smaller ? b.CreateFCmpOLT(x, y) : b.CreateFCmpOGT(x, y);
  Value* extreme = b.CreateSelect(x_wins, x, y);
  // That is one instruction, and right unless y is NaN or the two are zeros.
  const llvm::APFloat* known = nullptr;
  if (match(y, llvm::PatternMatch::m_APFloat(known)) && !known->isNaN() &&
      (!known->isZero() || known->isNegative() == smaller)) {
    return extreme;
  }
  // The other order differs only then. Merging the two settles the sign of a zero.
  Value* swapped = b.CreateSelect(smaller ? b.CreateFCmpOLT(y, x) : b.CreateFCmpOGT(y, x), y, x);
  llvm::Type* bits = like(x, b.getIntNTy(x->getType()->getScalarSizeInBits()));
  Value* first = b.CreateBitCast(b.CreateSelect(b.CreateFCmpUNO(y, y), x, extreme), bits);
  Value* second = b.CreateBitCast(b.CreateSelect(b.CreateFCmpUNO(x, x), y, swapped), bits);
  return b.CreateBitCast(smaller ? b.CreateOr(first, second) : b.CreateAnd(first, second),
                         x->getType());
}

Value* float_operation(Builder& b, Op op, llvm::ArrayRef<Value*> operands) {
  Value* x = operands.front();
  Value* y = operands.back();
  const auto call = [&](Intrinsic::ID id) {
    return b.CreateIntrinsic(id, {x->getType()}, operands);
  };

  switch (op) {
    case Op::kNeg: return b.CreateFNeg(x);
    case Op::kAbs: return call(Intrinsic::fabs);
    case Op::kAdd: return b.CreateFAdd(x, y);
    case Op::kSub: return b.CreateFSub(x, y);
    case Op::kMul: return b.CreateFMul(x, y);
    case Op::kDiv: return b.CreateFDiv(x, y);
    case Op::kMin: return float_extreme(b, true, x, y);
    case Op::kMax: return float_extreme(b, false, x, y);
    case Op::kEq: return b.CreateFCmpOEQ(x, y);
    case Op::kNe: return b.CreateFCmpUNE(x, y);
    case Op::kLt: return b.CreateFCmpOLT(opaque(b, x), y);
    case Op::kLe: return b.CreateFCmpOLE(opaque(b, x), y);
    case Op::kFma: return call(Intrinsic::fma);
    case Op::kSqrt: return call(Intrinsic::sqrt);
    case Op::kFloor: return call(Intrinsic::floor);
    case Op::kCeil: return call(Intrinsic::ceil);
    case Op::kTrunc: return call(Intrinsic::trunc);
    case Op::kRound: return call(Intrinsic::round);
    case Op::kRint: return call(Intrinsic::rint);
    case Op::kCopySign: return call(Intrinsic::copysign);
    case Op::kNot:
    case Op::kMulHigh:
    case Op::kRem:
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor:
    case Op::kShl:
    case Op::kShr:
    case Op::kPopCount:
    case Op::kLeadingZeros: break;  // The verifier allows these on integers only.
  }
  return x;
}

Value* quotient(Builder& b, ir::Type type, Value* x, Value* y) {
  const bool is_signed = type.is_signed();
  Value* by_zero = b.CreateICmpEQ(y, integer_like(y, 0));
  Value* negates = is_signed ? b.CreateICmpEQ(y, integer_like(y, -1))
                             : llvm::Constant::getNullValue(by_zero->getType());
  Value* divisor = b.CreateSelect(b.CreateOr(by_zero, negates), integer_like(y, 1), y);
  Value* result = nullptr;
  if (x->getType()->isVectorTy() && type.size() <= 4 && !llvm::isa<llvm::Constant>(divisor)) {
    // No CPU divides vectors of integers, and doubles divide 32-bit ones exactly.
    Value* exact = b.CreateFDiv(emit_conversion(b, type, ir::kF64, x),
                                emit_conversion(b, type, ir::kF64, divisor));
    result = is_signed ? b.CreateFPToSI(exact, x->getType()) : b.CreateFPToUI(exact, x->getType());
  } else {
    result = is_signed ? b.CreateSDiv(x, divisor) : b.CreateUDiv(x, divisor);
  }
  return b.CreateSelect(by_zero, integer_like(x, 0),
                        b.CreateSelect(negates, b.CreateNeg(x), result));
}

Value* high_product(Builder& b, ir::Type type, Value* x, Value* y) {
  llvm::Type* twice = like(x, b.getIntNTy(2 * type.bits()));
  Value* product = b.CreateMul(b.CreateIntCast(x, twice, type.is_signed()),
                               b.CreateIntCast(y, twice, type.is_signed()));
  return b.CreateTrunc(b.CreateLShr(product, type.bits()), x->getType());
}

Value* integer_operation(Builder& b, Op op, ir::Type type, Value* x, Value* y) {
  const bool is_signed = type.is_signed();
  const auto count = [&] { return b.CreateAnd(y, type.bits() - 1); };
  switch (op) {
    case Op::kNeg: return b.CreateNeg(x);
    case Op::kNot: return b.CreateNot(x);
    case Op::kAbs: return is_signed ? b.CreateBinaryIntrinsic(Intrinsic::abs, x, b.getFalse()) : x;
    case Op::kAdd: return b.CreateAdd(x, y);
    case Op::kSub: return b.CreateSub(x, y);
    case Op::kMul: return b.CreateMul(x, y);
    case Op::kMulHigh: return high_product(b, type, x, y);
    case Op::kDiv: return quotient(b, type, x, y);
    case Op::kRem: return b.CreateSub(x, b.CreateMul(quotient(b, type, x, y), y));
    case Op::kAnd: return b.CreateAnd(x, y);
    case Op::kOr: return b.CreateOr(x, y);
    case Op::kXor: return b.CreateXor(x, y);
    case Op::kShl: return b.CreateShl(x, count());
    case Op::kShr: return is_signed ? b.CreateAShr(x, count()) : b.CreateLShr(x, count());
    case Op::kMin:
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smin : Intrinsic::umin, x, y);
    case Op::kMax:
      return b.CreateBinaryIntrinsic(is_signed ? Intrinsic::smax : Intrinsic::umax, x, y);
    case Op::kEq: return b.CreateICmpEQ(x, y);
    case Op::kNe: return b.CreateICmpNE(x, y);
    case Op::kLt: return is_signed ? b.CreateICmpSLT(x, y) : b.CreateICmpULT(x, y);
    case Op::kLe: return is_signed ? b.CreateICmpSLE(x, y) : b.CreateICmpULE(x, y);
    case Op::kPopCount: return b.CreateUnaryIntrinsic(Intrinsic::ctpop, x);
    case Op::kLeadingZeros: return b.CreateBinaryIntrinsic(Intrinsic::ctlz, x, b.getFalse());
    case Op::kFma:
    case Op::kSqrt:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kTrunc:
    case Op::kRound:
    case Op::kRint:
    case Op::kCopySign: break;  // The verifier allows these on floats only.
  }
  return x;
}

// LLVM's own saturating conversion goes lane by lane on x86.
Value* saturate(Builder& b, ir::Type to, Value* value) {
  const auto number = [&](ir::Wide whole) {
    return llvm::ConstantFP::get(value->getType(), static_cast<double>(whole));
  };
  const auto at_least = [&](Value* x, Value* low) {
    return b.CreateSelect(b.CreateFCmpOGT(x, low), x, low);
  };
  llvm::Type* result = like(value, scalar_type(b, to));
  if (to.is_signed()) value = b.CreateSelect(b.CreateFCmpORD(value, value), value, number(0));
  value = at_least(value, number(to.min()));
  if (to.size() < 4) {
    value = b.CreateSelect(b.CreateFCmpOLT(value, number(to.max())), value, number(to.max()));
    return b.CreateTrunc(b.CreateFPToSI(value, like(value, b.getInt32Ty())), result);
  }
  // The largest value has no exact float, but the power of two above it has.
  return b.CreateSelect(
      b.CreateFCmpOLT(value, number(to.max() + 1)),
      to.is_signed() ? b.CreateFPToSI(value, result) : b.CreateFPToUI(value, result),
      llvm::ConstantInt::get(result, static_cast<uint64_t>(to.max())));
}

}  // namespace

llvm::Type* scalar_type(Builder& builder, ir::Type type) {
  if (type.is_pointer()) return builder.getPtrTy();
  if (!type.is_float()) return builder.getIntNTy(type.bits());
  if (type == ir::kF16) return builder.getHalfTy();
  return type == ir::kF32 ? builder.getFloatTy() : builder.getDoubleTy();
}

Value* emit_operation(Builder& builder, Op op, ir::Type operand_type,
                      llvm::ArrayRef<Value*> operands) {
  if (operand_type.is_float()) return float_operation(builder, op, operands);
  return integer_operation(builder, op, operand_type, operands.front(), operands.back());
}

Value* emit_conversion(Builder& builder, ir::Type from, ir::Type to, Value* value) {
  if (from.is_pointer()) return value;
  llvm::Type* result = like(value, scalar_type(builder, to));
  if (from.is_float() && to.is_float()) {
    // The negations keep this from being the very value that a comparison is given.
    const auto hide = [&](Value* x) {
      return builder.CreateFNeg(opaque(builder, builder.CreateFNeg(x)));
    };
    return to.size() > from.size() ? hide(builder.CreateFPExt(value, result))
                                   : builder.CreateFPTrunc(hide(value), result);
  }
  if (from == ir::kF16 || to == ir::kF16) {
    return emit_conversion(builder, ir::kF32, to, emit_conversion(builder, from, ir::kF32, value));
  }
  if (to.is_bool()) {
    return emit_operation(builder, Op::kNe, from,
                          {value, llvm::Constant::getNullValue(value->getType())});
  }
  if (from.is_float()) return saturate(builder, to, value);
  if (!to.is_float()) return builder.CreateIntCast(value, result, from.is_signed());
  if (from.size() == 8 && to == ir::kF32) value = fit_to_double(builder, from, value);
  return from.is_signed() ? builder.CreateSIToFP(value, result)
                          : builder.CreateUIToFP(value, result);
}

Value* emit_bitcast(Builder& builder, ir::Type to, Value* value) {
  if (to.is_pointer()) return builder.CreateIntToPtr(value, like(value, builder.getPtrTy()));
  if (value->getType()->isPtrOrPtrVectorTy()) {
    value = builder.CreatePtrToInt(value, like(value, builder.getInt64Ty()));
  }
  return builder.CreateBitCast(value, like(value, scalar_type(builder, to)));
}

// A uniform value goes through the vector function, too, so its bits cannot differ from a lane's.
// LLVM knows nothing of these functions, and so never evaluates one.
Value* emit_math(Builder& builder, VectorIsa isa, ir::Math function, ir::Type type,
                 llvm::ArrayRef<Value*> operands) {
  llvm::Type* const whole = operands[0]->getType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(whole);
  const int lanes = vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
  if (isa == VectorIsa::kAvx512 && lanes * type.size() < vector_bytes(isa)) isa = VectorIsa::kAvx2;
  const int width = vector_bytes(isa) / type.size();
  llvm::Type* native = llvm::FixedVectorType::get(whole->getScalarType(), width);
  llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      math_symbol(isa, function, type, true),
      llvm::FunctionType::get(native, llvm::SmallVector<llvm::Type*>(operands.size(), native),
                              false));
  auto* declaration = llvm::cast<llvm::Function>(callee.getCallee());
  declaration->setDoesNotAccessMemory();
  declaration->setDoesNotThrow();
  declaration->setWillReturn();

  llvm::SmallVector<Value*> pieces;
  for (int first = 0; first < lanes; first += width) {
    llvm::SmallVector<int> indices;
    for (int i = 0; i < width; ++i) indices.push_back((first + i) % lanes);
    llvm::SmallVector<Value*> arguments;
    for (Value* operand : operands) {
      arguments.push_back(vector != nullptr ? builder.CreateShuffleVector(operand, indices)
                                            : builder.CreateVectorSplat(width, operand));
    }
    pieces.push_back(builder.CreateCall(callee, arguments));
  }
  if (vector == nullptr) return builder.CreateExtractElement(pieces[0], uint64_t{0});
  if (pieces.size() > 1) return llvm::concatenateVectors(builder, pieces);
  return builder.CreateShuffleVector(pieces[0], llvm::createSequentialMask(0, lanes, 0));
}

}  // namespace sarek::backends::cpu
