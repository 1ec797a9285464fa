#pragma once

#include "ir/affine/questions.h"

namespace sarek::ir::affine {

// Answers for affine indices and guards, in a time that does not depend on the launch's size.
class DigitProver final : public Method {
 public:
  Answer<Threads> threads(const Slice& access, const Launch& launch, VariableSet& read) override;
  Answer<Reach> reach(const Slice& access, const Launch& launch, VariableSet& read) override;
  Answer<int64_t> origin(const Slice& access, const Launch& launch, VariableSet& read) override;
  Answer<Runs> coverage(const Slice& stores, const Launch& launch, VariableSet& read) override;
  Answer<Precedence> precedence(const Slice& accesses, size_t anchors, const Launch& launch,
                                VariableSet& read) override;
};

}  // namespace sarek::ir::affine
