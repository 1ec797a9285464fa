// Decides a plan's nodes, and tells whether one that was decided for other values still holds.
#pragma once

#include <memory>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "runtime/schedule/partitioner.h"
#include "runtime/schedule/plan_node.h"

namespace sarek::detail {

// For one pass over a graph. It refers to all that it is given. Not thread-safe.
class Planner {
 public:
  enum class Mode : uint8_t {
    kWaits,   // It proves and compiles on this thread.
    kPosts,   // It leaves that to the background, and makes provisional nodes meanwhile.
    kProves,  // It is the background. It proves what the budget allows, and posts the builds.
    kProvesAll,
  };

  Planner(jit::Fuser& fuser, const DependenceGraph& graph, const PlanScope& scope,
          Partitioner& partitioner, Mode mode)
      : fuser_(fuser),
        graph_(graph),
        scope_(scope),
        partitioner_(partitioner),
        mode_(mode),
        progress_(fuser.progress()) {}

  // Whether the node may run, by the guards that changed values could break. If so, its fused
  // launches get those values. Allocates nothing.
  bool revalidate(PlanNode& node) const;
  // Afterwards: whether deciding it again would give the same.
  bool is_current(PlanNode& node) const;
  // Its members one by one, which may always run.
  const std::shared_ptr<PlanNode>& unfused_form(PlanNode& node) const;

  // The time from the first of these calls on counts against the budget, as far as the last.
  bool is_within_budget();
  void charge();

  // Both are for the group that the partitioner has just begun. The first says whether the node
  // had the candidates that there are now.
  bool retrace(const PlanNode& node);
  std::shared_ptr<PlanNode> decide(uint32_t head);

  bool recurs = true;  // If not, nothing is gained by work for later runs.
  int failures = 0;    // Fused kernels that have been found to fail.

 private:
  using Outcome = jit::GroupBuilder::Outcome;

  bool check_verdicts(PlanNode& node) const;
  bool check_trials(const PlanNode& node) const;
  bool check_dead_stores(const PlanNode& node) const;

  // These return false if the node must be decided again.
  bool grow(PlanNode& node, jit::GroupBuilder& builder);
  bool choose_fusion(PlanNode& node, const jit::FusionGroup& whole);
  jit::Fuser::Offer ask_for_fusion(PlanNode& node);
  Outcome find_missing_verdict(PlanNode& node, jit::GroupBuilder& builder, uint32_t candidate,
                               Outcome miss);
  void post_proofs(jit::Worker::Priority priority, const CacheKey& key);
  bool may_load(PlanNode& node);
  double total_time();
  double share_of(jit::Members members, size_t first);

  jit::Fuser& fuser_;
  const DependenceGraph& graph_;
  const PlanScope& scope_;
  Partitioner& partitioner_;
  const Mode mode_;
  const uint64_t progress_;
  std::optional<jit::PlanningBudget::Clock::time_point> charged_until_;
  std::optional<jit::PlanningBudget::Clock::time_point> overdrawn_at_;
  // A group before this one is not known, so this one may never come up in a warm program.
  bool is_cold_ = false;
  bool must_stop_ = false;
  double total_time_ = 0;  // Estimated, once it is needed.
  absl::flat_hash_map<std::pair<const jit::Kernel*, uint64_t>, int>
      launch_counts_;  // By kernel and size.
};

}  // namespace sarek::detail
