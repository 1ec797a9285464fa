// Remembers whether a launch may join a chain: under the chain's own verdict, the launch's kernel
// and geometry, how its views overlap the others, and just the scalars that the proof read.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "jit/bounded_cache.h"
#include "jit/rules/epilogue.h"

namespace sarek::jit {

struct Verdict : EpilogueVerdict {
  uint64_t id;  // Stands for the whole chain in the next member's key.
};

// Thread-safe.
class VerdictCache {
 public:
  // `chain` is the verdict on all but the last member, or null if that is only the head.
  std::shared_ptr<const Verdict> find(const Verdict* chain, Members members);

  std::shared_ptr<const Verdict> insert(const Verdict* chain, Members members,
                                        std::span<const ir::affine::Prover> provers,
                                        EpilogueVerdict verdict);

 private:
  using ScalarList = std::vector<std::pair<size_t, ir::VarId>>;  // Members and parameters.

  static CacheKey shape_of(const Verdict* chain, Members members);
  static CacheKey with_values(CacheKey key, const ScalarList& scalars, Members members);

  static constexpr size_t kGenerationSize = 4096;

  std::mutex mutex_;  // Guards what follows.
  // Which scalars a proof reads can depend on their values, so a shape may have several lists.
  BoundedCache<std::vector<ScalarList>> scalars_{kGenerationSize};
  BoundedCache<std::shared_ptr<const Verdict>> verdicts_{kGenerationSize};
  uint64_t last_id_ = 0;
};

}  // namespace sarek::jit
