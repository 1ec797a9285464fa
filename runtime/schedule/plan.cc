#include "runtime/schedule/plan.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {

bool Plan::keeps_its_order() const {
  const auto has_changed = [&](const DependenceGraph::Use* use) {
    return graph.stamps(use->command).guarded > clock_;
  };
  const auto is_broken = [&](const Partitioner::Reordering& pair) {
    return (has_changed(pair.earlier) || has_changed(pair.later)) &&
           graph.conflict(*pair.earlier, *pair.later);
  };
  return clock_ != 0 && std::ranges::none_of(reorderings_, is_broken);
}

void Plan::serve_old_nodes(const Planner& planner) {
  for (size_t i = 0; i < decided_.size(); ++i) {
    PlanNode& old = *decided_[i];
    const std::shared_ptr<PlanNode>& node =
        planner.revalidate(old) ? decided_[i] : planner.unfused_form(old);
    if (nodes_[i] == node) continue;
    nodes_[i] = node;
    version_ = jit::next_id();
  }
}

void Plan::partition(Planner& planner) {
  clock_ = 0;  // In case this throws.
  partitioner_.start(graph, scope);
  decided_.clear();
  while (const std::optional<uint32_t> head = partitioner_.begin_group(graph)) {
    const auto serves = [&](const std::shared_ptr<PlanNode>& node) {
      if (node->is_stale || !planner.revalidate(*node) || !planner.is_current(*node)) return false;
      if (planner.retrace(*node)) return true;
      partitioner_.begin_group(graph);
      return false;
    };
    auto& known = known_[*head];
    std::shared_ptr<PlanNode> node;
    if (const std::shared_ptr<PlanNode>* found = known.find(serves)) {
      node = *found;
    } else {
      known.erase_if([](const std::shared_ptr<PlanNode>& old) {
        return old->is_provisional || old->is_stale;
      });
      node = known.insert(planner.decide(*head));
    }
    partitioner_.end_group(node->commands.size());
    decided_.push_back(std::move(node));
  }
  if (nodes_ != decided_ || version_ == 0) version_ = jit::next_id();
  nodes_ = decided_;
  partitioner_.find_reorderings(graph, reorderings_);
}

void Plan::forget() {
  for (auto& known : known_) known.clear();
  clock_ = 0;
}

int Plan::revalidate(bool waits) {
  const uint64_t progress = fuser_.progress();
  if (const uint64_t generation = fuser_.generation();
      std::exchange(generation_, generation) != generation)
    forget();
  if (clock_ == graph.clock() && progress_ == progress && is_current_ && !waits) return 0;
  Planner planner(
      fuser_, graph, scope, partitioner_,
      waits || !fuser_.is_in_background ? Planner::Mode::kWaits : Planner::Mode::kPosts);
  planner.recurs = !std::exchange(may_be_accidental, false) || !fuser_.is_in_background;
  const auto is_good = [&](const std::shared_ptr<PlanNode>& node) {
    return planner.revalidate(*node) && planner.is_current(*node);
  };
  const bool is_usable = keeps_its_order();
  const bool was_current = is_current_;
  is_current_ = is_usable && std::ranges::all_of(decided_, is_good);
  if (!is_current_ && (planner.is_within_budget() || !is_usable)) {
    partition(planner);
    planner.charge();
    is_current_ = true;
  } else if (!is_current_ || !was_current) {
    serve_old_nodes(planner);
  }
  clock_ = graph.clock();
  progress_ = progress;
  if (!planner.recurs) forget();
  return planner.failures;
}

}  // namespace sarek::detail
