// The epilogue rule. The first operand, the head, keeps its threads. The others are element-wise:
// their thread i runs right after the head's store of element i, in the thread that stored it.
#pragma once

#include <optional>
#include <vector>

#include "jit/fusion/stage/composition.h"

namespace sarek::jit {

struct EpiloguePlan {
  struct Access {
    // Accesses that operands share lie in a stream: an array of which thread i has element i. Each
    // field of an array of vectors is one.
    std::optional<uint32_t> stream;
    bool forwarded = false;    // A load that gets the stream's last stored value.
    bool overwritten = false;  // A store that a later operand replaces before any reads it.
  };
  struct Member {
    std::vector<Access> accesses;
    bool needs_guard = false;  // The head also stores elements for which it has no thread.
  };
  // A store of the head that the others follow. It stores element `index / width - shift`.
  struct Anchor {
    size_t access;
    ir::affine::Formula shift;
    int width;
  };

  std::vector<Member> members;
  std::vector<Anchor> anchors;
};

StagePtr write_epilogue(LazyKernels& lazy_kernels, std::vector<StagePtr> operands,
                        EpiloguePlan plan);

}  // namespace sarek::jit
