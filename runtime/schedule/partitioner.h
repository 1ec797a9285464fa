// Cuts a dependence graph into groups, in an order that keeps its dependences. It only offers
// candidates; its caller decides which of them join.
//
// A group starts with the oldest command that is left. The commands after it are offered in turn,
// until one is refused, or the room that is left is needed for the members' successors. From then
// on only those are offered that depend on a member and on nothing else that is left, since moving
// a launch pays only if it works on the members' data.
#pragma once

#include <optional>
#include <vector>

#include "runtime/schedule/dependence_graph.h"

namespace sarek::detail {

// Each call takes the graph that it was started with. Once it has been through that, it allocates
// nothing. Not thread-safe.
class Partitioner {
 public:
  // Two uses, by commands that have changed places. They must not come to conflict.
  struct Reordering {
    const DependenceGraph::Use* earlier;
    const DependenceGraph::Use* later;
  };

  void start(const DependenceGraph& graph, const PlanScope& scope);

  // Begins the next group, or begins it again. Gives its head.
  std::optional<uint32_t> begin_group(const DependenceGraph& graph);
  std::optional<uint32_t> next_candidate(const DependenceGraph& graph);
  void accept(uint32_t candidate) { members_.push_back(candidate); }
  void refuse();
  // Ends it with its first `count` members.
  void end_group(size_t count);

  // After the last group. It does not rely on how the groups were found.
  void find_reorderings(const DependenceGraph& graph, std::vector<Reordering>& reorderings);

 private:
  static constexpr uint32_t kReach = 256;  // From a head to its last candidate.
  static constexpr int kMaxRefusals = 5;   // For one group.
  static constexpr uint32_t kLeft = DependenceGraph::kNone;

  void mark_ancestors(const DependenceGraph& graph);
  bool is_open(const DependenceGraph& graph, uint32_t index) const;
  bool is_ready(const DependenceGraph& graph, uint32_t index) const;
  bool would_crowd_out_successors(const DependenceGraph& graph, uint32_t candidate);
  void find_successors(const DependenceGraph& graph);
  void add_successors(const DependenceGraph& graph, uint32_t member);

  PlanScope scope_ = {};
  // By command.
  std::vector<uint32_t> group_of_;  // Its number, or kLeft.
  std::vector<bool> is_wanted_;
  std::vector<uint32_t> latest_;  // The last group of any command up to there.
  uint32_t group_count_ = 0;
  uint32_t head_ = 0;
  // Of the group at hand.
  std::vector<uint32_t> members_;
  std::vector<uint32_t> successors_;  // In order. Those of the first `searched_` members.
  size_t searched_ = 0;
  uint32_t last_offered_ = 0;
  int refusals_ = 0;
  bool is_in_sequence_ = true;
};

}  // namespace sarek::detail
