#include "runtime/schedule/liveness.h"

#include <algorithm>
#include <map>

namespace sarek::detail {
namespace {

using GraphUse = DependenceGraph::Use;

// Below this, looking for an overwrite costs more than the store.
constexpr int64_t kBytesWorthASearch = 1 << 20;
// So that a long sequence takes linear time.
constexpr int kMaxUsesSearched = 1024;

bool overwrites(const DependenceGraph& graph, const GraphUse& later, const GraphUse& store) {
  const Command& command = graph.command(later.command);
  if (command.kind != Command::Kind::kLaunch || !later.writes) return false;
  const jit::Launch& earlier = graph.command(store.command).launch;
  return earlier.kernel->repeats.overwrites(command.launch, earlier, store.view) ||
         graph.range_of(later).overwritten.contains(graph.range_of(store).touched);
}

bool is_dead(const DependenceGraph& graph, const PlanScope& scope, std::span<const uint32_t> group,
             const GraphUse& store) {
  const DependenceGraph::AllocationState& allocation = graph.allocation_of(store);
  const ir::affine::Interval bytes = graph.view_of(store).bytes;
  const bool is_released = allocation.is_released && scope.sees_all_uses;
  const bool seeks_overwrite =
      allocation.has_discard || bytes.end - bytes.begin >= kBytesWorthASearch;
  if (allocation.is_exported || (!is_released && !seeks_overwrite)) return false;
  // A kernel that follows pointers reads what no view of its own names.
  const uint32_t limit = allocation.has_address ? graph.next_barrier(store.command) : graph.size();
  uint32_t overwriter = DependenceGraph::kNone;  // It may yet read through another parameter.
  const GraphUse* use = graph.use(store.next);
  for (int searched = 0; use != nullptr && use->command <= overwriter; use = graph.use(use->next)) {
    if (use->command >= limit || ++searched > kMaxUsesSearched) return false;
    if (std::ranges::binary_search(group, use->command)) continue;
    if (use->reads && graph.overlap(store, *use)) return false;
    if (graph.command(use->command).kind == Command::Kind::kDiscard &&
        graph.view_of(*use).bytes.contains(bytes))
      return true;
    if (seeks_overwrite && overwrites(graph, *use, store)) overwriter = use->command;
  }
  return overwriter != DependenceGraph::kNone || (is_released && limit == graph.size());
}

}  // namespace

void find_dead_stores(const DependenceGraph& graph, const PlanScope& scope,
                      std::span<const uint32_t> group,
                      absl::FunctionRef<void(uint32_t member, ir::VarId parameter)> sink) {
  for (uint32_t member = 0; member < group.size(); ++member) {
    for (const GraphUse& use : graph.uses_of(group[member])) {
      if (use.writes && is_dead(graph, scope, group, use)) sink(member, use.view);
    }
  }
}

// The next use outside the group tells: one that only writes could have a buffer of its own.
void find_releasable_stores(const DependenceGraph& graph, std::span<const uint32_t> group,
                            absl::FunctionRef<void(uint32_t member, ir::VarId parameter)> sink) {
  for (uint32_t member = 0; member < group.size(); ++member) {
    for (const GraphUse& store : graph.uses_of(group[member])) {
      if (!store.writes || store.reads || graph.allocation_of(store).is_exported) continue;
      const GraphUse* next = graph.use(store.next);
      while (next != nullptr && std::ranges::binary_search(group, next->command))
        next = graph.use(next->next);
      if (next == nullptr || !next->reads) sink(member, store.view);
    }
  }
}

std::vector<BandTemporary> find_temporaries(const DependenceGraph& graph, const PlanScope& scope,
                                            std::span<const uint32_t> band) {
  struct BandUses {
    const GraphUse* first;
    ir::affine::Interval touched = {};
    bool starts_with_read = false;
    bool is_seen = false;
  };
  std::map<uint32_t, BandUses> allocations;
  for (const uint32_t command : band) {
    for (const GraphUse& use : graph.uses_of(command)) {
      BandUses& uses = allocations.try_emplace(use.allocation, BandUses{&use}).first->second;
      uses.starts_with_read |= use.reads && use.command == uses.first->command;
      uses.is_seen = uses.is_seen || graph.allocation_of(use).has_address ||
                     (use.writes && !is_dead(graph, scope, band, use));
    }
  }
  std::vector<BandTemporary> temporaries;
  for (auto& [allocation, uses] : allocations) {
    if (uses.is_seen || (!uses.first->writes && uses.first->next_write == DependenceGraph::kNone))
      continue;
    for (const GraphUse* use = uses.first; use != nullptr && use->command <= band.back();
         use = graph.use(use->next))
      uses.touched = uses.touched.hull(graph.range_of(*use).touched);
    temporaries.push_back(
        {graph.view_of(*uses.first).storage.get(),
         !uses.starts_with_read && graph.range_of(*uses.first).overwritten.contains(uses.touched)});
  }
  return temporaries;
}

}  // namespace sarek::detail
