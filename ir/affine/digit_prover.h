#pragma once

#include "ir/affine/questions.h"

namespace sarek::ir::affine {

// Answers for affine indices and guards, in a time that does not depend on the launch's size.
class DigitProver final : public Method {
 public:
  Answer<Threads> threads(const Slice& access, const Launch& launch) override;
  Answer<Reach> reach(const Slice& access, const Launch& launch) override;
  Answer<Number> origin(const Slice& access, const Launch& launch) override;
  Answer<Runs> coverage(const Slice& stores, const Launch& launch) override;
  Answer<Precedence> precedence(const Slice& accesses, size_t anchors,
                                const Launch& launch) override;
};

}  // namespace sarek::ir::affine
