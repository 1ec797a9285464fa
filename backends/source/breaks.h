#pragma once

#include <set>

#include "absl/container/flat_hash_set.h"
#include "ir/fold.h"

namespace sarek::backends::source {

// Which exits are a C `break`: those to a block that ends with the loop around them.
class Breaks {
 public:
  explicit Breaks(const ir::Body& body) { visit(body, nullptr, nullptr); }

  bool is_break(const ir::Stmt& exit) const { return breaks_.contains(&exit); }
  // The blocks that have some other exit.
  const std::set<ir::Label>& labels_for_goto() const { return others_; }

 private:
  // `owner` is the block whose body this is, and `broken` the one that a break would leave.
  void visit(const ir::Body& body, const ir::Block* owner, const ir::Block* broken) {
    for (const ir::Stmt& stmt : body) {
      if (const auto* exit = stmt.as<ir::Exit>()) {
        if (broken != nullptr && broken->label == exit->label) {
          breaks_.insert(&stmt);
        } else {
          others_.insert(exit->label);
        }
      }
      const ir::Block* ended = &stmt == &body.back() ? owner : nullptr;
      ir::for_each_body(stmt, [&](const ir::Body& inner) {
        visit(inner, stmt.as<ir::Block>(), stmt.is<ir::While>() ? ended : broken);
      });
    }
  }

  absl::flat_hash_set<const ir::Stmt*> breaks_;
  std::set<ir::Label> others_;
};

}  // namespace sarek::backends::source
