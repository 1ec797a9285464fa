// The stretches of a plan's nodes that run tile by tile.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/schedule/liveness.h"
#include "runtime/schedule/plan_node.h"

namespace sarek::detail {

// Not thread-safe.
class PlanBands {
 public:
  using Nodes = std::span<const std::shared_ptr<PlanNode>>;

  struct Placed {
    const std::shared_ptr<PlanNode>* first;
    std::shared_ptr<const jit::Band> band;
    std::vector<BandTemporary> temporaries;
    mutable uint64_t explained_to = 0;
  };

  // For nodes that are fit to run, whenever they or their values have changed. They must stay where
  // they are until the next call.
  void update(jit::Fuser& fuser, const DependenceGraph& graph, const PlanScope& scope, Nodes nodes,
              bool waits);
  // Then another update may find more, even if nothing has changed.
  bool is_pending() const { return is_pending_; }

  // The one that starts with this element of the nodes, if any does.
  const Placed* at(const std::shared_ptr<PlanNode>& node) const;

 private:
  std::vector<Placed> bands_;
  bool is_pending_ = false;
};

}  // namespace sarek::detail
