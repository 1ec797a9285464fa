#include "runtime/schedule/plan.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {

bool Plan::check_guards(const Planner& planner) {
  const auto has_changed = [&](const DependenceGraph::Use* use) {
    return graph.stamps(use->command).guarded > clock_;
  };
  const auto is_broken = [&](const Partitioner::Reordering& pair) {
    return (has_changed(pair.earlier) || has_changed(pair.later)) &&
           graph.conflict(*pair.earlier, *pair.later);
  };
  return clock_ != 0 && std::ranges::none_of(reorderings_, is_broken) &&
         std::ranges::all_of(nodes_, [&](const auto& node) { return planner.revalidate(*node); });
}

void Plan::partition(Planner& planner) {
  clock_ = 0;  // In case this throws.
  partitioner_.start(graph, scope);
  size_t count = 0;
  while (const std::optional<uint32_t> head = partitioner_.begin_group(graph)) {
    const auto serves = [&](const std::shared_ptr<PlanNode>& node) {
      if (!planner.revalidate(*node)) return false;
      if (planner.retrace(*node)) return true;
      partitioner_.begin_group(graph);
      return false;
    };
    auto& known = known_[*head];
    std::shared_ptr<PlanNode> node;
    if (const std::shared_ptr<PlanNode>* found = known.find(serves)) {
      node = *found;
    } else {
      known.erase_if([](const std::shared_ptr<PlanNode>& old) { return old->is_provisional; });
      node = known.insert(planner.decide(*head));
    }
    partitioner_.end_group(node->commands.size());
    if (count == nodes_.size()) nodes_.emplace_back();
    if (std::exchange(nodes_[count++], node) != node) version_ = jit::next_id();
  }
  if (count != nodes_.size()) version_ = jit::next_id();
  nodes_.resize(count);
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
  if (clock_ == graph.clock() && progress_ == progress && !waits) return 0;
  Planner planner(
      fuser_, graph, scope, partitioner_,
      waits || !fuser_.is_in_background ? Planner::Mode::kWaits : Planner::Mode::kPosts);
  planner.recurs = !std::exchange(may_be_accidental, false) || !fuser_.is_in_background;
  if (!check_guards(planner)) partition(planner);
  clock_ = graph.clock();
  progress_ = progress;
  if (!planner.recurs) forget();
  return planner.failures;
}

}  // namespace sarek::detail
