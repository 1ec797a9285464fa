// The epilogue rule. The first member, the head, keeps its threads. The others are element-wise:
// their thread i runs right after the head's store of element i, in the thread that stored it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/affine/prover.h"
#include "jit/bounded_cache.h"
#include "jit/launch.h"

namespace sarek::jit {

// Which access of which member. `access` indexes Kernel::accesses.
struct AccessRef {
  size_t member;
  size_t access;
};

struct EpiloguePlan {
  struct Access {
    // Accesses that members share lie in a stream: an array of which thread i has element i.
    std::optional<uint32_t> stream;
    bool forwarded = false;    // A load that gets the stream's last stored value.
    bool unread = false;       // A store that no member reads back from memory.
    bool overwritten = false;  // A store that a later member replaces before any reads it.
  };
  struct Member {
    std::vector<Access> accesses;
    bool needs_guard = false;  // The head also stores elements for which it has no thread.
  };
  // A store of the head that the others follow. It stores element `index - shift`.
  struct Anchor {
    size_t access;
    ir::affine::Formula shift;

    bool is_shifted() const { return shift != ir::affine::Formula{}; }
  };

  std::vector<Member> members;
  std::vector<Anchor> anchors;
  AccessRef source;  // A store whose value the last member reads.
};

struct EpilogueVerdict {
  std::optional<EpiloguePlan> plan;
  std::string reason;  // Why the last member may join, or may not.
};

// Whether the last of `members` may join the others, which are an epilogue chain already. The
// answer depends on their shape, as verdict_cache.h has it, and on what `tracker` has recorded.
EpilogueVerdict prove_epilogue(Members members, std::span<ir::affine::Prover> provers,
                               ir::affine::Tracker& tracker);

// Where a parameter of a fused kernel gets its value.
struct ParameterSource {
  enum class Kind : uint8_t { kArgument, kShift, kGroupSize, kGroupCount, kThreadCount };

  Kind kind;
  size_t member;
  size_t index;  // Of the member's parameter, or of the anchor.
};

struct FusedIr {
  ir::Kernel kernel;
  std::vector<ParameterSource> sources;
};

// By member and access: the stores to leave out.
using RemovedStores = absl::InlinedVector<absl::InlinedVector<bool, 16>, 8>;

// The result is launched with the head's geometry. It holds nothing that epilogue_key() omits.
FusedIr fuse_epilogue(Members members, const EpiloguePlan& plan, const RemovedStores& removed);
CacheKey epilogue_key(Members members, const EpiloguePlan& plan, const RemovedStores& removed);

}  // namespace sarek::jit
