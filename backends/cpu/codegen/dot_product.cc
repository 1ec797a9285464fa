#include "backends/cpu/codegen/dot_product.h"

#include <algorithm>

#include "backends/cpu/codegen/shuffles.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicsX86.h"

namespace sarek::backends::cpu {
namespace {

int words_in(llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1;
}

llvm::Value* dot_by_bytes(Builder& b, bool is_signed, llvm::Value* x, llvm::Value* y) {
  llvm::Value* sum = llvm::Constant::getNullValue(x->getType());
  for (const int shift : {24, 16, 8, 0}) {
    const auto byte = [&](llvm::Value* word) {
      llvm::Value* top = b.CreateShl(word, shift);
      return is_signed ? b.CreateAShr(top, 24) : b.CreateLShr(top, 24);
    };
    sum = b.CreateAdd(sum, b.CreateMul(byte(x), byte(y)));
  }
  return sum;
}

// The instruction takes unsigned bytes times signed ones. Flipping the top bits moves one side's
// bytes by 128 into the other range, and a second product takes that out again.
llvm::Value* dot_by_vnni(Builder& b, bool is_signed, llvm::Value* x, llvm::Value* y) {
  const auto dot = [&](llvm::Value* plain, llvm::Value* with_sign) {
    return b.CreateIntrinsic(words_in(x) == 16 ? llvm::Intrinsic::x86_avx512_vpdpbusd_512
                                               : llvm::Intrinsic::x86_avx512_vpdpbusd_256,
                             {}, {llvm::Constant::getNullValue(x->getType()), plain, with_sign});
  };
  llvm::Value* const tops = llvm::ConstantInt::get(x->getType(), 0x80808080);
  llvm::Value* const moved =
      is_signed ? dot(b.CreateXor(x, tops), y) : dot(x, b.CreateXor(y, tops));
  return b.CreateSub(moved, is_signed ? dot(tops, y) : dot(x, tops));
}

// The even bytes and then the odd ones, each widened to 16 bits in place.
llvm::Value* dot_by_pairs(Builder& b, bool is_signed, llvm::Value* x, llvm::Value* y) {
  llvm::Type* const pairs = llvm::FixedVectorType::get(b.getInt16Ty(), 2 * words_in(x));
  const auto products = [&](int shift) {
    const auto bytes = [&](llvm::Value* words) {
      llvm::Value* top = b.CreateShl(b.CreateBitCast(words, pairs), shift);
      return is_signed ? b.CreateAShr(top, 8) : b.CreateLShr(top, 8);
    };
    return b.CreateIntrinsic(words_in(x) == 16 ? llvm::Intrinsic::x86_avx512_pmaddw_d_512
                                               : llvm::Intrinsic::x86_avx2_pmadd_wd,
                             {}, {bytes(x), bytes(y)});
  };
  llvm::Value* const even = products(8);
  return b.CreateAdd(even, products(0));
}

}  // namespace

llvm::Value* emit_dot4(Builder& builder, const Machine& machine, bool is_signed, llvm::Value* x,
                       llvm::Value* y) {
  const int width = std::min(words_in(x), vector_bytes(machine.isa) / 4);
  if (width < 8) return dot_by_bytes(builder, is_signed, x, y);
  std::vector<llvm::Value*> pieces;
  for (int first = 0; first < words_in(x); first += width) {
    const llvm::SmallVector<int, 16> lanes = llvm::createSequentialMask(first, width, 0);
    llvm::Value* const left = builder.CreateShuffleVector(x, lanes);
    llvm::Value* const right = builder.CreateShuffleVector(y, lanes);
    pieces.push_back(
        (machine.has_vnni ? dot_by_vnni : dot_by_pairs)(builder, is_signed, left, right));
  }
  return concatenate(builder, pieces);
}

}  // namespace sarek::backends::cpu
