// Loads whose lanes no analysis can place. A gather is the last resort: it takes several cycles for
// each lane, and there is none for bytes and halves.
#include <algorithm>
#include <bit>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/shuffles.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace sarek::backends::cpu {
namespace {

// Of the words of two vectors in a row.
llvm::Value* permute_words(Builder& b, llvm::Value* low, llvm::Value* high, llvm::Value* picks) {
  if (llvm::cast<llvm::FixedVectorType>(picks->getType())->getNumElements() == 16)
    return b.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_d_512, {}, {low, picks, high});
  llvm::Value* const from_low =
      b.CreateIntrinsic(llvm::Intrinsic::x86_avx2_permd, {}, {low, picks});
  llvm::Value* const from_high =
      b.CreateIntrinsic(llvm::Intrinsic::x86_avx2_permd, {}, {high, picks});
  return b.CreateSelect(b.CreateIsNull(b.CreateAnd(picks, 8)), from_low, from_high);
}

}  // namespace

// An index that no analysis can follow often counts up by one all the same: its stride is an
// argument, or it is clamped, or comes from a table. The test costs little beside a gather. The
// result is varying where there is none to make.
Lanes Emitter::guess_contiguous(const ir::Expr& place, int size, Mask mask) {
  if (!program_->is_hot || place->kind != ir::ExprKind::kOffset || place->scale() <= 0 ||
      size % place->scale() != 0 || !shapes_->is_uniform(place->operands[0]) ||
      !shapes_->of(place).is_varying())
    return {};
  const ir::Type type = place->operands[1]->type;
  Value* const indices = vector_of(evaluate(place->operands[1]));
  const Lanes guess{Shape::linear(type, size / place->scale()),
                    b_.CreateFreeze(b_.CreateExtractElement(indices, uint64_t{0}))};
  Value* const differs =
      b_.CreateAnd(b_.CreateICmpNE(indices, vector_of(guess)), explicit_mask(mask));
  return {Shape::linear(place->type, size),
          apply(*place, {evaluate(place->operands[0]).first, guess.first}), nullptr,
          b_.CreateAnd(b_.CreateIsNull(bits_of(differs)), does_not_wrap(guess, type))};
}

// Lanes often lie within a few bytes all the same: in a block of packed weights, in a small table,
// or in a row that is being enlarged. Then two aligned vectors hold them all, and a permutation
// picks them. Each of the two has a byte that some lane wants, so neither can fault.
llvm::Value* Emitter::load_nearby(ir::Type type, Value* addresses, Producer otherwise) {
  const int width = piece_length();
  const int64_t bytes = int64_t{4} * width;
  Value* const numbers = b_.CreatePtrToInt(addresses, vector_type(ir::kU64));
  std::vector<Value*> starts;
  std::vector<Value*> offsets;
  Value* all = nullptr;
  for (int first = 0; first < lanes_; first += width) {
    starts.push_back(b_.CreateAnd(b_.CreateExtractElement(numbers, first), -bytes));
    offsets.push_back(
        b_.CreateSub(b_.CreateShuffleVector(numbers, llvm::createSequentialMask(first, width, 0)),
                     b_.CreateVectorSplat(width, starts.back())));
    all = all != nullptr ? b_.CreateOr(all, offsets.back()) : offsets.back();
  }
  const auto have_none = [&](Value* lanes, int64_t bits) {
    return b_.CreateIsNull(
        b_.CreateBitCast(b_.CreateIsNotNull(b_.CreateAnd(lanes, bits)), b_.getIntNTy(width)));
  };
  const auto permute = [&] {
    llvm::Type* const words = llvm::FixedVectorType::get(b_.getInt32Ty(), width);
    const auto load = [&](Value* at) {
      return b_.CreateAlignedLoad(words, b_.CreateIntToPtr(at, b_.getPtrTy()), llvm::Align(bytes));
    };
    std::vector<Value*> slices;
    for (size_t i = 0; i < starts.size(); ++i) {
      Value* const own = b_.CreateTrunc(offsets[i], words);
      Value* const low = load(starts[i]);
      Value* const high = load(b_.CreateSelect(have_none(own, bytes), starts[i],
                                               b_.CreateAdd(starts[i], b_.getInt64(bytes))));
      Value* const picked = permute_words(b_, low, high, b_.CreateLShr(own, 2));
      slices.push_back(
          type.size() == 4 ? picked : b_.CreateLShr(picked, b_.CreateShl(b_.CreateAnd(own, 3), 3)));
    }
    return b_.CreateBitCast(
        b_.CreateTrunc(concatenate(b_, slices), vector_type(ir::integer_type(type.size(), false))),
        vector_type(type));
  };
  return choose(have_none(all, ~(2 * bytes - type.size())), permute, otherwise);
}

// Each path computes the addresses for itself, or the gather could not take them as small indices.
llvm::Value* Emitter::emit_gather(const ir::Load& load, const ir::Expr& place, Mask mask) {
  const auto gather = [&] {
    return b_.CreateMaskedGather(vector_type(load.type), vector_of(evaluate(place)), llvm::Align());
  };
  const auto in_all_lanes = [&]() -> Value* {
    if (!program_->is_hot || !shapes_->of(place).is_varying() || load.type.size() > 4 ||
        load.type.is_bool() || piece_length() < 8 || nearby_budget_-- <= 0)
      return gather();
    // The test takes half as long as a gather, so after a miss it rests.
    constexpr int kRest = 31;
    Value* const rest = local(b_.getInt32Ty());
    Value* const left = b_.CreateLoad(b_.getInt32Ty(), rest);
    const auto miss = [&] {
      b_.CreateStore(b_.getInt32(kRest), rest);
      return load_by_lane(load, evaluate(place), nullptr);
    };
    const auto resting = [&] {
      b_.CreateStore(b_.CreateSub(left, b_.getInt32(1)), rest);
      return gather();
    };
    return choose(
        b_.CreateIsNull(left), [&] { return load_nearby(load.type, evaluate(place).vector, miss); },
        resting, false);
  };
  const auto scattered = [&] {
    if (mask == nullptr) return in_all_lanes();
    return choose(all_lanes(mask), in_all_lanes,
                  [&] { return load_by_lane(load, evaluate(place), mask); });
  };
  const Lanes guess = guess_contiguous(place, load.type.size(), mask);
  if (guess.holds == nullptr) return scattered();
  return choose(guess.holds, [&] { return load_contiguous(load, guess, mask); }, scattered);
}

// Each lane's words are loaded as one vector, and those are transposed. An idle lane loads the
// record of one that runs.
void Emitter::load_records(const AccessGroup& group, const Lanes& address, Mask mask) {
  std::vector<Lanes> addresses;
  Value* holds = b_.getTrue();
  for (const GroupedAccess& member : group) {
    addresses.push_back(addresses.empty() ? address : evaluate_address(member.address, mask));
    if (!member.is_certain)
      holds = b_.CreateAnd(lies_at(addresses.back(), address, member.distance), holds);
  }
  llvm::Type* const words = vector_type(ir::kU32);
  std::vector<Value*> results(group.size());
  for (Value*& result : results) result = local(words);
  const auto [first, last] = std::ranges::minmax(group, {}, &GroupedAccess::distance);
  const auto count = static_cast<unsigned>((last.distance - first.distance) / 4 + 1);
  const int stride = static_cast<int>(std::bit_ceil(count));
  const auto transpose = [&, start = first.distance] {
    // Or LLVM would extract the addresses from their vector, which takes longer than loading them.
    Value* const table = conceal(spill(from_running_lanes(address.vector, mask)));
    const int width = std::min(lanes_, std::max(stride, vector_bytes(isa_) / 4));
    std::vector<Value*> pieces;
    std::vector<Value*> records;
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* const place =
          b_.CreateLoad(b_.getPtrTy(), b_.CreateConstGEP1_32(b_.getPtrTy(), table, lane));
      Value* const record =
          b_.CreateAlignedLoad(llvm::FixedVectorType::get(b_.getInt32Ty(), count),
                               b_.CreatePtrAdd(place, b_.getInt64(start)), llvm::Align());
      records.push_back(
          b_.CreateShuffleVector(record, llvm::createSequentialMask(0, count, stride - count)));
      if (std::ssize(records) * stride == width)
        pieces.push_back(concatenate(b_, std::exchange(records, {})));
    }
    for (size_t i = 0; i < group.size(); ++i)
      b_.CreateStore(
          deinterleave(b_, pieces, static_cast<int>((group[i].distance - start) / 4), stride),
          results[i]);
  };
  const auto lane_by_lane = [&] {
    for (size_t i = 0; i < group.size(); ++i)
      b_.CreateStore(
          b_.CreateBitCast(load_by_lane(*group[i].stmt->as<ir::Load>(), addresses[i], mask), words),
          results[i]);
  };
  if_else(holds, transpose, lane_by_lane, true);
  for (size_t i = 0; i < group.size(); ++i) {
    loaded_ahead_[{group[i].stmt, copy_}] = b_.CreateBitCast(
        b_.CreateLoad(words, results[i]), vector_type(group[i].stmt->as<ir::Load>()->type));
  }
}

}  // namespace sarek::backends::cpu
