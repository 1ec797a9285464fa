// The executor's part for nodes that run tile by tile. Whatever is amiss, they run one by one.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "policy/trace.h"
#include "runtime/execute/executor.h"

namespace sarek::detail {
namespace {

// A band needs all its buffers at once, where launches could pass on the memory of a few.
constexpr size_t kFewFreshBuffers = 4;
constexpr uint64_t kMaxFreshBytes = 64 << 20;

bool needs_much_fresh_memory(Executor::Nodes nodes, Executor::Storages folded) {
  absl::InlinedVector<const Allocation*, 32> fresh;
  uint64_t bytes = 0;
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const PlanNode::Step& step : node->steps) {
      const jit::Launch& launch = node->launch_of(step);
      for (size_t id = 0; id < launch.views.size(); ++id) {
        if (!launch.views[id].storage || !launch.kernel->uses[id].mentioned ||
            std::ranges::count(folded, launch.views[id].storage.get()) > 0)
          continue;
        const Allocation& allocation = Allocation::of(launch.views[id]);
        if (allocation.has_storage() || std::ranges::count(fresh, &allocation) > 0) continue;
        fresh.push_back(&allocation);
        bytes += allocation.bytes();
      }
    }
  }
  return fresh.size() > kFewFreshBuffers && bytes > kMaxFreshBytes;
}

// The temporaries that need no memory of their own in this run.
struct Folded {
  absl::InlinedVector<const jit::Storage*, 8> storages;
  absl::InlinedVector<backends::UsedLineBuffer, 8> buffers;
};

Folded find_folded(const PlanBands::Placed& placed, Executor::Nodes nodes) {
  absl::InlinedVector<const jit::Launch*, 64> launches;
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const PlanNode::Step& step : node->steps) launches.push_back(&node->launch_of(step));
  }
  Folded folded;
  for (const backends::LineBuffer& buffer : placed.band->line_buffers) {
    const backends::LineBuffer::Pointer& any = buffer.pointers.front();
    const jit::View& view = launches[any.launch]->views[any.parameter];
    const auto found =
        std::ranges::find(placed.temporaries, view.storage.get(), &BandTemporary::storage);
    // Memory without storage holds zeros. Other contents would have to be copied in.
    if (found == placed.temporaries.end() ||
        (!found->starts_overwritten && Allocation::of(view).has_storage()))
      continue;
    folded.storages.push_back(found->storage);
    folded.buffers.push_back({&buffer, !found->starts_overwritten});
  }
  return folded;
}

policy::Decision explain_band(const jit::Band& band, Executor::Nodes nodes, size_t folded,
                              bool is_tiled) {
  policy::Decision decision{{},
                            is_tiled,
                            "tiling",
                            is_tiled ? absl::StrCat("they run tile by tile, and find up to ",
                                                    band.saved_bytes, " bytes in the cache")
                                     : band.trial->describe_loss()};
  if (is_tiled && folded != 0)
    absl::StrAppend(&decision.reason, "; temporaries that keep only a few rows: ", folded);
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    for (const jit::Launch* member : node->group.members)
      decision.kernels.push_back(member->kernel->ir.name);
  }
  return decision;
}

}  // namespace

bool Executor::prepare_band(Nodes nodes, Storages folded) {
  if (!are_settled(nodes) || needs_much_fresh_memory(nodes, folded)) return false;
  band_.clear();
  for (const std::shared_ptr<PlanNode>& node : nodes) {
    if (size_t failed = 0; !compile(*node, failed).ok() || !pack(*node, false, folded).ok())
      return false;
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
  std::vector<const jit::Launch*> members;
  for (size_t i = 0; profile && i < nodes.size(); ++i)
    members.insert(members.end(), nodes[i]->group.members.begin(), nodes[i]->group.members.end());
  if (profile && !has_lost && profile->wants_apart(members)) {
    for (size_t member = 0; member < members.size(); ++member) run_alone(members, member);
    return band.count;
  }
  const Folded folded = has_lost ? Folded{} : find_folded(*placed, nodes);
  if (!has_lost && !prepare_band(nodes, folded.storages)) return 0;
  const uint64_t audience = device_.explainer.generation() + 1;
  if (device_.explainer.has_audience() && std::exchange(placed->explained_to, audience) != audience)
    report.decisions.push_back(explain_band(band, nodes, folded.buffers.size(), !has_lost));
  if (has_lost) return 0;

  ir::Wide threads = 0;
  for (const backends::Dispatch& dispatch : band_) threads += dispatch.geometry.thread_count();
  const jit::Trial::Round round =
      band.trial ? band.trial->next(threads) : jit::Trial::Round{true, false};
  const auto run_all = [&] {
    if (const policy::Span span("launch", "tiles");
        round.is_fused && profiled(members, Profile::Sample::kTogether, [&] {
          return stream.raw().submit_tiles(band_, band.schedule, folded.buffers);
        })) {
      ++report.counts.issued;
      ++report.counts.fused;
      return;
    }
    for (const std::shared_ptr<PlanNode>& node : nodes) run(node);
  };
  round.is_timed ? run_timed(band.trial, round.is_fused, run_all) : run_all();
  return band.count;
}

}  // namespace sarek::detail
