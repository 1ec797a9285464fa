// The group runs in lockstep, as one large warp would. A thread that branches away from a statement
// with a barrier or a warp operation is parked, until the group gets to where it went.
//
// On sub-groups the walk is the same, but they exchange values themselves, and each goes round a
// loop without a barrier as often as it needs to. So a device's operations never meet divergent
// control flow or a partial mask, for which neither Vulkan nor OpenCL says who takes part.
#include <optional>
#include <utility>

#include "ir/fold.h"
#include "ir/passes/passes.h"
#include "ir/passes/returned_threads.h"
#include "ir/passes/vote.h"
#include "ir/passes/warps.h"
#include "ir/rewrite.h"

namespace sarek::ir {
namespace {

bool involves_others(const Stmt& root) {
  return any_of<Stmt>(root,
                      [](const Stmt& stmt) { return stmt.is<Barrier>() || meets_warp(stmt); });
}

bool touches_what_lanes_share(const Stmt& stmt) {
  const Expr* address = parts_of(stmt).address;
  if (address == nullptr) return false;
  const AddressSpace space = root_of(*address)->type.space;
  return is_volatile(stmt) || space == AddressSpace::kShared || space == AddressSpace::kGeneric;
}

// The launch that the result is for.
struct OnSubgroups {
  uint32_t threads;  // Without the padding.
  uint32_t size;
};

class Lockstep {
 public:
  Lockstep(Kernel& kernel, std::optional<OnSubgroups> subgroups)
      : kernel_(kernel),
        subgroups_(subgroups),
        vote_(kernel),
        next_label_(unused_label(kernel.body)),
        parked_(kernel.read(kernel.add_variable("parked", kU32))),
        runs_(binary(Op::kEq, parked_, word(kRunning))),
        thread_(kernel.read(kernel.add_variable("thread", kU32))),
        lane_(binary(Op::kAnd, thread_, word(kWarpSize - 1))),
        exchange_(array_address(AddressSpace::kShared, kernel.arrays.size())) {
    if (!subgroups)
      kernel.arrays.push_back({"exchange", AddressSpace::kShared, kU32, kMaxEmulatedThreads});
  }

  void run() {
    rewrite_statements(kernel_.body, [&](Stmt stmt, Body& out) {
      if (stmt.is<Warp>() && !meets_warp(stmt)) stmt.node = Assign{stmt.as<Warp>()->target, lane_};
      out.push_back(std::move(stmt));
    });
    Body body = {{Assign{thread_->variable(),
                         subgroups_ ? position(Position::kLocalId, 0) : linear_thread_id()}}};
    if (subgroups_ && subgroups_->threads % subgroups_->size != 0)
      body.push_back(
          {If{binary(Op::kLt, thread_, word(subgroups_->threads)), {}, {park(kReturned)}}});
    walk(std::move(kernel_.body), body);
    kernel_.body = structure_exits(std::move(body));
  }

 private:
  static constexpr uint32_t kAllLanes = ~uint32_t{0};
  static constexpr uint32_t kRunning = 0;
  static constexpr uint32_t kReturned = ~uint32_t{0};

  Stmt park(uint32_t state) const { return {Assign{parked_->variable(), word(state)}}; }
  Stmt if_running(Body body) const { return {If{runs_, std::move(body), {}}}; }
  Stmt park_unless(const Expr& condition, Label label) const {
    return {If{binary(Op::kAnd, runs_, unary(Op::kNot, condition)), {park(label + 1)}, {}}};
  }
  Stmt resume_at(Label label) const {
    return {If{binary(Op::kEq, parked_, word(label + 1)), {park(kRunning)}, {}}};
  }

  // A jump out of `work` parks the thread.
  void finish_work(Body& work, Body& out) {
    if (work.empty()) return;
    may_have_shared_ |= any_of<Stmt>(work, touches_what_lanes_share);
    const Label end = next_label_++;
    redirect_jumps(work, end, [&](const Exit* exit, Body& body) {
      body.push_back(park(exit != nullptr ? exit->label + 1 : kReturned));
    });
    out.push_back(if_running({{Block{end, std::exchange(work, {})}}}));
  }

  Expr among_all(WarpOp op, Operands operands, Body& out) {
    const VarId result = kernel_.add_variable(op == WarpOp::kBallot ? "votes" : "", kU32);
    out.push_back({Warp{op, result, std::move(operands)}});
    return kernel_.read(result);
  }

  // A kernel that relies on lockstep takes every warp operation for a sync.
  void exchange_in_subgroup(const Warp& warp, Body& out) {
    const Expr all = word(kAllLanes);
    if (std::exchange(may_have_shared_, false) || warp.op == WarpOp::kSync)
      out.push_back({Warp{WarpOp::kSync, 0, {all}}});
    if (warp.op == WarpOp::kSync) return;
    const Operands& given = warp.operands;
    const Expr result =
        warp.op == WarpOp::kShuffle ? among_all(warp.op, {all, given[1], given[2], given[3]}, out)
        : warp.op == WarpOp::kBallot
            ? binary(Op::kAnd, given[0],
                     among_all(warp.op, {all, binary(Op::kAnd, runs_, given[1])}, out))
            : among_all(WarpOp::kBallot, {all, runs_}, out);
    out.push_back(if_running({{Assign{warp.target, result}}}));
  }

  // Of those that walk through `round` together.
  Expr is_any_running(Body& round) {
    if (!subgroups_ || contains<Barrier>(round)) return vote_.take(runs_, false, round);
    const Expr mask = word(subgroups_->size == kWarpSize ? kAllLanes : 0);
    return binary(Op::kNe, among_all(WarpOp::kBallot, {mask, runs_}, round), word(0));
  }

  void exchange(const Warp& warp, Body& out) {
    if (subgroups_) return exchange_in_subgroup(warp, out);
    if (warp.op == WarpOp::kSync) return out.push_back({Barrier{true}});
    const Expr first = binary(Op::kSub, thread_, lane_);
    const auto cell = [&](const Expr& index) { return offset(exchange_, index, 4); };
    const Stmt barrier{Barrier{false}};
    if (warp.op == WarpOp::kShuffle) {
      return append(
          out, {if_running({{Store{cell(thread_), warp.operands[1], {4}}}}), barrier,
                if_running({{Load{
                    warp.target, kU32, cell(binary(Op::kAdd, first, warp.operands[2])), {4}}}}),
                barrier});
    }
    const bool is_ballot = warp.op == WarpOp::kBallot;
    const Expr votes = kernel_.read(kernel_.add_variable("votes", kU32));
    const Stmt vote{Atomic{kernel_.add_variable("", kU32), AtomicOp::kOr, cell(first),
                           binary(Op::kShl, word(1), lane_), nullptr}};
    append(out,
           {{If{binary(Op::kEq, lane_, word(0)), {{Store{cell(first), word(0), {4}}}}, {}}},
            barrier,
            {If{is_ballot ? binary(Op::kAnd, runs_, warp.operands[1]) : runs_, {vote}, {}}},
            barrier,
            if_running({{Load{votes->variable(), kU32, cell(first), {4}}},
                        {Assign{warp.target,
                                is_ballot ? binary(Op::kAnd, votes, warp.operands[0]) : votes}}}),
            barrier});
  }

  void move_fragment(const MatrixMultiply& product, size_t index, Body& out) {
    const Fragment type = product.type_of(index);
    const Type element = type.element();
    const MemoryAttributes aligned{static_cast<uint32_t>(element.size())};
    const Expr whole = offset(exchange_, word(index), kStagedMatrixBytes);
    for (uint32_t e = 0; e < type.rows() * type.columns() / kWarpSize; ++e) {
      Expr from = offset(product.fragments[index], word(e), element.size());
      Expr to = offset(whole, binary(Op::kAdd, lane_, word(kWarpSize * e)), element.size());
      if (index == 0) std::swap(from, to);
      const VarId moved = kernel_.add_variable("", element);
      append(out,
             {{Load{moved, element, from, aligned}}, {Store{to, kernel_.read(moved), aligned}}});
    }
  }

  void stage(const MatrixMultiply& product, Body& out) {
    Body operands;
    Body result;
    for (const size_t index : {1, 2, 3, 0})
      move_fragment(product, index, index == 0 ? result : operands);
    Expr threads = word(1);
    for (const int axis : {0, 1, 2})
      threads = binary(Op::kMul, threads, position(Position::kGroupSize, axis));
    const Expr turn = kernel_.read(kernel_.add_variable("turn", kU32));
    const Expr has_turn =
        binary(Op::kAnd, runs_, binary(Op::kEq, binary(Op::kSub, thread_, lane_), turn));
    MatrixMultiply staged = product;
    staged.fragments.fill(exchange_);
    Body round = {{If{has_turn, std::move(operands), {}}},
                  {Barrier{false}},
                  {std::move(staged)},
                  {Barrier{false}},
                  {If{has_turn, std::move(result), {}}},
                  {Assign{turn->variable(), binary(Op::kAdd, turn, word(kWarpSize))}}};
    append(out, {{Assign{turn->variable(), word(0)}},
                 {While{binary(Op::kLt, turn, threads), std::move(round)}},
                 {Barrier{false}}});
  }

  void walk_branch(If branch, Body& out) {
    const Label otherwise = next_label_++;
    const Label end = next_label_++;
    out.push_back(park_unless(branch.condition, otherwise));
    walk(std::move(branch.then_body), out);
    if (branch.else_body.empty()) return out.push_back(resume_at(otherwise));
    append(out, {if_running({park(end + 1)}), resume_at(otherwise)});
    walk(std::move(branch.else_body), out);
    out.push_back(resume_at(end));
  }

  // It runs at least once, since some compilers mistake a barrier that may be skipped.
  void walk_loop(While loop, Body& out) {
    const Label end = next_label_++;
    const Expr goes_on = kernel_.read(kernel_.add_variable("goes_on", kBool));
    append(out, {park_unless(loop.condition, end), {Assign{goes_on->variable(), boolean(true)}}});
    may_have_shared_ |= any_of<Stmt>(loop.body, touches_what_lanes_share);
    Body round;
    walk(std::move(loop.body), round);
    round.push_back(park_unless(loop.condition, end));
    const Expr any_left = is_any_running(round);
    round.push_back({Assign{goes_on->variable(), any_left}});
    append(out, {{While{goes_on, std::move(round)}}, resume_at(end)});
  }

  void walk(Body body, Body& out) {
    Body work;
    for (Stmt& stmt : body) {
      if (!involves_others(stmt)) {
        work.push_back(std::move(stmt));
        continue;
      }
      finish_work(work, out);
      if (auto* branch = stmt.as<If>()) {
        walk_branch(std::move(*branch), out);
      } else if (auto* loop = stmt.as<While>()) {
        walk_loop(std::move(*loop), out);
      } else if (auto* block = stmt.as<Block>()) {
        walk(std::move(block->body), out);
        out.push_back(resume_at(block->label));
      } else if (const auto* warp = stmt.as<Warp>()) {
        exchange(*warp, out);
      } else if (const auto* product = stmt.as<MatrixMultiply>()) {
        stage(*product, out);
      } else {
        may_have_shared_ = false;
        out.push_back(std::move(stmt));
      }
    }
    finish_work(work, out);
  }

  Kernel& kernel_;
  const std::optional<OnSubgroups> subgroups_;
  Vote vote_;
  Label next_label_;
  const Expr parked_;
  const Expr runs_;
  const Expr thread_;
  const Expr lane_;
  const Expr exchange_;
  bool may_have_shared_ = false;  // Memory, since the lanes last synchronised.
};

Kernel ready_for_lockstep(Kernel kernel, Products products) {
  kernel = normalise_shuffles(expand_matrices(std::move(kernel), products));
  // A parked thread would do its last work only after the barrier that should wait for it.
  return may_return_past_a_barrier(kernel) ? run_in_rounds(std::move(kernel)) : kernel;
}

// Gives each thread of one row the positions that it would have in a group of `threads`.
void flatten_group(Body& body, const Extents& threads) {
  std::array<Expr, 3> ids;
  Expr rest = position(Position::kLocalId, 0);
  uint32_t left = threads[0] * threads[1] * threads[2];
  for (const int axis : {0, 1, 2}) {
    left /= threads[axis];
    ids[axis] = threads[axis] == 1 ? word(0)
                : left == 1        ? rest
                                   : binary(Op::kRem, rest, word(threads[axis]));
    rest = binary(Op::kDiv, rest, word(threads[axis]));
  }
  rewrite_expressions(body, [&](const Expr& node) {
    if (node->is(Position::kGroupSize)) return word(threads[node->axis()]);
    if (node->is(Position::kLocalId)) return ids[node->axis()];
    if (!node->is(Position::kGlobalId)) return node;
    const int axis = node->axis();
    const Expr first = binary(Op::kMul, convert(kU64, position(Position::kGroupId, axis)),
                              constant(kU64, threads[axis]));
    return binary(Op::kAdd, first, convert(kU64, ids[axis]));
  });
}

}  // namespace

Expr linear_thread_id() {
  Expr id = position(Position::kLocalId, 2);
  for (const int axis : {1, 0})
    id = binary(Op::kAdd, binary(Op::kMul, id, position(Position::kGroupSize, axis)),
                position(Position::kLocalId, axis));
  return id;
}

Kernel emulate_warps(Kernel kernel, Products products) {
  if (!any_of<Stmt>(kernel.body, uses_warp)) return kernel;
  kernel = ready_for_lockstep(std::move(kernel), products);
  Lockstep(kernel, std::nullopt).run();
  return kernel;
}

Kernel emulate_warps_on_subgroups(Kernel kernel, const Extents& threads, uint32_t subgroup_size) {
  kernel = ready_for_lockstep(std::move(kernel), Products::kExpand);
  flatten_group(kernel.body, threads);
  kernel.required_threads = std::nullopt;
  Lockstep(kernel, OnSubgroups{static_cast<uint32_t>(product(threads)), subgroup_size}).run();
  return kernel;
}

}  // namespace sarek::ir
