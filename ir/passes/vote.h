#pragma once

#include <utility>

#include "ir/kernel.h"

namespace sarek::ir {

// Lets the whole group learn whether a condition holds for any of its threads.
class Vote {
 public:
  explicit Vote(Kernel& kernel) : kernel_(kernel) {}

  Expr take(Expr condition, bool orders_global_memory, Body& out) {
    if (!cell_) {
      cell_ = array_address(AddressSpace::kShared, kernel_.arrays.size());
      kernel_.arrays.push_back({"vote", AddressSpace::kShared, kU32, 1});
    }
    Expr id = constant(kU32, 0);
    for (const int axis : {0, 1, 2}) id = binary(Op::kOr, id, position(Position::kLocalId, axis));
    const VarId ignored = kernel_.add_variable("", kU32);
    const VarId votes = kernel_.add_variable("votes", kU32);
    const Stmt ballot{Atomic{ignored, AtomicOp::kOr, cell_, constant(kU32, 1), nullptr}};
    append(
        out,
        {{If{binary(Op::kEq, id, constant(kU32, 0)), {{Store{cell_, constant(kU32, 0), {4}}}}, {}}},
         {Barrier{false}},
         {If{std::move(condition), {ballot}, {}}},
         {Barrier{orders_global_memory}},
         {Load{votes, kU32, cell_, {4}}},
         {Barrier{false}}});
    return binary(Op::kNe, kernel_.read(votes), constant(kU32, 0));
  }

 private:
  Kernel& kernel_;
  Expr cell_;
};

}  // namespace sarek::ir
