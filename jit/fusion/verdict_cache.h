// Remembers whether a launch may join a chain. A verdict is kept under the chain's own verdict and
// the launch's shape: its kernel, its group size, along which axes it has several groups, and which
// views share an allocation or overlap. It carries the guard under which its proof holds.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ir/support/bounded_cache.h"
#include "jit/fusion/rule_selection.h"

namespace sarek::jit {

CacheKey kernel_ids(Members members);

struct Verdict : Finding {
  uint64_t id;  // Stands for the whole chain in the next member's key.
  CacheKey shape;
  ir::affine::Guard guard;      // Beyond those of the earlier members.
  size_t bounds_on_values = 0;  // These come first. The rest speak only of views.

  // Whether it is still true of `members`, given that the earlier members' verdicts are. Allocates
  // nothing.
  bool holds(Members members, bool have_views_changed) const;
};

// Thread-safe.
class VerdictCache {
 public:
  // The verdicts on each member but the head and the last.
  using Chain = std::span<const std::shared_ptr<const Verdict>>;

  std::shared_ptr<const Verdict> find(Chain chain, Members members, bool may_share);
  std::shared_ptr<const Verdict> insert(Chain chain, Members members, bool may_share,
                                        Finding finding, ir::affine::Guard guard);

 private:
  using InputList = std::vector<ir::affine::Input>;

  // A value that a shape's proofs have specialised, from one to the next.
  struct Trend {
    ir::affine::Formula formula;
    ir::Wide last;
    ir::Wide step = 0;
    int repeats = 0;  // Of that step.
  };

  struct Shape {
    std::shared_ptr<const Verdict> recent;
    // Verdicts that specialise inputs are found by those values. Which they specialise can vary.
    std::vector<InputList> specialised;
    std::vector<Trend> trends;
    int refusals_in_a_row = 0;
    std::shared_ptr<const Verdict> surrender;  // For values that would need a proof each time.
  };

  // Returns whether it gave up.
  static bool watch_for_counters(Shape& shape, const Verdict& verdict, Members members);

  static constexpr size_t kGenerationSize = 1024;  // A verdict holds tens of KiB of IR.

  std::mutex mutex_;  // Guards what follows.
  BoundedCache<Shape> shapes_{kGenerationSize};
  // By the members' kernels, for their other shapes: the last counter that was given up on.
  BoundedCache<std::shared_ptr<const Verdict>> counters_{kGenerationSize};
  BoundedCache<std::vector<std::shared_ptr<const Verdict>>> verdicts_{kGenerationSize};
};

}  // namespace sarek::jit
