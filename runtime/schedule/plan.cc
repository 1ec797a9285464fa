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

bool Plan::keep_nodes(const Planner& planner) {
  const auto is_good = [&](const std::shared_ptr<PlanNode>& node) {
    return !node->is_stale && planner.revalidate(*node) && planner.is_current(*node);
  };
  bool are_all_good = true;
  for (size_t i = 0; i < decided_.size(); ++i) {
    std::shared_ptr<PlanNode>& node = decided_[i];
    const auto can_replace_it = [&](const std::shared_ptr<PlanNode>& other) {
      return other != node && other->groups_alike(*node) && is_good(other);
    };
    const std::shared_ptr<PlanNode>* good =
        is_good(node) ? &node : known_[node->commands.front()].find(can_replace_it);
    if (good != nullptr && good != &node) node = *good;
    are_all_good &= good != nullptr;
    const std::shared_ptr<PlanNode>& served =
        good != nullptr || planner.revalidate(*node) ? node : planner.unfused_form(*node);
    if (nodes_[i] == served) continue;
    nodes_[i] = served;
    version_ = jit::next_id();
  }
  return are_all_good;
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
      known.erase_if(
          [&](const std::shared_ptr<PlanNode>& old) { return !planner.is_current(*old); });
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
  if (clock_ == graph.clock() && progress_ == progress && is_current_ && !bands_.is_pending() &&
      !waits)
    return 0;
  waits |= !fuser_.is_in_background;
  Planner planner(fuser_, graph, scope, partitioner_,
                  waits ? Planner::Mode::kWaits : Planner::Mode::kPosts);
  planner.recurs = !std::exchange(may_be_accidental, false) || !fuser_.is_in_background;
  const bool is_usable = keeps_its_order();
  is_current_ = is_usable && keep_nodes(planner);
  if (!is_current_ && (planner.is_within_budget() || !is_usable)) {
    partition(planner);
    planner.charge();
    is_current_ = true;
  }
  if (fuser_.may_tile && scope.may_fuse) bands_.update(fuser_, graph, scope, nodes_, waits);
  clock_ = graph.clock();
  progress_ = progress;
  if (!planner.recurs) forget();
  return planner.failures;
}

}  // namespace sarek::detail
