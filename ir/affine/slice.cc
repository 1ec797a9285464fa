#include "ir/affine/slice.h"

#include <algorithm>

#include "ir/analysis/liveness.h"
#include "ir/fold.h"

namespace sarek::ir::affine {
namespace {

using TargetIndices = absl::flat_hash_map<const Stmt*, int>;

std::vector<Slice::Node> cut(const Body& body, const Liveness& liveness,
                             const TargetIndices& targets, Slice::Goal goal) {
  std::vector<Slice::Node> nodes;
  for (const Stmt& stmt : body) {
    if (!liveness.needed(stmt)) continue;
    Slice::Node& node = nodes.emplace_back(Slice::Node{&stmt});
    const Parts<const Stmt> parts = parts_of(stmt);
    if (const auto target = targets.find(&stmt); target != targets.end()) {
      node.target = target->second;
      node.offset =
          goal == Slice::Goal::kGuards ? constant(kI64, 0) : distance_from_root(*parts.address, 1);
    }
    if (parts.target != nullptr) node.written.push_back(*parts.target);
    for (const int side : {0, 1}) {
      if (parts.bodies[side] == nullptr) continue;
      node.bodies[side] = cut(*parts.bodies[side], liveness, targets, goal);
      for (const Slice::Node& inner : node.bodies[side]) {
        node.written.insert(node.written.end(), inner.written.begin(), inner.written.end());
      }
    }
    std::ranges::sort(node.written);
    node.written.erase(std::unique(node.written.begin(), node.written.end()), node.written.end());
  }
  return nodes;
}

}  // namespace

Slice::Slice(const Kernel& source, std::span<const Target> wanted, Goal goal)
    : kernel(&source), targets(wanted.begin(), wanted.end()) {
  std::vector<const Stmt*> statements;
  statements.reserve(targets.size());
  TargetIndices indices;
  for (const Target& target : targets) {
    indices.try_emplace(target.access->stmt, static_cast<int>(statements.size()));
    statements.push_back(target.access->stmt);
  }
  body = cut(source.body, Liveness::of_accesses(source.body, statements, goal != Goal::kGuards),
             indices, goal);
}

}  // namespace sarek::ir::affine
