// Finds a change to a program's launches that would let them fuse. It changes copies of the
// launches and asks the rules again, so it proposes nothing that they would refuse.
#pragma once

#include <string>

#include "jit/fusion/fusion_group.h"

namespace sarek::jit {

// Each call may take several proofs, so it is only for when somebody listens. Thread-safe.
class Remedies {
 public:
  Remedies(const Fuser& fuser, std::shared_ptr<Engine> engine,
           const policy::Environment& environment)
      : fuser_(fuser), engine_(std::move(engine)), environment_(environment) {}

  // One sentence, or nothing. `refusal` is the verdict on `next` after `members`.
  std::string find(Members members, const Launch& next, const Verdict& refusal);

  // Whether they would become one, were they in one window. For values that no earlier answer
  // covers, it says no once those kernels have had their share of proofs.
  bool would_fuse(Members launches);

 private:
  // Sizes that keep changing must not cost a search each.
  static constexpr int kSearchesPerKernels = 8;

  struct Answer {
    bool fuses = false;
    ir::affine::Guard guard = {};
  };

  bool may_search(const CacheKey& kernels);
  Answer ask_rules(Members launches) const;
  std::string search(Members members, const Launch& next, uint32_t culprit) const;

  const Fuser& fuser_;
  const std::shared_ptr<Engine> engine_;
  const policy::Environment& environment_;
  Mutex mutex_;
  BoundedCache<std::string> known_ ABSL_GUARDED_BY(mutex_){1024};
  BoundedCache<std::vector<Answer>> answers_ ABSL_GUARDED_BY(mutex_){1024};
  BoundedCache<int> searches_ ABSL_GUARDED_BY(mutex_){4096};
};

}  // namespace sarek::jit
