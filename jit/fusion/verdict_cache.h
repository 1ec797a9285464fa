// Remembers whether a launch may join a chain. A verdict is kept under the chain's own verdict and
// the launch's shape: its kernel, its group size, along which axes it has several groups, and which
// views share an allocation or overlap. It carries the guard under which its proof holds.
//
// The disk cache has verdicts too, without their clusters. One from there counts as a proof in all
// but its cost, so launch counts do not depend on what the disk holds.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/support/bounded_cache.h"
#include "jit/fusion/rule_selection.h"

namespace sarek::jit {

CacheKey kernel_ids(Members members);
// The shapes of all of them.
CacheKey shape_of(Members members);

struct Verdict : Finding {
  bool joins = false;  // Even so, one from the disk has no clusters.
  uint64_t id = 0;     // Stands for the whole chain in the next member's key.
  std::string digest;  // The same on disk. Empty if it is not kept there.
  CacheKey shape;
  ir::affine::Guard guard;      // Beyond those of the earlier members.
  size_t bounds_on_values = 0;  // These come first. The rest speak only of views.

  bool lacks_clusters() const { return joins && clusters.empty(); }
  bool may_share() const { return (shape.front() & 1) != 0; }

  // Whether it is still true of `members`, given that the earlier members' verdicts are. Allocates
  // nothing.
  bool check(Members members, bool have_views_changed) const;
};
using VerdictPtr = std::shared_ptr<const Verdict>;

// Thread-safe.
class VerdictCache {
 public:
  struct Question {
    std::span<const VerdictPtr> chain;  // On each member but the head and the last.
    Members members;
    bool may_share;
  };
  struct Answer {
    VerdictPtr verdict;
    bool knows_shape = false;        // There are verdicts for other values,
    bool has_only_refusals = false;  // and all are refusals.
  };

  // `settings` spells what else the rules depend on.
  VerdictCache(Engine& engine, std::string settings)
      : engine_(engine), settings_(std::move(settings)) {}

  // In memory, and on disk.
  Answer find(const Question& question);
  VerdictPtr load(const Question& question);
  VerdictPtr insert(const Question& question, Finding finding, ir::affine::Guard guard);

 private:
  using InputList = std::vector<ir::affine::Input>;

  // A value that a shape's proofs have specialised, from one to the next.
  struct Trend {
    ir::affine::Formula formula;
    ir::Wide last;
    ir::Wide step = 0;
    int repeats = 0;  // Of that step.
  };

  // A shape's entry in the disk cache.
  struct Stored {
    std::string key;
    std::vector<std::string> verdicts = {};
  };

  struct Shape {
    std::shared_ptr<const Stored> stored;  // Null until it has been read.
    VerdictPtr recent;
    // Verdicts that specialise inputs are found by those values. Which they specialise can vary.
    RecentList<InputList, 16> specialised;
    std::vector<Trend> trends;
    bool has_joined = false;
    int refusals_in_a_row = 0;
    VerdictPtr fallback;  // For values that would need a proof each time.
  };

  std::shared_ptr<const Stored> stored_for(const CacheKey& key, const Question& question);
  VerdictPtr remember(const CacheKey& key, Members members, Verdict made);
  // Returns whether it gave up.
  static bool watch_for_counters(Shape& shape, const Verdict& verdict, Members members);

  static constexpr size_t kGenerationSize = 1024;  // A verdict holds tens of KiB of IR.

  Engine& engine_;
  const std::string settings_;
  Mutex mutex_;
  BoundedCache<Shape> shapes_ ABSL_GUARDED_BY(mutex_){kGenerationSize};
  // By the members' kernels, for their other shapes: the last counter that was given up on.
  BoundedCache<VerdictPtr> counters_ ABSL_GUARDED_BY(mutex_){kGenerationSize};
  BoundedCache<RecentList<VerdictPtr, 32>> verdicts_ ABSL_GUARDED_BY(mutex_){kGenerationSize};
};

}  // namespace sarek::jit
