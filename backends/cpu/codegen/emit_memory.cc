#include <bit>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/stencils.h"
#include "ir/fold.h"

namespace sarek::backends::cpu {
namespace {

// Views may start at any byte, and neither x86-64 nor AArch64 is slower for the weaker promise.
constexpr llvm::Align kUnaligned;

// An output of this size has left the caches before anything reads it.
constexpr uint64_t kStreamingBytes = 32 << 20;

// In elements, if the lanes are few of them apart, as in an array of small structs. Otherwise 0.
int short_stride(const Lanes& address, ir::Type type) {
  constexpr int64_t kLongest = 8;
  const int64_t elements = address.shape.is_varying() ? 0 : address.shape.stride / type.size();
  return elements > 0 && elements <= kLongest && address.shape.stride % type.size() == 0 ? elements
                                                                                         : 0;
}

bool is_one_run(uint32_t lanes) {
  const uint32_t run = lanes >> std::countr_zero(lanes);
  return (run & (run + 1)) == 0;
}

bool is_contiguous(const Lanes& address, ir::Type type) {
  return address.shape.steps_by(type.size());
}

}  // namespace

bool Emitter::has_masked_access(ir::Type type) const {
  return isa_ == VectorIsa::kAvx512 || (isa_ == VectorIsa::kAvx2 && type.size() >= 4);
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
             },
             std::popcount(known_lanes(mask).value_or(0)) <= 2);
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

// An idle lane gets the value of one that runs.
llvm::Value* Emitter::from_running_lanes(Value* vector, Mask mask) {
  if (mask == nullptr) return vector;
  Value* const lane = b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits_of(mask), b_.getTrue());
  return b_.CreateSelect(mask, vector,
                         b_.CreateVectorSplat(lanes_, b_.CreateExtractElement(vector, lane)));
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
  if (value.vector == nullptr && value.shape.pattern.empty() &&
      value.first->getType()->isPointerTy()) {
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
  if (mask == nullptr) prefetch(load.address, address);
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
  if (mask == nullptr) return store_whole(store, address, vector_of(value));
  const auto whole = [&] {
    b_.CreateAlignedStore(vector_of(value), address.first, kUnaligned,
                          store.attributes.is_volatile);
  };
  const auto part = [&] {
    if (!has_masked_access(type) || store.attributes.is_volatile) {
      return store_by_lane(store, {Shape::linear(store.address->type, type.size()), address.first},
                           value, mask);
    }
    b_.CreateMaskedStore(vector_of(value), address.first, kUnaligned, mask);
  };
  if_else(all_lanes(mask), whole, part, true);
}

// A large output that is only written goes past the caches, which spares reading it first.
void Emitter::store_whole(const ir::Store& store, const Lanes& place, Value* vector) {
  Value* const address = place.first;
  const auto plain = [&] {
    prefetch(store.address, place, true);
    b_.CreateAlignedStore(vector, address, kUnaligned, store.attributes.is_volatile);
  };
  const uint64_t size = store.value->type.size();
  const ir::ExprNode& root = *ir::root_of(store.address);
  const ir::Kernel& kernel = program_->kernel;
  const auto is_use = [&](const ir::Stmt& stmt) {
    const ir::Expr* other = ir::parts_of(stmt).address;
    return other != nullptr && stmt.as<ir::Store>() != &store &&
           ir::root_of(*other)->kind == root.kind &&
           ir::root_of(*other)->variable() == root.variable();
  };
  if (!program_->is_hot || store.attributes.is_volatile || isa_ == VectorIsa::kNeon ||
      size * lanes_ % kCacheLine != 0 || root.kind != ir::ExprKind::kVariable ||
      !kernel.is_parameter(root.variable()) || ir::any_of<ir::Stmt>(kernel.body, is_use))
    return plain();
  Value* is_large =
      b_.CreateAnd(b_.CreateICmpUGE(thread_count_, b_.getInt64(kStreamingBytes / size)),
                   b_.CreateIsNull(function_->getArg(5)));
  // Fusion may read it through another parameter, and then it is in the cache already.
  for (ir::VarId id = 0; id < kernel.parameters.size(); ++id) {
    if (id != root.variable() && kernel.variables[id].type.is_pointer())
      is_large =
          b_.CreateAnd(is_large, b_.CreateICmpNE(parameters_[id], parameters_[root.variable()]));
  }
  Value* is_aligned =
      b_.CreateIsNull(b_.CreateAnd(b_.CreatePtrToInt(address, b_.getInt64Ty()), kCacheLine - 1));
  has_streamed_ = true;
  const auto streaming = [&] {
    llvm::LLVMContext& context = b_.getContext();
    b_.CreateAlignedStore(vector, address, llvm::Align(kCacheLine))
        ->setMetadata(llvm::LLVMContext::MD_nontemporal,
                      llvm::MDNode::get(context, llvm::ConstantAsMetadata::get(b_.getInt32(1))));
    // Or LLVM would merge the two stores into a plain one.
    b_.CreateIntrinsic(llvm::Intrinsic::sideeffect, {}, {});
  };
  if_else(b_.CreateAnd(is_large, is_aligned), streaming, plain);
}

// Moves all from the first of `lanes` to the last as one vector.
void Emitter::store_strided(const ir::Store& store, const Lanes& address, const Lanes& value,
                            uint32_t lanes) {
  const int stride = short_stride(address, store.value->type);
  const int first = std::countr_zero(lanes);
  llvm::SmallVector<int, 32> picks;
  llvm::SmallVector<llvm::Constant*, 32> kept;
  for (int at = first * stride; at < static_cast<int>(std::bit_width(lanes)) * stride; ++at) {
    picks.push_back(at / stride);
    kept.push_back(b_.getInt1(at % stride == 0));
  }
  Value* spread = b_.CreateShuffleVector(vector_of(value), picks);
  Value* start =
      b_.CreateConstGEP1_32(scalar_type(b_, store.value->type), address.first, first * stride);
  if (stride == 1) {
    b_.CreateAlignedStore(spread, start, kUnaligned);
  } else {
    b_.CreateMaskedStore(spread, start, kUnaligned, llvm::ConstantVector::get(kept));
  }
}

// A rising signed index that wrapped would lie before its buffer, so no lane that runs has one.
Lanes Emitter::evaluate_address(const ir::Expr& address, Mask mask) {
  Lanes result = evaluate(address);
  if (address->kind != ir::ExprKind::kOffset || address->scale() <= 0) return result;
  const ir::ExprNode& base = *address->operands[0];
  const bool is_start =
      base.kind == ir::ExprKind::kVariable
          ? program_->kernel.is_parameter(base.variable())
          : base.kind == ir::ExprKind::kArray && base.type.space == ir::AddressSpace::kShared;
  if (!is_start || address->operands[1]->type != ir::kI32) return result;
  if (result.holds != nullptr && result.shape.stride > 0)
    result.holds = evaluate(address->operands[1]).holds;
  if (auto* first = llvm::dyn_cast_or_null<llvm::GetElementPtrInst>(result.first);
      first != nullptr && mask == nullptr)
    first->setMetadata(kIndexFromStart, llvm::MDNode::get(b_.getContext(), {}));
  return result;
}

bool Emitter::has_shaped_choices(const ir::Expr& address, int depth) const {
  constexpr int kDeepest = 2;
  if (!shapes_->of(address).is_varying()) return true;
  const std::optional<Choice> choice = depth < kDeepest ? split_choice(address) : std::nullopt;
  return choice && has_shaped_choices(choice->if_true, depth + 1) &&
         has_shaped_choices(choice->if_false, depth + 1);
}

llvm::Value* Emitter::load_either(const ir::Stmt& stmt, const ir::Expr& address, Mask mask) {
  const std::optional<Choice> choice =
      shapes_->of(address).is_varying() ? split_choice(address) : std::nullopt;
  if (!choice) return vector_of(load_from(stmt, address, mask));
  Value* const holds = vector_of(evaluate(choice->condition));
  const auto load_where = [&](Value* lanes, const ir::Expr& place) {
    Value* const none = llvm::Constant::getNullValue(vector_type(stmt.as<ir::Load>()->type));
    const Mask running = b_.CreateAnd(lanes, explicit_mask(mask));
    return choose(
        b_.CreateIsNotNull(bits_of(running)), [&] { return load_either(stmt, place, running); },
        [&] { return none; });
  };
  Value* const if_true = load_where(holds, choice->if_true);
  return b_.CreateSelect(holds, if_true, load_where(b_.CreateNot(holds), choice->if_false));
}

Lanes Emitter::take_loaded(const ir::Stmt& stmt) {
  return {Shape::varying(stmt.as<ir::Load>()->type), nullptr,
          loaded_ahead_.extract({&stmt, copy_}).mapped()};
}

Lanes Emitter::emit_load(const ir::Stmt& stmt, Mask mask) {
  const ir::Load& load = *stmt.as<ir::Load>();
  if (const auto ready = transposed_.find(&stmt); ready != transposed_.end()) {
    loaded_ahead_.erase({&stmt, copy_});
    return {Shape::varying(load.type), nullptr,
            b_.CreateAlignedLoad(vector_type(load.type), ready->second, kUnaligned)};
  }
  if (loaded_ahead_.contains({&stmt, copy_})) return take_loaded(stmt);
  if (const auto choice = choices_.find(&load);
      choice != choices_.end() && has_masked_access(load.type) && !load.type.is_pointer() &&
      shapes_->of(load.address).is_varying() && has_shaped_choices(choice->second, 0))
    return {Shape::varying(load.type), nullptr, load_either(stmt, choice->second, mask)};
  return load_from(stmt, load.address, mask);
}

Lanes Emitter::load_from(const ir::Stmt& stmt, const ir::Expr& place, Mask mask) {
  const ir::Load& load = *stmt.as<ir::Load>();
  const Lanes address = evaluate_address(place, mask);
  const auto one = [&] {
    return b_.CreateAlignedLoad(scalar_type(b_, load.type), address.first, kUnaligned,
                                load.attributes.is_volatile);
  };
  if (address.shape.is_uniform()) return {Shape::uniform(load.type), one()};

  // Anew, so that the usual path need not compute a vector of addresses.
  const auto each = [&] { return load_by_lane(load, evaluate(place), mask); };
  Value* result = nullptr;
  const auto group = groups_.find(&stmt);
  const bool leads =
      group != groups_.end() && group->second->front().stmt == &stmt && place == load.address;
  if (leads && address.shape.is_varying()) {
    load_records(*group->second, address, mask);
    return take_loaded(stmt);
  }
  const bool is_plain = address.shape.steps_by(0) || (is_contiguous(address, load.type) &&
                                                      (mask == nullptr || !known_lanes(mask)));
  if (!is_plain && !load.attributes.is_volatile && !load.type.is_pointer() &&
      emit_by_windows(leads ? *group->second : AccessGroup{{&stmt, place, 0}}, address, mask))
    return take_loaded(stmt);
  if (is_contiguous(address, load.type)) {
    const auto contiguous = [&] { return load_contiguous(load, address, mask); };
    result = address.holds != nullptr ? choose(address.holds, contiguous, each) : contiguous();
  } else if (address.shape.steps_by(0)) {
    result = choose(address.holds, [&] { return b_.CreateVectorSplat(lanes_, one()); }, each);
  } else if (load.attributes.is_volatile) {
    result = each();
  } else {
    result = emit_gather(load, place, mask);
  }
  return {Shape::varying(load.type), nullptr, result};
}

void Emitter::emit_store(const ir::Store& store, Mask mask) {
  const Lanes address = evaluate_address(store.address, mask);
  const Lanes value = evaluate(store.value);
  const auto each = [&] { store_by_lane(store, address, value, mask); };
  const std::optional<uint32_t> known =
      store.attributes.is_volatile ? std::nullopt : known_lanes(mask);
  const int stride = short_stride(address, store.value->type);
  if (known && std::has_single_bit(*known)) {
    const auto own = [&](const Lanes& all) {
      return all.shape.is_uniform()
                 ? all.first
                 : b_.CreateExtractElement(vector_of(all), std::countr_zero(*known));
    };
    b_.CreateAlignedStore(own(value), own(address), kUnaligned);
  } else if (known && is_one_run(*known) &&
             (stride == 1 ? mask != nullptr
                          : stride > 1 && stride <= 4 && isa_ == VectorIsa::kAvx512)) {
    const auto strided = [&] { store_strided(store, address, value, *known); };
    if_else(address.holds != nullptr ? address.holds : b_.getTrue(), strided, each, true);
  } else if (address.shape.is_uniform() && value.shape.is_uniform()) {
    b_.CreateAlignedStore(value.first, address.first, kUnaligned, store.attributes.is_volatile);
  } else if (is_contiguous(address, store.value->type)) {
    const auto contiguous = [&] { store_contiguous(store, address, value, mask); };
    if (address.holds == nullptr) return contiguous();
    if_else(address.holds, contiguous, each, true);
  } else if (store.attributes.is_volatile) {
    each();
  } else {
    const auto scattered = [&] {
      if (mask != nullptr) return each();
      b_.CreateMaskedScatter(vector_of(value), vector_of(address), kUnaligned);
    };
    const Lanes guess = guess_contiguous(store.address, store.value->type.size(), mask);
    if_else(
        guess.holds != nullptr ? guess.holds : b_.getFalse(),
        [&] { store_contiguous(store, guess, value, mask); }, scattered, true);
  }
}

}  // namespace sarek::backends::cpu
