// Loads whose lanes lie at known distances, alone and in groups.
#include <algorithm>
#include <bit>
#include <utility>

#include "backends/cpu/codegen/emitter.h"
#include "backends/cpu/codegen/shuffles.h"
#include "llvm/Analysis/VectorUtils.h"

namespace sarek::backends::cpu {
namespace {

// Smaller groups take as long to look up as to shuffle.
constexpr size_t kLoadsWorthKeeping = 4;
constexpr uint64_t kKeptBytes = 32 << 10;  // For one group.
constexpr uint64_t kKeptInAll = 256 << 10;
constexpr uint64_t kKeptTails = 4;

bool rises(const Shape& shape) {
  return shape.pattern.empty() ? shape.stride >= 0 : std::ranges::is_sorted(shape.pattern);
}

llvm::Value* pick(Builder& builder, const Windows::Slice& slice,
                  absl::FunctionRef<llvm::Value*(int64_t, int)> load) {
  const int width = static_cast<int>(slice.places.size());
  // The picks from a window and the next, which lie side by side. The rest are poison.
  const auto from_pair = [&](size_t first) {
    llvm::SmallVector<int, 16> picks(width, llvm::PoisonMaskElem);
    const size_t second = std::min(first + 1, slice.starts.size() - 1);
    for (int lane = 0; lane < width; ++lane) {
      for (const size_t window : {second, first}) {
        const int64_t at = slice.places[lane] - slice.starts[window];
        if (at >= 0 && at < slice.length)
          picks[lane] = static_cast<int>(at) + (window == first ? 0 : slice.length);
      }
    }
    return std::pair(builder.CreateShuffleVector(load(slice.starts[first], slice.length),
                                                 load(slice.starts[second], slice.length), picks),
                     picks);
  };
  llvm::Value* result = from_pair(0).first;
  for (size_t first = 2; first < slice.starts.size(); first += 2) {
    auto [more, picks] = from_pair(first);
    for (int lane = 0; lane < width; ++lane)
      picks[lane] = lane + (picks[lane] == llvm::PoisonMaskElem ? 0 : width);
    result = builder.CreateShuffleVector(result, more, picks);
  }
  return result;
}

}  // namespace

// Under a mask, only the words from the first lane that runs to the last are read.
std::vector<llvm::Value*> Emitter::load_windows(const Windows& windows, const Lanes& address,
                                                Mask mask) {
  llvm::Type* const word = b_.getIntNTy(8 * windows.word_size);
  llvm::Type* const counter =
      windows.word_size < 4 && windows.count < 1 << 15 ? b_.getInt16Ty() : b_.getInt32Ty();
  Value* const start = b_.CreatePtrAdd(address.first, b_.getInt64(windows.start));
  Value* low = nullptr;
  Value* count = nullptr;
  if (mask != nullptr) {
    Value* bits = b_.CreateZExt(bits_of(mask), b_.getInt32Ty());
    const auto place_of = [&](Value* lane) {
      Value* offset =
          address.shape.pattern.empty()
              ? b_.CreateMul(lane, b_.getInt32(address.shape.stride))
              : b_.CreateExtractElement(lane_offsets(b_.getInt32Ty(), address.shape), lane);
      return b_.CreateTrunc(b_.CreateExactUDiv(offset, b_.getInt32(windows.word_size)), counter);
    };
    low = place_of(b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, bits, b_.getTrue()));
    Value* high = place_of(
        b_.CreateXor(b_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, bits, b_.getTrue()), 31));
    count = b_.CreateAdd(b_.CreateSub(high, low), llvm::ConstantInt::get(counter, windows.extent));
  }
  absl::flat_hash_map<std::pair<int64_t, int>, Value*> loaded;
  const auto load = [&](int64_t first, int length) {
    Value*& window = loaded[{first, length}];
    if (window != nullptr) return window;
    llvm::Type* type = llvm::FixedVectorType::get(word, length);
    Value* at = b_.CreateConstGEP1_64(word, start, first);
    if (mask == nullptr) return window = b_.CreateAlignedLoad(type, at, llvm::Align());
    llvm::SmallVector<llvm::Constant*, 16> places;
    for (int i = 0; i < length; ++i) places.push_back(llvm::ConstantInt::get(counter, first + i));
    Value* is_wanted = b_.CreateICmpULT(
        b_.CreateSub(llvm::ConstantVector::get(places), b_.CreateVectorSplat(length, low)),
        b_.CreateVectorSplat(length, count));
    return window = b_.CreateMaskedLoad(type, at, llvm::Align(), is_wanted,
                                        llvm::Constant::getNullValue(type));
  };

  // Where the lanes tile the span, the loads share the first steps of their shuffles.
  // A word may be wider than that stride allows, if only some lanes run.
  const int64_t stride =
      address.shape.stride % windows.word_size == 0 ? address.shape.stride / windows.word_size : 0;
  const int length = std::min(lanes_, vector_bytes(isa_) / windows.word_size);
  std::vector<Value*> pieces;
  int64_t apart = stride;  // The lanes, in the pieces.
  if (stride >= length && mask == nullptr && windows.extent > 1 && windows.extent <= length &&
      std::has_single_bit<uint64_t>(windows.extent) &&
      windows.count == stride * (lanes_ - 1) + windows.extent) {
    // Far apart, each lane's vector is loaded alone, and they are put side by side.
    apart = windows.extent;
    std::vector<Value*> own;
    for (int lane = 0; lane < lanes_; ++lane) {
      own.push_back(load(lane * stride, static_cast<int>(apart)));
      if (std::ssize(own) * apart == length)
        pieces.push_back(concatenate(b_, std::exchange(own, {})));
    }
  } else if (stride > 1 && std::has_single_bit<uint64_t>(stride) &&
             stride * lanes_ == windows.count) {
    for (int64_t first = 0; first < windows.count; first += length)
      pieces.push_back(load(first, length));
  }
  std::vector<Value*> results;
  for (const Windows::Member& member : windows.members) {
    Value* words = nullptr;
    if (pieces.empty()) {
      std::vector<Value*> slices;
      slices.reserve(member.slices.size());
      for (const Windows::Slice& slice : member.slices) slices.push_back(pick(b_, slice, load));
      words = concatenate(b_, slices);
    } else {
      words = deinterleave(b_, pieces, static_cast<int>(member.slices[0].places[0]),
                           static_cast<int>(apart));
    }
    results.push_back(b_.CreateLShr(words, member.shift));
  }
  return results;
}

// All rows of a matrix meet one vector, so that need be shuffled only once. A direct-mapped table
// keeps the results for as long as the kernel's function runs.
void Emitter::keep_shuffled(const Lanes& address, Mask mask, std::span<Value* const> results,
                            Action load) {
  llvm::Type* const type = llvm::cast<llvm::AllocaInst>(results[0])->getAllocatedType();
  const uint64_t each = type->getPrimitiveSizeInBits() / 8;
  const uint64_t entry_bytes = each * results.size();
  const uint64_t entries = mask != nullptr ? kKeptTails : std::bit_floor(kKeptBytes / entry_bytes);
  if (kept_bytes_ + entries * entry_bytes > kKeptInAll) return load();
  kept_bytes_ += entries * entry_bytes;

  llvm::Type* const wide = b_.getInt64Ty();
  Value* const place = b_.CreatePtrToInt(address.first, wide);
  Value* const index = b_.CreateAnd(
      b_.CreateLShr(place, std::bit_width<uint64_t>(address.shape.stride * lanes_) - 1),
      entries - 1);
  Value* const entry = b_.CreatePtrAdd(reserve(entries * entry_bytes),
                                       b_.CreateMul(index, b_.getInt64(entry_bytes)));
  std::vector<std::pair<Value*, Value*>> tags;  // Where each is, and what it must be.
  for (Value* key : {place, mask != nullptr ? b_.CreateZExt(bits_of(mask), wide) : nullptr}) {
    if (key == nullptr) continue;
    Value* table = setup_.CreateAlloca(wide, b_.getInt32(entries));
    setup_.CreateMemSet(table, b_.getInt8(0), 8 * entries, llvm::Align(8));
    tags.emplace_back(b_.CreateGEP(wide, table, index), key);
  }
  Value* is_kept = b_.getTrue();
  for (const auto& [tag, key] : tags)
    is_kept = b_.CreateAnd(b_.CreateICmpEQ(b_.CreateLoad(wide, tag), key), is_kept);
  const auto copy = [&](bool saves) {
    // Or LLVM would hold all the values in registers across the branch.
    Value* const start = saves ? entry : conceal(entry);
    for (size_t i = 0; i < results.size(); ++i) {
      Value* kept = b_.CreateConstGEP1_64(b_.getInt8Ty(), start, i * each);
      b_.CreateAlignedStore(b_.CreateAlignedLoad(type, saves ? results[i] : kept, llvm::Align()),
                            saves ? kept : results[i], llvm::Align());
    }
  };
  const auto fill = [&] {
    load();
    copy(true);
    for (const auto& [tag, key] : tags) b_.CreateStore(key, tag);
  };
  if_else(is_kept, [] {}, fill, true);
  copy(false);
}

bool Emitter::emit_by_windows(const AccessGroup& group, const Lanes& address, Mask mask) {
  const ir::Load& first = *group.front().stmt->as<ir::Load>();
  const std::optional<uint32_t> known = known_lanes(mask);
  std::vector<int64_t> distances;
  for (const GroupedAccess& member : group) distances.push_back(member.distance);
  const std::optional<Windows> windows =
      find_windows({address.shape, first.type.size(), distances, lanes_,
                    known.value_or(~uint32_t{0}), vector_bytes(isa_)});
  if (!windows) return false;

  std::vector<Lanes> addresses = {address};
  Value* holds = address.holds != nullptr ? address.holds : b_.getTrue();
  for (const GroupedAccess& member : std::span(group).subspan(1)) {
    addresses.push_back(evaluate_address(member.address, mask));
    if (Value* own = addresses.back().holds;
        !member.is_certain || (own != nullptr && own != b_.getTrue()))
      holds = b_.CreateAnd(lies_at(addresses.back(), address, member.distance), holds);
  }
  llvm::Type* const bits = vector_type(ir::integer_type(first.type.size(), false));
  std::vector<Value*> results;
  results.reserve(group.size());
  for (size_t i = 0; i < group.size(); ++i) results.push_back(local(bits));
  const auto by_windows = [&](Mask running) {
    const std::vector<Value*> words = load_windows(*windows, address, running);
    for (size_t i = 0; i < group.size(); ++i)
      b_.CreateStore(b_.CreateTrunc(words[i], bits), results[i]);
  };
  const auto lane_by_lane = [&] {
    for (size_t i = 0; i < group.size(); ++i) {
      b_.CreateStore(
          b_.CreateBitCast(
              load_by_lane(*group[i].stmt->as<ir::Load>(), evaluate(group[i].address), mask), bits),
          results[i]);
    }
  };
  const auto load = [&] {
    const bool can_mask = rises(address.shape) &&
                          windows->count <= ir::kI32.max() / windows->word_size &&
                          has_masked_access(ir::integer_type(windows->word_size, false));
    if_else(
        known ? b_.getTrue() : all_lanes(mask), [&] { by_windows(nullptr); },
        [&] { can_mask ? by_windows(mask) : lane_by_lane(); }, true);
  };
  const auto load_once = [&] {
    if (group.size() >= kLoadsWorthKeeping && program_->is_hot && address.shape.stride > 0 &&
        grouper_->is_shared_and_fixed(*group.front().stmt))
      return keep_shuffled(address, mask, results, load);
    if (mask == nullptr || group.size() > 1) prefetch(first.address, address);
    load();
  };
  if_else(holds, load_once, lane_by_lane, true);
  for (size_t i = 0; i < group.size(); ++i) {
    loaded_ahead_[{group[i].stmt, copy_}] = b_.CreateBitCast(
        b_.CreateLoad(bits, results[i]), vector_type(group[i].stmt->as<ir::Load>()->type));
  }
  return true;
}

}  // namespace sarek::backends::cpu
