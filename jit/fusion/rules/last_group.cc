// The last-group rule. A launch of one group needs all of its producer to be over, and nothing else
// of a launch's boundary. So each group of the producer takes a ticket when it is done, and the one
// with the last ticket runs the consumer. No group waits, so they need not be resident together,
// and no dependence needs a proof: everything happens in the source's order.
#include <bit>
#include <utility>

#include "absl/strings/str_cat.h"
#include "jit/fusion/rules/rules.h"
#include "jit/fusion/stage/cost.h"

namespace sarek::jit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Position;

// A launch of one group, within the last.
struct Tail {
  ir::Extents threads;
  uint32_t hosts;  // The first so many threads of the last group run it. The others have ended.
};

// A barrier orders the group's accesses before its first thread's fence, and so before its ticket.
// The second fence and barrier do the reverse for the last group. The increment wraps to zero
// there.
void end_all_but_last_group(Inliner& inliner, const Expr& counter, const Expr& index,
                            ir::Body& out) {
  const Expr flag = ir::array_address(ir::AddressSpace::kShared, inliner.kernel.arrays.size());
  inliner.kernel.arrays.push_back({"is_last", ir::AddressSpace::kShared, ir::kU32, 1});
  const auto count = [](int axis) { return ir::position(Position::kGroupCount, axis); };
  const Expr last =
      ir::binary(Op::kSub, ir::binary(Op::kMul, ir::binary(Op::kMul, count(0), count(1)), count(2)),
                 ir::word(1));
  const Expr ticket = inliner.add_keeper("ticket", ir::kU32);
  const Expr has_last = ir::binary(Op::kEq, ticket, last);
  const Expr is_last = inliner.add_keeper("is_last", ir::kU32);
  ir::Body take_ticket = {
      {ir::Fence{}},
      {ir::Atomic{ticket->variable(), ir::AtomicOp::kIncrementWrap, counter, last, nullptr}},
      {ir::If{has_last, {{ir::Fence{}}}, {}}},
      {ir::Store{flag, ir::convert(ir::kU32, has_last), {4}}}};
  ir::append(out, {{ir::Barrier{}},
                   {ir::If{ir::binary(Op::kEq, index, ir::word(0)), std::move(take_ticket), {}}},
                   {ir::Barrier{}},
                   {ir::Load{is_last->variable(), ir::kU32, flag, {4}}},
                   {ir::If{ir::binary(Op::kEq, is_last, ir::word(0)), {{ir::Return{}}}, {}}}});
}

ir::Body write_with_tails(Inliner& inliner, const Expr& counter, const ir::Extents& threads,
                          const std::vector<Tail>& tails) {
  // The groups talk only to each other, so what they all only read stays as it is.
  for (ir::VarId id = 0; id < inliner.kernel.parameters.size(); ++id)
    inliner.kernel.parameters[id].is_restrict = inliner.kernel.variables[id].type.is_pointer();
  ir::Body body = inliner.copy(0, {});
  const Expr index = inliner.hold("thread", local_index(threads), body);
  end_all_but_last_group(inliner, counter, index, body);
  auto present = static_cast<uint32_t>(ir::product(threads));
  for (size_t i = 0; i < tails.size(); ++i) {
    const Tail& tail = tails[i];
    const auto count = static_cast<uint32_t>(ir::product(tail.threads));
    if (i > 0) body.push_back({ir::Barrier{}});
    if (tail.hosts < std::exchange(present, tail.hosts))
      body.push_back(
          {ir::If{ir::binary(Op::kLe, ir::word(tail.hosts), index), {{ir::Return{}}}, {}}});
    const bool may_return = i + 1 == tails.size() && count <= tail.hosts;
    const auto run_thread = [&](const Expr& thread) {
      return inliner.copy(i + 1, {Positions::in_only_group(thread, tail.threads), may_return});
    };
    inliner.share_out(index, tail.hosts, count, run_thread, body);
  }
  return body;
}

// The latest access of the others that the last operand may conflict with.
std::optional<Argument> find_link(ProofContext& proof, std::span<const StagePtr> operands) {
  const Operand& consumer = proof.operand(operands.back());
  for (size_t i = operands.size() - 1; i-- > 0;) {
    const std::vector<const ir::Access*> met =
        proof.operand(operands[i]).in_conflict_with(consumer);
    if (!met.empty()) return operands[i]->arguments[met.back()->parameter];
  }
  return std::nullopt;
}

}  // namespace

Joint finish_in_last_group(ProofContext& proof, const StagePtr& producer,
                           const StagePtr& consumer) {
  const auto refuse = [](std::string reason) {
    return Joint{nullptr, Rule::kLastGroup, std::move(reason)};
  };
  std::vector<StagePtr> operands = taken_apart(producer, Writing::kLastGroup);
  operands.push_back(consumer);
  const Stage& head = *operands.front();
  std::vector<Tail> tails;
  auto hosts = static_cast<uint32_t>(ir::product(head.threads));
  for (size_t i = 1; i < operands.size(); ++i) {
    if (std::string why = object_to_going_first(proof.operand(operands[i - 1])); !why.empty())
      return refuse(std::move(why));
    const Operand& tail = proof.operand(operands[i]);
    if (!can_be_mapped(tail)) {
      const auto count = static_cast<uint32_t>(ir::product(tail.stage->threads));
      if (count > hosts)
        return refuse(absl::StrCat(tail.kernel.ir.name, " needs ", count,
                                   " threads together, and that group has ", hosts));
      hosts = count;
    }
    tails.push_back({tail.stage->threads, hosts});
  }

  Composition composition(proof.lazy_kernels, Writing::kLastGroup, operands);
  Demands& demands = composition.stage.demands;
  // They run one after the other, so their dynamic arrays may well start at one address.
  if (demands.shared_bytes == 0) demands.with_shared_memory = 1;
  demands += {.shared_bytes = sizeof(uint32_t), .with_barriers = 1};
  composition.overlay(operands);
  if (std::string why = object_to_last_group(proof, head); !why.empty())
    return refuse(std::move(why));
  // No other stage of the launch has this member.
  const Expr counter = composition.pass_counter(std::countr_zero(head.members));
  for (const StagePtr& operand : operands) {
    for (const uint32_t size : operand->threads) composition.note(size);
  }
  const std::string reason = absl::StrCat("the last group of ", head.kernel().ir.name,
                                          " to finish runs ", consumer->kernel().ir.name);
  composition.stage.derivation = {Writing::kLastGroup, operands};
  return {std::move(composition).finish([counter, threads = head.threads, tails](Inliner& inliner) {
            return write_with_tails(inliner, counter, threads, tails);
          }),
          Rule::kLastGroup, reason, find_link(proof, operands)};
}

}  // namespace sarek::jit
