#include "runtime/schedule/partitioner.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {
namespace {

// The uses that it could conflict with, going back. It stops when `visit` gives false.
void for_each_earlier(const DependenceGraph& graph, const DependenceGraph::Use& own,
                      const auto& visit) {
  const auto step =
      own.writes ? &DependenceGraph::Use::previous : &DependenceGraph::Use::previous_write;
  for (const auto* other = graph.use(own.*step); other != nullptr;
       other = graph.use(other->*step)) {
    if (other->command != own.command && !visit(*other)) return;
  }
}

}  // namespace

void Partitioner::start(const DependenceGraph& graph, const PlanScope& scope) {
  scope_ = scope;
  group_of_.assign(graph.size(), kLeft);
  is_wanted_.assign(graph.size(), !scope.is_of_ancestors);
  group_count_ = head_ = 0;
  if (scope.is_of_ancestors) mark_ancestors(graph);
}

// No launch moves past a barrier, and what follows pointers may touch anything.
void Partitioner::mark_ancestors(const DependenceGraph& graph) {
  is_wanted_[scope_.due - 1] = true;
  bool wants_launch = false;
  bool wants_all = false;
  for (uint32_t index = scope_.due; index-- > 0;) {
    const Command& command = graph.command(index);
    const bool is_launch = command.kind == Command::Kind::kLaunch;
    if (wants_all || (wants_launch && command.is_barrier()) ||
        (is_launch && command.launch.kernel->may_reach_anywhere()))
      is_wanted_[index] = true;
    if (!is_wanted_[index] || wants_all) continue;
    wants_launch |= is_launch;
    wants_all = command.is_barrier();
    for (const DependenceGraph::Use& own : graph.uses_of(index)) {
      for_each_earlier(graph, own, [&](const DependenceGraph::Use& other) {
        if (!is_wanted_[other.command] && graph.conflict(other, own))
          is_wanted_[other.command] = true;
        return true;
      });
    }
  }
}

bool Partitioner::is_open(const DependenceGraph& graph, uint32_t index) const {
  return group_of_[index] == kLeft && is_wanted_[index] && graph.command(index).does_work();
}

std::optional<uint32_t> Partitioner::begin_group(const DependenceGraph& graph) {
  while (head_ < scope_.due && !is_open(graph, head_)) ++head_;
  if (head_ == scope_.due) return std::nullopt;
  members_.assign(1, head_);
  successors_.clear();
  searched_ = 0;
  last_offered_ = head_;
  is_in_sequence_ = true;
  refusals_ =
      scope_.may_fuse && graph.command(head_).kind == Command::Kind::kLaunch ? 0 : kMaxRefusals;
  return head_;
}

bool Partitioner::is_ready(const DependenceGraph& graph, uint32_t index) const {
  bool is_blocked = false;
  for (const DependenceGraph::Use& own : graph.uses_of(index)) {
    for_each_earlier(graph, own, [&](const DependenceGraph::Use& other) {
      if (is_blocked || other.command < head_) return false;
      is_blocked = group_of_[other.command] == kLeft &&
                   !std::ranges::binary_search(members_, other.command) &&
                   graph.conflict(other, own);
      return true;
    });
  }
  return !is_blocked;
}

// What lies beyond the next write of the same bytes is that write's successor.
void Partitioner::add_successors(const DependenceGraph& graph, uint32_t member) {
  const uint32_t end = std::min({scope_.end, head_ + kReach, graph.next_barrier(head_)});
  for (const DependenceGraph::Use& own : graph.uses_of(member)) {
    const auto step = own.writes ? &DependenceGraph::Use::next : &DependenceGraph::Use::next_write;
    for (const auto* other = graph.use(own.*step); other != nullptr && other->command < end;
         other = graph.use(other->*step)) {
      if (other->command == member || !is_open(graph, other->command) ||
          !graph.conflict(own, *other))
        continue;
      const auto place = std::ranges::lower_bound(successors_, other->command);
      if (place == successors_.end() || *place != other->command)
        successors_.insert(place, other->command);
      if (other->writes && graph.view_of(*other).bytes.begin == graph.view_of(own).bytes.begin)
        break;
    }
  }
}

void Partitioner::find_successors(const DependenceGraph& graph) {
  while (searched_ < members_.size()) add_successors(graph, members_[searched_++]);
}

// A successor may save traffic, and an independent launch saves only itself.
bool Partitioner::would_crowd_out_successors(const DependenceGraph& graph, uint32_t candidate) {
  constexpr size_t kRoom = jit::FusionGroup::kMaxMembers;
  if (members_.size() < kRoom / 4) return false;
  find_successors(graph);
  const auto next = std::ranges::lower_bound(successors_, candidate);
  return next != successors_.end() && *next != candidate &&
         members_.size() + (successors_.end() - next) >= kRoom;
}

std::optional<uint32_t> Partitioner::next_candidate(const DependenceGraph& graph) {
  if (refusals_ == kMaxRefusals) return std::nullopt;
  if (is_in_sequence_) {
    const uint32_t end = std::min(scope_.end, head_ + kReach);
    do {
      if (++last_offered_ >= end) return std::nullopt;
    } while (!is_open(graph, last_offered_));
    if (graph.command(last_offered_).kind == Command::Kind::kLaunch &&
        !would_crowd_out_successors(graph, last_offered_))
      return last_offered_;
    is_in_sequence_ = false;
  }
  find_successors(graph);
  for (auto next = std::ranges::upper_bound(successors_, last_offered_); next != successors_.end();
       ++next) {
    last_offered_ = *next;
    if (graph.command(*next).kind == Command::Kind::kLaunch && is_ready(graph, *next)) return *next;
  }
  return std::nullopt;
}

void Partitioner::refuse() {
  ++refusals_;
  is_in_sequence_ = false;
}

void Partitioner::end_group(size_t count) {
  for (const uint32_t member : std::span(members_).first(count)) group_of_[member] = group_count_;
  ++group_count_;
}

void Partitioner::find_reorderings(const DependenceGraph& graph,
                                   std::vector<Reordering>& reorderings) {
  reorderings.clear();
  latest_.resize(graph.size());
  for (uint32_t index = 0, latest = 0; index < graph.size(); ++index) {
    const uint32_t group = group_of_[index];
    latest_[index] = latest = graph.command(index).does_work() ? std::max(latest, group) : latest;
    if (group >= latest) continue;
    for (const DependenceGraph::Use& own : graph.uses_of(index)) {
      for_each_earlier(graph, own, [&](const DependenceGraph::Use& other) {
        if (group_of_[other.command] > group && (other.reads || other.writes))
          reorderings.push_back({&other, &own});
        return latest_[other.command] > group;
      });
    }
  }
}

}  // namespace sarek::detail
