#include <algorithm>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

// Each converted exit nests the rest of its block one level deeper.
constexpr int kMaxAddedNesting = 32;

template <typename Node>
bool exits_to(const Node& root, Label label) {
  return any_of<Stmt>(
      root, [&](const Stmt& stmt) { return stmt.is<Exit>() && stmt.as<Exit>()->label == label; });
}

bool always_leaves(const Stmt& stmt);
bool always_leaves(const Body& body) { return !body.empty() && always_leaves(body.back()); }
bool always_leaves(const Stmt& stmt) {
  if (const auto* branch = stmt.as<If>()) {
    return always_leaves(branch->then_body) && always_leaves(branch->else_body);
  }
  return stmt.is<Exit>() || stmt.is<Return>();
}

void drop_unreachable(Body& body) {
  const auto last = std::ranges::find_if(body, [](const Stmt& s) { return always_leaves(s); });
  if (last != body.end()) body.erase(last + 1, body.end());
}

// The end of `body` is the end of the block with this label.
void remove_exits(Body& body, Label label, int budget) {
  for (auto next = body.begin(); budget > 0 && next != body.end(); ++next) {
    auto* branch = next->as<If>();
    if (branch == nullptr || !exits_to(*next, label)) continue;
    const bool then_leaves = always_leaves(branch->then_body);
    if (!then_leaves && !always_leaves(branch->else_body)) continue;
    Body& goes_on = then_leaves ? branch->else_body : branch->then_body;
    std::move(next + 1, body.end(), std::back_inserter(goes_on));
    body.erase(next + 1, body.end());
    break;
  }
  if (body.empty()) return;
  Stmt& last = body.back();
  if (last.is<Exit>() && last.as<Exit>()->label == label) {
    body.pop_back();
    remove_exits(body, label, budget);
  } else if (last.is<If>() || last.is<Block>()) {
    for_each_body(last, [&](Body& inner) { remove_exits(inner, label, budget - 1); });
  }
}

}  // namespace

Body structure_exits(Body body) {
  rewrite_statements(body, [](Stmt stmt, Body& out) {
    for_each_body(stmt, drop_unreachable);
    if (auto* block = stmt.as<Block>()) {
      remove_exits(block->body, block->label, kMaxAddedNesting);
      if (!exits_to(block->body, block->label)) return append(out, std::move(block->body));
    }
    out.push_back(std::move(stmt));
  });
  drop_unreachable(body);
  return body;
}

}  // namespace sarek::ir
