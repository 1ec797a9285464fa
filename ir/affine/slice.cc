#include "ir/affine/slice.h"

#include <algorithm>

#include "ir/fold.h"
#include "ir/liveness.h"

namespace sarek::ir::affine {
namespace {

std::vector<Slice::Node> cut(const Body& body, const Liveness& liveness,
                             std::span<const Target> targets, Slice::Goal goal) {
  std::vector<Slice::Node> nodes;
  for (const Stmt& stmt : body) {
    if (!liveness.needed(stmt)) continue;
    Slice::Node& node = nodes.emplace_back(Slice::Node{&stmt});
    const Parts<const Stmt> parts = parts_of(stmt);
    const auto target =
        std::ranges::find(targets, &stmt, [](const Target& t) { return t.access->stmt; });
    if (target != targets.end()) {
      node.target = static_cast<int>(target - targets.begin());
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
  for (const Target& target : targets) statements.push_back(target.access->stmt);
  body = cut(source.body, Liveness::of_accesses(source.body, statements, goal != Goal::kGuards),
             targets, goal);
}

}  // namespace sarek::ir::affine
