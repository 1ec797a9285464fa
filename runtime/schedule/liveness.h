// Which stores nobody can see: those whose bytes are discarded, overwritten or released before
// anything outside their fusion group reads them. It goes by the order of the program, so the
// answer holds for any order that keeps the dependences.
#pragma once

#include "runtime/schedule/dependence_graph.h"

namespace sarek::detail {

// Calls `sink` with each such member's index in `group`, and its parameter. Allocates nothing.
void find_dead_stores(const DependenceGraph& graph, const PlanScope& scope,
                      std::span<const uint32_t> group,
                      absl::FunctionRef<void(uint32_t member, ir::VarId parameter)> sink);

// The same for the stores that would be dead, were their buffer released after the group.
void find_releasable_stores(const DependenceGraph& graph, std::span<const uint32_t> group,
                            absl::FunctionRef<void(uint32_t member, ir::VarId parameter)> sink);

// An allocation whose stores in a band are all dead.
struct BandTemporary {
  const jit::Storage* storage;
  bool starts_overwritten;  // The band's first use of it stores all that the band touches.
};
// `band` has its commands, sorted.
std::vector<BandTemporary> find_temporaries(const DependenceGraph& graph, const PlanScope& scope,
                                            std::span<const uint32_t> band);

}  // namespace sarek::detail
