#include "runtime/schedule/partitioner.h"

#include <algorithm>
#include <functional>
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
      successors_.push_back(other->command);
      std::ranges::push_heap(successors_, std::greater());
      if (other->writes && graph.view_of(*other).bytes.begin == graph.view_of(own).bytes.begin)
        break;
    }
  }
}

void Partitioner::leave_sequence(const DependenceGraph& graph) {
  if (!std::exchange(is_in_sequence_, false)) return;
  for (const uint32_t member : members_) add_successors(graph, member);
}

std::optional<uint32_t> Partitioner::next_candidate(const DependenceGraph& graph) {
  if (refusals_ == kMaxRefusals) return std::nullopt;
  if (is_in_sequence_) {
    const uint32_t end = std::min(scope_.end, head_ + kReach);
    do {
      if (++last_offered_ >= end) return std::nullopt;
    } while (!is_open(graph, last_offered_));
    if (graph.command(last_offered_).kind == Command::Kind::kLaunch) return last_offered_;
    leave_sequence(graph);
  }
  while (!successors_.empty()) {
    std::ranges::pop_heap(successors_, std::greater());
    const uint32_t index = successors_.back();
    successors_.pop_back();
    if (index <= last_offered_) continue;
    last_offered_ = index;
    if (graph.command(index).kind == Command::Kind::kLaunch && is_ready(graph, index)) return index;
  }
  return std::nullopt;
}

void Partitioner::accept(const DependenceGraph& graph, uint32_t candidate) {
  members_.push_back(candidate);
  if (!is_in_sequence_) add_successors(graph, candidate);
}

void Partitioner::refuse(const DependenceGraph& graph) {
  ++refusals_;
  leave_sequence(graph);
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
