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

// An allocation whose stores in a group of commands are all dead.
struct GroupTemporary {
  const jit::Storage* storage;
  bool starts_overwritten;  // The group's first use of it stores all that the group touches.
};
// `group` is sorted.
std::vector<GroupTemporary> find_temporaries(const DependenceGraph& graph, const PlanScope& scope,
                                             std::span<const uint32_t> group);

}  // namespace sarek::detail
