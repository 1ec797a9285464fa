// How to run a sequence of commands, kept from one run of it to the next.
//
// Each node has guards. When one fails, the partitioner goes over the graph again, but only the
// nodes that no longer hold are decided afresh. Their predecessors are kept for values that come
// back. While the budget allows no planning, the old nodes serve: unfused, if their guards fail.
#pragma once

#include <memory>
#include <vector>

#include "runtime/schedule/plan_bands.h"
#include "runtime/schedule/planner.h"

namespace sarek::detail {

// Not thread-safe.
class Plan {
 public:
  using Nodes = std::vector<std::shared_ptr<PlanNode>>;

  Plan(jit::Fuser& fuser, DependenceGraph::Commands commands, const PlanScope& planned)
      : graph(commands), scope(planned), fuser_(fuser), known_(commands.size()) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // Makes the nodes suit the graph as it is now. Unless it `waits`, it proves and compiles only in
  // the modes without a background. Returns how many fused kernels it has found to fail. Allocates
  // nothing for cases that it has seen.
  int revalidate(bool waits);

  // Has the next call decide every node afresh.
  void forget();

  // In the order in which they run.
  const Nodes& nodes() const { return nodes_; }
  const PlanBands& bands() const { return bands_; }
  // Changes whenever that list does. No other plan has had the same. 0 before the first list.
  uint64_t version() const { return version_; }

  DependenceGraph graph;
  const PlanScope scope;
  // Then its next run is not expected to recur, and so is not worth proofs or compilation.
  bool may_be_accidental = false;

 private:
  bool keeps_its_order() const;
  // Makes the nodes fit to run without partitioning. Returns whether they are also the best.
  bool keep_nodes(const Planner& planner);
  void partition(Planner& planner);

  jit::Fuser& fuser_;
  Partitioner partitioner_;
  Nodes decided_;
  Nodes nodes_;  // Those, or their unfused forms.
  PlanBands bands_;
  bool is_current_ = false;
  std::vector<RecentList<std::shared_ptr<PlanNode>, 6>> known_;  // By head.
  std::vector<Partitioner::Reordering> reorderings_;
  uint64_t version_ = 0;
  // When it last held. No clock is 0.
  uint64_t clock_ = 0;
  uint64_t progress_ = 0;
  uint64_t generation_ = 0;
};

}  // namespace sarek::detail
