#include "runtime/schedule/plan_bands.h"

#include <algorithm>

namespace sarek::detail {
namespace {

std::vector<uint32_t> commands_of(PlanBands::Nodes nodes) {
  std::vector<uint32_t> commands;
  for (const std::shared_ptr<PlanNode>& node : nodes)
    commands.insert(commands.end(), node->commands.begin(), node->commands.end());
  std::ranges::sort(commands);
  return commands;
}

}  // namespace

void PlanBands::update(jit::Fuser& fuser, const DependenceGraph& graph, const PlanScope& scope,
                       Nodes nodes, bool waits) {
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
    for (size_t i = 0; found && i < found->size(); ++i) {
      const jit::Band& band = (*found)[i];
      const Nodes own = Nodes(first, end).subspan(band.first, band.count);
      bands_.push_back({own.data(), {found, &band}, {}});
      if (!fuser.keeps_stores && !band.line_buffers.empty())
        bands_.back().temporaries = find_temporaries(graph, scope, commands_of(own));
    }
  }
}

const PlanBands::Placed* PlanBands::at(const std::shared_ptr<PlanNode>& node) const {
  const auto found = std::ranges::lower_bound(bands_, &node, {}, &Placed::first);
  return found != bands_.end() && found->first == &node ? &*found : nullptr;
}

}  // namespace sarek::detail
