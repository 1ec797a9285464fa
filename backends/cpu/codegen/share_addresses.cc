// Indices may wrap, so LLVM computes and widens each from scratch. But two that are both used lie
// in [0, 2^31), and so their difference modulo 2^32 is their true one.
#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "backends/cpu/codegen/stencils.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"

namespace sarek::backends::cpu {
namespace {

// Coefficients modulo 2^32, by the sorted numbers of the factors. None is zero.
using Polynomial = std::map<std::vector<size_t>, uint32_t>;

void add_multiple(Polynomial& sum, const Polynomial& part, uint32_t times) {
  for (const auto& [factors, coefficient] : part) {
    sum[factors] += coefficient * times;
    if (sum[factors] == 0) sum.erase(factors);
  }
}

Polynomial multiply(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, times] : a) {
    for (const auto& [right, coefficient] : b) {
      std::vector<size_t> factors;
      std::ranges::merge(left, right, std::back_inserter(factors));
      add_multiple(product, {{factors, coefficient}}, times);
    }
  }
  return product;
}

class Expander {
 public:
  Polynomial expand(llvm::Value* value) {
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    std::optional<Polynomial> result = by_operands(value);
    if (!result || result->size() > kMaxTerms || std::ranges::any_of(*result, [](const auto& term) {
          return term.first.size() > kMaxDegree;
        })) {
      result = Polynomial{{{factors_.size()}, 1}};
      factors_.push_back(value);
    }
    return known_[value] = *result;
  }

  Polynomial changing_part(Polynomial whole, const llvm::Loop& loop) const {
    std::erase_if(whole, [&](const auto& term) {
      return std::ranges::all_of(term.first,
                                 [&](size_t id) { return loop.isLoopInvariant(factors_[id]); });
    });
    return whole;
  }

  llvm::Value* emit(llvm::IRBuilder<>& builder, const Polynomial& polynomial) const {
    llvm::Value* sum = builder.getInt32(0);
    for (const auto& [factors, coefficient] : polynomial) {
      llvm::Value* term = builder.getInt32(coefficient);
      for (const size_t id : factors)
        term = builder.CreateMul(builder.CreateTrunc(factors_[id], builder.getInt32Ty()), term);
      sum = builder.CreateAdd(term, sum);
    }
    return sum;
  }

 private:
  static constexpr size_t kMaxTerms = 32;
  static constexpr size_t kMaxDegree = 4;

  std::optional<Polynomial> by_operands(llvm::Value* value) {
    using llvm::Instruction;
    if (const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value)) {
      Polynomial constant;
      add_multiple(constant, {{{}, 1}}, static_cast<uint32_t>(number->getZExtValue()));
      return constant;
    }
    // Thread ids are 64 bits wide until the kernel narrows them.
    if (llvm::isa<llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(value)) {
      llvm::Value* inner = llvm::cast<Instruction>(value)->getOperand(0);
      if (inner->getType()->getIntegerBitWidth() >= 32) return expand(inner);
    }
    const auto* operation = llvm::dyn_cast<llvm::BinaryOperator>(value);
    if (operation == nullptr) return std::nullopt;
    const Instruction::BinaryOps op = operation->getOpcode();
    if (op != Instruction::Add && op != Instruction::Sub && op != Instruction::Mul)
      return std::nullopt;
    Polynomial left = expand(operation->getOperand(0));
    const Polynomial right = expand(operation->getOperand(1));
    if (op == Instruction::Mul) return multiply(left, right);
    add_multiple(left, right, op == Instruction::Add ? 1 : -1U);
    return left;
  }

  std::vector<llvm::Value*> factors_;
  llvm::DenseMap<llvm::Value*, Polynomial> known_;
};

// Null unless the address is marked, and is used whenever its block runs.
llvm::Value* used_index(const llvm::GetElementPtrInst& address) {
  const auto is_access = [&](const llvm::User* user) {
    return llvm::getLoadStorePointerOperand(user) == &address &&
           llvm::cast<llvm::Instruction>(user)->getParent() == address.getParent();
  };
  if (!address.hasMetadata(kIndexFromStart) || llvm::none_of(address.users(), is_access))
    return nullptr;
  return llvm::isa<llvm::SExtInst>(address.getOperand(1)) ? address.getOperand(1) : nullptr;
}

void share_in_block(llvm::BasicBlock& block, const llvm::Loop& loop, Expander& expander) {
  struct Anchor {
    llvm::Value* address;
    Polynomial index;
  };
  // By the start, the element, and a part of the index.
  using Anchors = std::map<std::tuple<llvm::Value*, llvm::Type*, Polynomial>, Anchor>;
  Anchors of_rows;
  Anchors of_planes;
  for (llvm::Instruction& instruction : block) {
    auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
    llvm::Value* index = address != nullptr ? used_index(*address) : nullptr;
    if (index == nullptr) continue;
    llvm::Type* element = address->getSourceElementType();
    const Anchor own{address, expander.expand(index)};
    const auto find = [&](Anchors& anchors, Polynomial part) -> Anchor& {
      return anchors.try_emplace({address->getPointerOperand(), element, std::move(part)}, own)
          .first->second;
    };
    Polynomial without_constant = own.index;
    without_constant.erase(std::vector<size_t>());
    Anchor& row = find(of_rows, std::move(without_constant));
    const Anchor& anchor =
        row.address != address ? row : find(of_planes, expander.changing_part(own.index, loop));
    if (anchor.address == address) continue;
    Polynomial distance = own.index;
    add_multiple(distance, anchor.index, -1U);
    llvm::IRBuilder<> builder(address);
    llvm::Value* shared = builder.CreateGEP(
        element, anchor.address,
        builder.CreateSExt(expander.emit(builder, distance), builder.getInt64Ty()));
    address->replaceAllUsesWith(shared);
    if (row.address == address) row.address = shared;
  }
}

}  // namespace

void share_addresses(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  Expander expander;
  for (llvm::BasicBlock& block : function) {
    if (const llvm::Loop* loop = loops.getLoopFor(&block)) share_in_block(block, *loop, expander);
  }
}

}  // namespace sarek::backends::cpu
