// All that a device knows of fusing its kernels, and the service that gets a fusion group's code
// ready: from memory, from the disk cache, or by making it, in the background if it may.
#pragma once

#include <functional>
#include <memory>

#include "jit/fusion/budget.h"
#include "jit/fusion/fusion.h"
#include "jit/fusion/fusion_group.h"
#include "jit/fusion/planning_budget.h"
#include "jit/fusion/remedies.h"
#include "jit/fusion/tiling/tiler.h"
#include "jit/fusion/trial.h"

namespace sarek::jit {

// Thread-safe. It proves and compiles under no lock.
class Fuser {
 public:
  enum class Effort : uint8_t {
    kRecall,  // Takes only what is in memory.
    kLookUp,  // Also what the disk has.
    kPost,    // Also has the background make what is missing.
    kWait,    // Makes it on this thread.
  };

  struct Offer {
    enum class Kind : uint8_t {
      kReady,
      kPending,  // Asking again may give one, after progress.
      kRefused,
      kRestart,  // The members have new verdicts, so the group must be built again.
    };

    Kind kind;
    std::shared_ptr<const Fusion> fusion = nullptr;  // With code for the members' values.
    std::string reason = {};                         // Of a refusal.
    bool has_just_failed = false;                    // Only one caller is told of each failure.
    const char* remedy = "";
  };

  Fuser(std::shared_ptr<Engine> engine, policy::Policy& policy, policy::Backend chosen,
        policy::Compilation compilation);

  policy::Permission permission(const Kernel& first, const Kernel& second) const;
  // While this stays the same, so do permissions, and no fusion has failed.
  uint64_t generation() const { return policy_.generation() + failure_count_; }
  // While this stays the same, asking again for what is pending is of no use.
  uint64_t progress() {
    return worker.progress() + trials.decided() + budget.first_sightings() + planning.instalments();
  }

  // The chain has its clusters. `rules` remembers answers from one member to the next.
  VerdictPtr prove(std::optional<RuleSelection>& rules, const VerdictCache::Question& question);
  // The same in the background, for a group whose last member has no verdict for its new values.
  void post_moving_proof(const FusionGroup& group, Worker::Priority priority);
  // Proves again those of the group's verdicts that came from the disk. Returns whether there were
  // any. The group is cut short if a member is now refused.
  bool restore_clusters(FusionGroup& group);

  // The group has two members or more. `share` is as for the Budget.
  Offer fuse(const FusionGroup& group, const DeadStores& dead, Effort effort, double share);
  // Has the background make the code, unless that is known to exist or to fail.
  void post_build(const FusionGroup& group, const DeadStores& dead, double share);
  // A fused launch could not be built, or was not accepted. Those kernels are not fused again.
  Offer record_failure(Members members, const absl::Status& cause);

  // Has `observer` called with a launch of each fused kernel that is made or loaded from now on.
  void observe(std::function<void(const Launch&)> observer);

  const policy::Backend backend;
  const bool is_in_background;  // Only then are there budgets and trials.
  const bool keeps_stores;
  const bool may_tile;

 private:
  struct Failure {
    std::string cause;
    bool is_known;  // To some caller of fuse(), or found by one.
  };

  std::optional<Offer> earlier_failure(Members members);
  std::shared_ptr<const Fusion> find(const FusionGroup& group, const DeadStores& dead,
                                     bool on_disk);
  void keep(const FusionGroup& group, const DeadStores& dead,
            const std::shared_ptr<const Fusion>& fusion);
  absl::StatusOr<std::shared_ptr<const Fusion>> build(const FusionGroup& group,
                                                      const DeadStores& dead,
                                                      std::shared_ptr<const Fusion> known);
  void build_in_background(FusionGroup group, const DeadStores& dead);

  policy::Policy& policy_;
  LazyKernels kernels_;
  std::atomic<uint64_t> failure_count_ = 0;
  Mutex mutex_;
  BoundedCache<std::shared_ptr<const Fusion>> fusions_ ABSL_GUARDED_BY(mutex_){1024};
  BoundedCache<Failure> failures_ ABSL_GUARDED_BY(mutex_){4096};
  std::function<void(const Launch&)> observer_ ABSL_GUARDED_BY(mutex_);

 public:
  VerdictCache verdicts;
  Trials trials;
  Tiler tiler;
  Remedies remedies;
  Budget budget;
  PlanningBudget planning;
  Worker worker;  // It comes last, since its jobs use all the rest.
};

}  // namespace sarek::jit
