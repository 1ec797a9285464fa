// The executor's part for nodes that run tile by tile. Whatever is amiss, they run one by one.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"
#include "runtime/execute/executor.h"

namespace sarek::detail {
namespace {

// A band needs all its temporaries at once, where launches could pass on the memory of a few.
constexpr size_t kFewFreshBuffers = 4;
constexpr uint64_t kMaxFreshBytes = 64 << 20;

bool needs_much_fresh_memory(Executor::Nodes nodes) {
  absl::InlinedVector<const Allocation*, 32> fresh;
  uint64_t bytes = 0;
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const PlanNode::Step& step : node->steps) {
      const jit::Launch& launch = node->launch_of(step);
      for (size_t id = 0; id < launch.views.size(); ++id) {
        if (!launch.views[id].storage || !launch.kernel->uses[id].mentioned) continue;
        const Allocation& allocation = Allocation::of(launch.views[id]);
        if (allocation.has_storage() || std::ranges::count(fresh, &allocation) > 0) continue;
        fresh.push_back(&allocation);
        bytes += allocation.bytes();
      }
    }
  }
  return fresh.size() > kFewFreshBuffers && bytes > kMaxFreshBytes;
}

policy::Decision explain_band(const jit::Band& band, Executor::Nodes nodes, bool is_tiled) {
  policy::Decision decision{{},
                            is_tiled,
                            "tiling",
                            is_tiled ? absl::StrCat("they run tile by tile, and find up to ",
                                                    band.saved_bytes, " bytes in the cache")
                                     : "they were timed tile by tile, and are faster one by one"};
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const jit::Launch* member : node->group.members)
      decision.kernels.push_back(member->kernel->ir.name);
  }
  return decision;
}

}  // namespace

bool Executor::prepare_band(Nodes nodes) {
  const auto is_settled = [&](const std::shared_ptr<PlanNode>& node) {
    return !node->fusion || (!node->is_on_trial() && !node->unfused &&
                             (!device_.verify || node->fusion->is_verified));
  };
  if (!std::ranges::all_of(nodes, is_settled) || needs_much_fresh_memory(nodes)) return false;
  band_.clear();
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    if (size_t failed = 0; !compile(*node, failed).ok() || !pack(*node, false).ok()) return false;
    band_.insert(band_.end(), node->dispatches.begin(), node->dispatches.end());
  }
  return true;
}

size_t Executor::run_band(const Plan& plan, Nodes rest) {
  const PlanBands::Placed* placed = plan.bands().at(rest.front());
  if (placed == nullptr || placed->band->count > rest.size()) return 0;
  const jit::Band& band = *placed->band;
  const Nodes nodes = rest.first(band.count);
  const jit::Trial::State state = band.trial ? band.trial->state() : jit::Trial::State::kWon;
  const bool has_lost = state == jit::Trial::State::kLost;
  if (!has_lost && !prepare_band(nodes)) return 0;
  const uint64_t audience = device_.explainer.generation() + 1;
  if (device_.explainer.has_audience() && std::exchange(placed->explained_to, audience) != audience)
    report.decisions.push_back(explain_band(band, nodes, !has_lost));
  if (has_lost) return 0;

  ir::Wide threads = 0;
  for (const backends::Dispatch& dispatch : band_) threads += dispatch.geometry.thread_count();
  const jit::Trial::Round round =
      band.trial ? band.trial->next(threads) : jit::Trial::Round{true, false};
  const auto run_all = [&] {
    if (const policy::Span span("launch", "tiles");
        round.is_fused && stream.raw().submit_tiles(band_, band.schedule)) {
      ++report.counts.issued;
      ++report.counts.fused;
      return;
    }
    for (const std::shared_ptr<PlanNode>& node : nodes) run_steps(node);
  };
  round.is_timed ? stopwatch_.time(band.trial, round.is_fused, run_all) : run_all();
  return band.count;
}

}  // namespace sarek::detail
