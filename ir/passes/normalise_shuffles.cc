#include <utility>

#include "ir/fold.h"
#include "ir/passes/unroll.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

// As PTX's shfl.sync has it. A width is a power of two.
Expr source_lane(const Warp& shuffle, const Expr& own) {
  const Expr given = binary(Op::kAnd, shuffle.operands[2], constant(kU32, kWarpSize - 1));
  const Expr within = binary(Op::kAnd, binary(Op::kSub, shuffle.operands[3], constant(kU32, 1)),
                             constant(kU32, kWarpSize - 1));
  const Expr first = binary(Op::kAnd, own, unary(Op::kNot, within));
  if (shuffle.op == WarpOp::kShuffle) {
    const bool is_whole =
        shuffle.operands[3]->is_constant() && shuffle.operands[3]->bits() == kWarpSize;
    return is_whole ? given : binary(Op::kOr, first, binary(Op::kAnd, given, within));
  }
  if (shuffle.op == WarpOp::kShuffleUp)
    return select(binary(Op::kLe, binary(Op::kAdd, first, given), own),
                  binary(Op::kSub, own, given), own);
  const Expr other = binary(shuffle.op == WarpOp::kShuffleDown ? Op::kAdd : Op::kXor, own, given);
  return select(binary(Op::kLe, other, binary(Op::kOr, first, within)), other, own);
}

}  // namespace

Kernel normalise_shuffles(Kernel kernel) {
  if (!contains<Warp>(kernel.body)) return kernel;
  kernel = unroll_loops(std::move(kernel),
                        [](const Stmt& loop) { return any_of<Stmt>(loop, meets_warp); });
  const Expr lane = kernel.read(kernel.add_variable("lane", kU32));
  rewrite_statements(kernel.body, [&](Stmt stmt, Body& out) {
    if (auto* warp = stmt.as<Warp>(); warp != nullptr && is_shuffle(warp->op)) {
      out.push_back({Warp{WarpOp::kLane, lane->variable(), {}}, stmt.location});
      warp->operands[2] = source_lane(*warp, lane);
      warp->operands[3] = constant(kU32, kWarpSize);
      warp->op = WarpOp::kShuffle;
    }
    out.push_back(std::move(stmt));
  });
  return kernel;
}

}  // namespace sarek::ir
