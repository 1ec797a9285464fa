#include "backends/source/align_barriers.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "ir/passes/returned_threads.h"
#include "ir/passes/spine.h"

namespace sarek::backends::source {
namespace {

// A body's statements in program order, and then its end. A return is passed over, because a
// thread that has ended binds no other.
class FlowGraph {
 public:
  using Nodes = std::set<size_t>;

  struct Node {
    const ir::Stmt* stmt;
    size_t parent;
    size_t end;    // Of the nodes within it.
    size_t after;  // Where a thread goes on when it is through.
    std::vector<size_t> successors = {};
  };

  explicit FlowGraph(const ir::Body& body) {
    const size_t count = ir::count_statements(body);
    add(body, count, count);
  }

  const std::vector<Node>& nodes() const { return nodes_; }

  // The barriers, or the end, at which a thread that starts here may wait next.
  Nodes next_stops(size_t start) const {
    const auto is_stop = [&](size_t id) { return id == nodes_.size() || is_barrier(id); };
    Nodes stops = reach(start, is_stop);
    std::erase_if(stops, [&](size_t id) { return !is_stop(id); });
    return stops;
  }

  // Those that a thread may meet before it joins the threads that took the branch otherwise.
  Nodes barriers_while_apart(size_t branch) const {
    for (size_t scope = branch;; scope = nodes_[scope].parent) {
      const bool is_whole = scope == nodes_.size();
      const auto is_outside = [&](size_t id) {
        return is_whole ? id == scope : id < scope || id >= nodes_[scope].end;
      };
      Nodes seen = reach(branch, is_outside);
      if (!is_whole && std::ranges::any_of(seen, [&](size_t id) {
            return is_outside(id) && id != nodes_[scope].after;
          }))
        continue;
      std::erase_if(seen, [&](size_t id) { return is_outside(id) || !is_barrier(id); });
      return seen;
    }
  }

 private:
  bool is_barrier(size_t id) const { return nodes_[id].stmt->is<ir::Barrier>(); }

  template <typename Predicate>
  Nodes reach(size_t start, const Predicate& is_last) const {
    Nodes seen;
    for (std::vector<size_t> due = {start}; !due.empty();) {
      const size_t id = due.back();
      due.pop_back();
      if (!seen.insert(id).second || is_last(id)) continue;
      due.insert(due.end(), nodes_[id].successors.begin(), nodes_[id].successors.end());
    }
    return seen;
  }

  // Returns where a thread enters the body.
  size_t add(const ir::Body& body, size_t parent, size_t after_body) {
    const size_t entry = body.empty() ? after_body : nodes_.size();
    for (const ir::Stmt& stmt : body) {
      const size_t id = nodes_.size();
      size_t end = id;
      ir::for_each<ir::Stmt>(stmt, [&](const ir::Stmt& /*inner*/) { ++end; });
      const size_t after = &stmt == &body.back() ? after_body : end;
      nodes_.push_back({&stmt, parent, end, after});
      if (const auto* block = stmt.as<ir::Block>()) after_block_[block->label] = after;

      std::vector<size_t> successors;
      ir::for_each_body(stmt, [&](const ir::Body& inner) {
        successors.push_back(add(inner, id, stmt.is<ir::While>() ? id : after));
      });
      if (const auto* exit = stmt.as<ir::Exit>()) successors.push_back(after_block_[exit->label]);
      if (successors.empty() || stmt.is<ir::While>()) successors.push_back(after);
      nodes_[id].successors = std::move(successors);
    }
    return entry;
  }

  std::vector<Node> nodes_;
  std::map<ir::Label, size_t> after_block_;
};

}  // namespace

bool may_break(const ir::Kernel& kernel, BarrierRule rule) {
  const ir::Spine spine(kernel);
  if (spine.is_regular()) return false;
  const FlowGraph graph(spine.head);
  for (size_t id = 0; id < graph.nodes().size(); ++id) {
    const FlowGraph::Node& node = graph.nodes()[id];
    if (node.successors.size() < 2 || spine.is_uniform(*ir::parts_of(*node.stmt).values[0]))
      continue;
    const FlowGraph::Nodes apart = graph.barriers_while_apart(id);
    if (apart.empty()) continue;
    const FlowGraph::Nodes others = graph.next_stops(node.successors[1]);
    for (const size_t stop : graph.next_stops(node.successors[0])) {
      if (others.contains(stop) && (rule == BarrierRule::kSameTripCount || apart.contains(stop)))
        return true;
    }
  }
  return false;
}

ir::Kernel align_barriers(ir::Kernel kernel, BarrierRule rule) {
  // The emulation of warps takes the whole group round each loop anyway.
  if (ir::any_of<ir::Stmt>(kernel, ir::uses_warp)) rule = BarrierRule::kSameIteration;
  if (!may_break(kernel, rule)) return kernel;
  return ir::run_in_rounds(std::move(kernel));
}

}  // namespace sarek::backends::source
