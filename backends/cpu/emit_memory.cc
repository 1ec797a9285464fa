#include "backends/cpu/emitter.h"

namespace sarek::backends::cpu {
namespace {

// Views may start at any byte, and neither x86-64 nor AArch64 is slower for the weaker promise.
constexpr llvm::Align kUnaligned;

bool is_contiguous(const Lanes& address, ir::Type type) {
  return !address.shape.is_varying() && address.shape.stride == type.size();
}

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
    case ir::AtomicOp::kCompareExchange: break;  // An instruction of its own.
  }
  return Rmw::BAD_BINOP;
}

}  // namespace

bool Emitter::has_masked_access(ir::Type type) const {
  return isa_ == VectorIsa::kAvx2 && type.size() >= 4;
}

// A loop over the active lanes, in order. It is slow but small, so it serves the rare paths.
void Emitter::for_each_lane(Mask mask, absl::FunctionRef<void(Value*)> body) {
  llvm::Type* type = b_.getInt32Ty();
  Value* remaining = local(type);
  b_.CreateStore(b_.CreateZExt(bits_of(mask), type), remaining);
  loop_while([&] { return b_.CreateIsNotNull(b_.CreateLoad(type, remaining)); },
             [&] {
               Value* bits = b_.CreateLoad(type, remaining);
               body(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, b_.getTrue()));
               b_.CreateStore(b_.CreateAnd(bits, b_.CreateSub(bits, b_.getInt32(1))), remaining);
             });
}

llvm::Value* Emitter::collect_lanes(ir::Type type, Mask mask,
                                    absl::FunctionRef<Value*(Value*)> of_lane) {
  Value* results = spill(llvm::Constant::getNullValue(vector_type(type)));
  for_each_lane(mask, [&](Value* lane) {
    b_.CreateAlignedStore(of_lane(lane), b_.CreateGEP(scalar_type(b_, type), results, lane),
                          kUnaligned);
  });
  return b_.CreateAlignedLoad(vector_type(type), results, kUnaligned);
}

llvm::Value* Emitter::spill(Value* vector) {
  llvm::AllocaInst* memory = setup_.CreateAlloca(vector->getType());
  memory->setAlignment(llvm::Align(vector_bytes(isa_)));
  b_.CreateAlignedStore(vector, memory, kUnaligned);
  return memory;
}

// Prepares `value` for a loop over lanes, and returns what gives one lane of it.
std::function<llvm::Value*(llvm::Value*)> Emitter::by_lane(const Lanes& value) {
  if (value.shape.is_uniform()) return [first = value.first](Value* /*lane*/) { return first; };
  if (value.vector == nullptr && value.first->getType()->isPointerTy()) {
    return [this, value](Value* lane) {
      return b_.CreatePtrAdd(value.first, b_.CreateMul(b_.CreateZExt(lane, b_.getInt64Ty()),
                                                       b_.getInt64(value.shape.stride)));
    };
  }
  Value* vector = vector_of(value);
  return [this, memory = spill(vector), type = vector->getType()->getScalarType()](Value* lane) {
    return b_.CreateAlignedLoad(type, b_.CreateGEP(type, memory, lane), kUnaligned);
  };
}

llvm::Value* Emitter::load_by_lane(const ir::Load& load, const Lanes& address, Mask mask) {
  const auto address_of = by_lane(address);
  return collect_lanes(load.type, mask, [&](Value* lane) {
    return b_.CreateAlignedLoad(scalar_type(b_, load.type), address_of(lane), kUnaligned,
                                load.attributes.is_volatile);
  });
}

void Emitter::store_by_lane(const ir::Store& store, const Lanes& address, const Lanes& value,
                            Mask mask) {
  const auto address_of = by_lane(address);
  const auto value_of = by_lane(value);
  for_each_lane(mask, [&](Value* lane) {
    b_.CreateAlignedStore(value_of(lane), address_of(lane), kUnaligned,
                          store.attributes.is_volatile);
  });
}

// Masked moves are slow on many CPUs, so even under a mask a full chunk gets a plain one.
llvm::Value* Emitter::load_contiguous(const ir::Load& load, const Lanes& address, Mask mask) {
  llvm::Type* type = vector_type(load.type);
  const auto whole = [&] {
    return b_.CreateAlignedLoad(type, address.first, kUnaligned, load.attributes.is_volatile);
  };
  if (mask == nullptr) return whole();
  return choose(all_lanes(mask), whole, [&]() -> Value* {
    if (!has_masked_access(load.type) || load.attributes.is_volatile) {
      return load_by_lane(
          load, {Shape::linear(load.address->type, load.type.size()), address.first}, mask);
    }
    return b_.CreateMaskedLoad(type, address.first, kUnaligned, mask,
                               llvm::Constant::getNullValue(type));
  });
}

void Emitter::store_contiguous(const ir::Store& store, const Lanes& address, const Lanes& value,
                               Mask mask) {
  const ir::Type type = store.value->type;
  const auto whole = [&] {
    b_.CreateAlignedStore(vector_of(value), address.first, kUnaligned,
                          store.attributes.is_volatile);
  };
  if (mask == nullptr) return whole();
  const auto part = [&] {
    if (!has_masked_access(type) || store.attributes.is_volatile) {
      return store_by_lane(store, {Shape::linear(store.address->type, type.size()), address.first},
                           value, mask);
    }
    b_.CreateMaskedStore(vector_of(value), address.first, kUnaligned, mask);
  };
  if_else(all_lanes(mask), whole, part, true);
}

Lanes Emitter::emit_load(const ir::Load& load, Mask mask) {
  const Lanes address = evaluate(load.address);
  const auto one = [&] {
    return b_.CreateAlignedLoad(scalar_type(b_, load.type), address.first, kUnaligned,
                                load.attributes.is_volatile);
  };
  if (address.shape.is_uniform()) return {Shape::uniform(load.type), one()};

  const auto each = [&] { return load_by_lane(load, address, mask); };
  const auto gather = [&] {
    return b_.CreateMaskedGather(vector_type(load.type), vector_of(address), kUnaligned);
  };
  Value* result = nullptr;
  if (is_contiguous(address, load.type)) {
    const auto contiguous = [&] { return load_contiguous(load, address, mask); };
    result = address.holds != nullptr ? choose(address.holds, contiguous, each) : contiguous();
  } else if (address.holds != nullptr && address.shape.stride == 0) {
    result = choose(address.holds, [&] { return b_.CreateVectorSplat(lanes_, one()); }, each);
  } else if (load.attributes.is_volatile) {
    result = each();
  } else {
    result = mask != nullptr ? choose(all_lanes(mask), gather, each) : gather();
  }
  return {Shape::varying(load.type), nullptr, result};
}

void Emitter::emit_store(const ir::Store& store, Mask mask) {
  const Lanes address = evaluate(store.address);
  const Lanes value = evaluate(store.value);
  const auto each = [&] { store_by_lane(store, address, value, mask); };
  if (address.shape.is_uniform() && value.shape.is_uniform()) {
    b_.CreateAlignedStore(value.first, address.first, kUnaligned, store.attributes.is_volatile);
  } else if (is_contiguous(address, store.value->type)) {
    const auto contiguous = [&] { store_contiguous(store, address, value, mask); };
    if (address.holds == nullptr) return contiguous();
    if_else(address.holds, contiguous, each, true);
  } else if (mask != nullptr || store.attributes.is_volatile) {
    each();
  } else {
    b_.CreateMaskedScatter(vector_of(value), vector_of(address), kUnaligned);
  }
}

Lanes Emitter::emit_atomic(const ir::Atomic& atomic, Mask mask) {
  const ir::Type type = atomic.value->type;
  const auto address_of = by_lane(evaluate(atomic.address));
  const auto value_of = by_lane(evaluate(atomic.value));
  const auto expected_of = atomic.expected ? by_lane(evaluate(atomic.expected)) : nullptr;
  const llvm::Align alignment(type.size());
  constexpr auto kOrder = llvm::AtomicOrdering::SequentiallyConsistent;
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
