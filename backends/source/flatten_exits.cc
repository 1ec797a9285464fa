#include <map>
#include <set>
#include <utility>

#include "backends/source/breaks.h"
#include "backends/source/lowering.h"
#include "ir/fold.h"

namespace sarek::backends::source {
namespace {

using ir::Body;
using ir::Expr;
using ir::Stmt;
using Labels = std::set<ir::Label>;

// An exit sets its block's flag, and all that follows it in the block tests that.
class Flattener {
 public:
  explicit Flattener(ir::Kernel& kernel) : kernel_(kernel) {
    const Breaks breaks(kernel.body);
    for (const ir::Label label : breaks.labels_for_goto())
      flags_[label] = kernel.add_variable("skips", ir::kBool);
  }

  // Returns the blocks that the body may have left.
  Labels flatten(Body& body) {
    Labels left;
    Body out;
    Body run;
    const auto finish_run = [&] {
      if (left.empty()) return ir::append(out, std::exchange(run, {}));
      if (!run.empty()) out.push_back({ir::If{none_of(left), std::exchange(run, {}), {}}});
    };
    for (Stmt& stmt : body) {
      Labels more = append(std::move(stmt), run);
      if (more.empty()) continue;
      finish_run();
      left.merge(more);
    }
    finish_run();
    body = std::move(out);
    return left;
  }

 private:
  Expr none_of(const Labels& labels) const {
    Expr none;
    for (const ir::Label label : labels) {
      const Expr unset = ir::unary(ir::Op::kNot, kernel_.read(flags_.at(label)));
      none = none ? ir::binary(ir::Op::kAnd, none, unset) : unset;
    }
    return none;
  }

  Labels append(Stmt stmt, Body& out) {
    Labels left;
    ir::for_each_body(stmt, [&](Body& inner) { left.merge(flatten(inner)); });
    if (auto* block = stmt.as<ir::Block>(); block != nullptr && flags_.contains(block->label)) {
      out.push_back({ir::Assign{flags_.at(block->label), ir::boolean(false)}});
      ir::append(out, std::move(block->body));
      left.erase(block->label);
      return left;
    }
    if (const auto* exit = stmt.as<ir::Exit>(); exit != nullptr && flags_.contains(exit->label)) {
      out.push_back({ir::Assign{flags_.at(exit->label), ir::boolean(true)}});
      return {exit->label};
    }
    if (auto* loop = stmt.as<ir::While>(); loop != nullptr && !left.empty())
      loop->condition = ir::binary(ir::Op::kAnd, none_of(left), loop->condition);
    out.push_back(std::move(stmt));
    return left;
  }

  ir::Kernel& kernel_;
  std::map<ir::Label, ir::VarId> flags_;
};

}  // namespace

ir::Kernel flatten_exits(ir::Kernel kernel) {
  // Guards can put a loop inside an if, and then its exits are no breaks any more.
  while (!Breaks(kernel.body).labels_for_goto().empty()) Flattener(kernel).flatten(kernel.body);
  return kernel;
}

}  // namespace sarek::backends::source
