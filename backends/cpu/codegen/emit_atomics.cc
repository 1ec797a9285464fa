// Atomics. A locked instruction takes some twenty cycles, so the lanes avoid or share it if they
// can.
#include "backends/cpu/codegen/emitter.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

constexpr auto kOrder = llvm::AtomicOrdering::SequentiallyConsistent;

llvm::AtomicRMWInst::BinOp llvm_atomic(ir::AtomicOp op, ir::Type type) {
  using Rmw = llvm::AtomicRMWInst;
  switch (op) {
    case ir::AtomicOp::kAdd: return type.is_float() ? Rmw::FAdd : Rmw::Add;
    case ir::AtomicOp::kSub: return Rmw::Sub;
    case ir::AtomicOp::kMin: return type.is_signed() ? Rmw::Min : Rmw::UMin;
    case ir::AtomicOp::kMax: return type.is_signed() ? Rmw::Max : Rmw::UMax;
    case ir::AtomicOp::kAnd: return Rmw::And;
    case ir::AtomicOp::kOr: return Rmw::Or;
    case ir::AtomicOp::kXor: return Rmw::Xor;
    case ir::AtomicOp::kExchange: return Rmw::Xchg;
    case ir::AtomicOp::kIncrementWrap: return Rmw::UIncWrap;
    case ir::AtomicOp::kDecrementWrap: return Rmw::UDecWrap;
    case ir::AtomicOp::kAddHalves:  // These two have been expanded.
    case ir::AtomicOp::kAddBfloats:
    case ir::AtomicOp::kClock:  // These two are instructions of their own.
    case ir::AtomicOp::kCompareExchange: break;
  }
  return Rmw::BAD_BINOP;
}

std::optional<ir::Op> operation_of(ir::AtomicOp op) {
  if (op == ir::AtomicOp::kAdd) return ir::Op::kAdd;
  if (op == ir::AtomicOp::kMin) return ir::Op::kMin;
  if (op == ir::AtomicOp::kMax) return ir::Op::kMax;
  return std::nullopt;
}

}  // namespace

// One thread of the pool runs a whole group, so its shared memory needs no locked instruction. Null
// unless it adds to an array.
llvm::Value* Emitter::emit_shared_atomic(const ir::Atomic& atomic, Mask mask) {
  const ir::Type type = atomic.value->type;
  if (ir::root_of(atomic.address)->kind != ir::ExprKind::kArray || atomic.op != ir::AtomicOp::kAdd)
    return nullptr;
  const Lanes address = evaluate_address(atomic.address, mask);
  const Lanes value = evaluate(atomic.value);
  const auto add = [&](Value* old, Value* more) {
    return emit_operation(b_, ir::Op::kAdd, type, {old, more});
  };
  const auto each = [&] {
    const auto address_of = by_lane(address);
    const auto value_of = by_lane(value);
    return collect_lanes(type, mask, [&](Value* lane) {
      Value* place = address_of(lane);
      Value* old = b_.CreateAlignedLoad(scalar_type(b_, type), place, llvm::Align());
      b_.CreateAlignedStore(add(old, value_of(lane)), place, llvm::Align());
      return old;
    });
  };
  if (!address.shape.steps_by(type.size())) return each();
  const auto all = [&] {
    Value* old = load_contiguous({atomic.target, type, atomic.address, {}}, address, mask);
    store_contiguous({atomic.address, atomic.value, {}}, address,
                     {Shape::varying(type), nullptr, add(old, vector_of(value))}, mask);
    return old;
  };
  return choose(address.holds != nullptr ? address.holds : b_.getTrue(), all, each);
}

// Where all lanes have one address, they take their turns on a copy, and one exchange commits that.
// Null for other addresses, and in cold code, and unless it is a sum, a minimum or a maximum.
llvm::Value* Emitter::emit_joint_atomic(const ir::Atomic& atomic, Mask mask) {
  const std::optional<ir::Op> op = operation_of(atomic.op);
  if (!op || !program_->is_hot || !shapes_->is_uniform(atomic.address)) return nullptr;
  const ir::Type type = atomic.value->type;
  llvm::Type* const scalar = scalar_type(b_, type);
  llvm::Type* const bits = b_.getIntNTy(type.bits());
  Value* const address = evaluate(atomic.address).first;
  const auto value_of = by_lane(evaluate(atomic.value));
  Value* const current = local(scalar);
  Value* const results = local(vector_type(type));
  const auto has_failed = [&] {
    llvm::LoadInst* const seen = b_.CreateAlignedLoad(bits, address, llvm::Align(type.size()));
    seen->setAtomic(llvm::AtomicOrdering::Monotonic);
    b_.CreateStore(b_.CreateBitCast(seen, scalar), current);
    const auto take_turn = [&](Value* lane) {
      Value* const old = b_.CreateLoad(scalar, current);
      b_.CreateStore(emit_operation(b_, *op, type, {old, value_of(lane)}), current);
      return old;
    };
    b_.CreateStore(collect_lanes(type, mask, take_turn), results);
    return b_.CreateNot(b_.CreateExtractValue(
        b_.CreateAtomicCmpXchg(address, seen,
                               b_.CreateBitCast(b_.CreateLoad(scalar, current), bits),
                               llvm::Align(type.size()), kOrder, kOrder),
        1));
  };
  loop_while(has_failed, [] {}, false);
  return b_.CreateLoad(vector_type(type), results);
}

Lanes Emitter::emit_atomic(const ir::Atomic& atomic, Mask mask) {
  if (atomic.op == ir::AtomicOp::kClock) {
    Value* const now = b_.CreateIntrinsic(llvm::Intrinsic::readcyclecounter, {}, {});
    return {Shape::varying(ir::kU64), nullptr,
            collect_lanes(ir::kU64, mask, [&](Value* /*lane*/) { return now; })};
  }
  if (Value* old = emit_shared_atomic(atomic, mask))
    return {Shape::varying(atomic.value->type), nullptr, old};
  if (Value* old = emit_joint_atomic(atomic, mask))
    return {Shape::varying(atomic.value->type), nullptr, old};
  const ir::Type type = atomic.value->type;
  const auto address_of = by_lane(evaluate(atomic.address));
  const auto value_of = by_lane(evaluate(atomic.value));
  const auto expected_of = atomic.expected ? by_lane(evaluate(atomic.expected)) : nullptr;
  const llvm::Align alignment(type.size());
  Value* old = collect_lanes(type, mask, [&](Value* lane) -> Value* {
    if (!expected_of) {
      return b_.CreateAtomicRMW(llvm_atomic(atomic.op, type), address_of(lane), value_of(lane),
                                alignment, kOrder);
    }
    return b_.CreateExtractValue(b_.CreateAtomicCmpXchg(address_of(lane), expected_of(lane),
                                                        value_of(lane), alignment, kOrder, kOrder),
                                 0);
  });
  return {Shape::varying(type), nullptr, old};
}

}  // namespace sarek::backends::cpu
