#pragma once

#include "ir/affine/slice_runner.h"

namespace sarek::ir::affine {

// Answers by running the slice for every thread, within the limits in slice_runner.h.
class Enumerator final : public Method {
 public:
  Answer<Threads> threads(const Slice& access, const Launch& launch) override;
  Answer<Reach> reach(const Slice& access, const Launch& launch) override;
  Answer<Number> origin(const Slice& access, const Launch& launch) override;
  Answer<Runs> coverage(const Slice& stores, const Launch& launch) override;
  Answer<Precedence> precedence(const Slice& accesses, size_t anchors,
                                const Launch& launch) override;

 private:
  // For all of its answers together, so that a kernel with many accesses cannot multiply the
  // limits.
  int64_t budget_ = 8 * kMaxEnumeratedThreads;
};

}  // namespace sarek::ir::affine
