#include "runtime/schedule/plan_bands.h"

#include <algorithm>

namespace sarek::detail {

void PlanBands::update(jit::Fuser& fuser, Nodes nodes, bool waits) {
  bands_.clear();
  is_pending_ = false;
  const auto may_join = [&](const std::shared_ptr<PlanNode>& node) {
    return !node->steps.empty() &&
           std::ranges::all_of(node->steps, [&](const PlanNode::Step& step) {
             return fuser.tiler.may_join_band(node->launch_of(step));
           });
  };
  for (auto first = nodes.begin(), end = first; first != nodes.end(); first = end) {
    first = std::find_if(first, nodes.end(), may_join);
    end = std::find_if_not(first, nodes.end(), may_join);
    uint64_t written = 0;
    for (const std::shared_ptr<PlanNode>& node : Nodes(first, end)) {
      for (const PlanNode::Step& step : node->steps)
        written += jit::Tiler::estimate_written_bytes(node->launch_of(step));
    }
    if (end - first < 2 || fuser.tiler.fits_in_cache(written)) continue;
    jit::LaunchSets sets;
    bool is_allowed = true;
    for (const std::shared_ptr<PlanNode>& node : Nodes(first, end)) {
      for (const jit::Launch* member : node->group.members)
        is_allowed =
            is_allowed && fuser.permission(*member->kernel, *member->kernel).may_lie_side_by_side;
      sets.emplace_back();
      for (const PlanNode::Step& step : node->steps) sets.back().push_back(&node->launch_of(step));
    }
    if (!is_allowed) continue;
    const jit::Bands found =
        waits ? fuser.tiler.find(sets) : fuser.tiler.find_in_background(sets, fuser.worker);
    is_pending_ |= !found;
    for (size_t i = 0; found && i < found->size(); ++i)
      bands_.push_back({&first[static_cast<ptrdiff_t>((*found)[i].first)], {found, &(*found)[i]}});
  }
}

const PlanBands::Placed* PlanBands::at(const std::shared_ptr<PlanNode>& node) const {
  const auto found = std::ranges::lower_bound(bands_, &node, {}, &Placed::first);
  return found != bands_.end() && found->first == &node ? &*found : nullptr;
}

}  // namespace sarek::detail
