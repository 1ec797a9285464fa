#include "backends/cpu/codegen/shuffles.h"

#include <bit>

#include "llvm/Analysis/VectorUtils.h"

namespace sarek::backends::cpu {
namespace {

unsigned length_of(const llvm::Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

}  // namespace

std::vector<llvm::Value*> interleave(Builder& builder, std::vector<llvm::Value*> vectors) {
  const size_t count = vectors.size();
  const unsigned length = length_of(vectors.front());
  if (!std::has_single_bit(count)) {
    llvm::Value* all = concatenate(builder, vectors);
    const llvm::SmallVector<int, 16> order = llvm::createInterleaveMask(length, count);
    for (size_t i = 0; i < count; ++i)
      vectors[i] =
          builder.CreateShuffleVector(all, llvm::ArrayRef(order).slice(i * length, length));
    return vectors;
  }
  const llvm::SmallVector<int, 16> zipped = llvm::createInterleaveMask(length, 2);
  for (size_t round = 1; round < count; round *= 2) {
    std::vector<llvm::Value*> next;
    next.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      next.push_back(
          builder.CreateShuffleVector(vectors[i / 2], vectors[i / 2 + count / 2],
                                      llvm::ArrayRef(zipped).slice(i % 2 * length, length)));
    }
    vectors = std::move(next);
  }
  return vectors;
}

llvm::Value* deinterleave(Builder& builder, std::vector<llvm::Value*> vectors, int first,
                          int stride) {
  for (; stride > 1; stride /= 2, first /= 2) {
    const llvm::SmallVector<int, 16> picks =
        llvm::createStrideMask(first % 2, 2, length_of(vectors[0]));
    for (size_t i = 0; i < vectors.size() / 2; ++i)
      vectors[i] = builder.CreateShuffleVector(vectors[2 * i], vectors[2 * i + 1], picks);
    vectors.resize(vectors.size() / 2);
  }
  return concatenate(builder, vectors);
}

llvm::Value* concatenate(Builder& builder, llvm::ArrayRef<llvm::Value*> vectors) {
  return vectors.size() == 1 ? vectors.front() : llvm::concatenateVectors(builder, vectors);
}

}  // namespace sarek::backends::cpu
