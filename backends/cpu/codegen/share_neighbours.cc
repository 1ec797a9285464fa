// The prologue rule recomputes a producer at each of a stencil's loads. In a vector, most of those
// results are the same ones, a lane or two apart.
#include <algorithm>
#include <map>
#include <vector>

#include "backends/cpu/codegen/stencils.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/Local.h"

namespace sarek::backends::cpu {
namespace {

// A shuffle costs as much as one of them.
constexpr size_t kStepsWorthSharing = 2;

// Loads, by the bytes from one pointer.
using Neighbours = std::map<int64_t, llvm::Instruction*>;
// The same step of each neighbour's computation.
using Level = std::vector<llvm::Instruction*>;

bool works_lane_by_lane(const llvm::Instruction& step) {
  const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&step);
  if (call != nullptr) return llvm::isTriviallyVectorizable(call->getIntrinsicID());
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst>(step) &&
         !llvm::isa<llvm::BitCastInst>(step) && !step.isIntDivRem();
}

// Empty unless each has one user, and those do the same with values that are alike in all lanes.
Level next_level(const Level& level) {
  Level next;
  for (llvm::Instruction* value : level) {
    if (!value->hasOneUser()) return {};
    const llvm::Instruction* user = next.emplace_back(value->user_back());
    const llvm::Instruction* model = next.front();
    if (user->getParent() != value->getParent() || !works_lane_by_lane(*user) ||
        !user->isSameOperationAs(model) || !user->hasSameSubclassOptionalData(model))
      return {};
    for (unsigned i = 0; i < user->getNumOperands(); ++i) {
      const llvm::Value* operand = user->getOperand(i);
      const bool is_alike = operand == value ? model->getOperand(i) == level.front()
                                             : model->getOperand(i) == operand &&
                                                   (!operand->getType()->isVectorTy() ||
                                                    llvm::getSplatValue(operand) != nullptr);
      if (!is_alike) return {};
    }
  }
  return next;
}

llvm::Instruction* earliest(const Level& level) {
  return *std::ranges::min_element(level, &llvm::Instruction::comesBefore);
}

void share(llvm::Value* base, const Neighbours& loads,
           llvm::SmallVectorImpl<llvm::WeakTrackingVH>& replaced) {
  const auto* type = llvm::cast<llvm::FixedVectorType>(loads.begin()->second->getType());
  const int lanes = static_cast<int>(type->getNumElements());
  const int64_t size = type->getScalarSizeInBits() / 8;
  if (loads.size() < 3 || size == 0) return;
  const int64_t first = loads.begin()->first;
  const int64_t last = loads.rbegin()->first;
  std::vector<Level> levels(1);
  for (const auto& [offset, load] : loads) {
    if ((offset - first) % size != 0 || offset - first > lanes * size) return;
    levels[0].push_back(load);
  }
  for (Level next; !(next = next_level(levels.back())).empty();) levels.push_back(next);
  if (levels.size() <= kStepsWorthSharing) return;

  // The outer two are computed anew, as early as any was.
  llvm::IRBuilder<> builder(base->getContext());
  const auto recompute = [&](int64_t offset) {
    builder.SetInsertPoint(earliest(levels[0]));
    llvm::Value* value = builder.CreateAlignedLoad(
        levels[0][0]->getType(), builder.CreatePtrAdd(base, builder.getInt64(offset)),
        llvm::Align());
    for (size_t depth = 1; depth < levels.size(); ++depth) {
      llvm::Instruction* step = levels[depth][0]->clone();
      step->replaceUsesOfWith(levels[depth - 1][0], value);
      builder.SetInsertPoint(earliest(levels[depth]));
      value = builder.Insert(step);
    }
    return value;
  };
  llvm::Value* low = recompute(first);
  llvm::Value* high = recompute(last);
  auto result = levels.back().begin();
  for (const auto& [offset, load] : loads) {
    llvm::SmallVector<int, 32> picks;
    for (int lane = 0; lane < lanes; ++lane) {
      const auto at = static_cast<int>(lane + (offset - first) / size);
      picks.push_back(at < lanes ? at : at + lanes - static_cast<int>((last - first) / size));
    }
    builder.SetInsertPoint(*result);
    (*result)->replaceAllUsesWith(offset == first  ? low
                                  : offset == last ? high
                                                   : builder.CreateShuffleVector(low, high, picks));
    replaced.emplace_back(*result++);
  }
}

}  // namespace

void share_neighbours(llvm::Function& function) {
  const auto split = [&](llvm::Value* pointer) {
    llvm::APInt offset(64, 0);
    llvm::Value* base =
        pointer->stripAndAccumulateConstantOffsets(function.getDataLayout(), offset, true);
    return std::pair(base, offset.getSExtValue());
  };
  llvm::SmallVector<llvm::WeakTrackingVH> replaced;
  for (llvm::BasicBlock& block : function) {
    // By pointer, type, and the writes before them.
    llvm::MapVector<std::tuple<llvm::Value*, llvm::Type*, int>, Neighbours> families;
    llvm::DenseSet<std::pair<llvm::Value*, int64_t>> prefetched_lines;
    int writes = 0;
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::prefetch) {
        const auto [base, offset] = split(call->getArgOperand(0));
        if (prefetched_lines.insert({base, (offset + 32) / 64}).second) continue;
        replaced.emplace_back(call->getArgOperand(0));
        instruction.eraseFromParent();
        continue;
      }
      writes += instruction.mayWriteToMemory() ? 1 : 0;
      auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      if (load == nullptr || !load->isSimple() || !load->getType()->isVectorTy()) continue;
      const auto [base, offset] = split(load->getPointerOperand());
      families[{base, load->getType(), writes}].emplace(offset, load);
    }
    for (const auto& [key, loads] : families) share(std::get<0>(key), loads, replaced);
  }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

}  // namespace sarek::backends::cpu
