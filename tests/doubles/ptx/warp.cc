// Barriers, and the instructions by which a warp's lanes exchange values.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

// The lanes of a warp's party whose first offer passes the test.
template <typename Test>
uint32_t lanes_offering(Party party, const Test& passes) {
  uint32_t lanes = 0;
  for (size_t lane = 0; lane < party.size(); ++lane) {
    if (party[lane] != nullptr && passes(party[lane]->stack.offers[0])) lanes |= 1U << lane;
  }
  return lanes;
}

uint32_t lanes_present(Party party) {
  return lanes_offering(party, [](Bits) { return true; });
}

// The mask is the last operand.
Action exchange(Decoder& in, const Operand& offer, std::function<void(Thread&, Party)> finish) {
  return Decoder::meet({Meeting::Kind::kMasked, in.source(kU32), {offer}, std::move(finish)});
}

Action decode_shuffle(Decoder& in) {
  const size_t mode = in.take_one({"up", "down", "bfly", "idx"});
  const std::array<Slot, 2> to = in.result_pair();
  const Operand value = in.source(in.take_type("b32"));
  const Operand distance = in.source(kU32);
  const Operand limits = in.source(kU32);
  return exchange(in, value, [=](Thread& thread, Party party) {
    const int lane = static_cast<int>(thread.lane());
    const int by = static_cast<int>(thread.get(distance) % kLanes);
    const int segment = static_cast<int>(thread.get(limits) >> 8 & 31);
    const int limit = (lane & segment) | (static_cast<int>(thread.get(limits) & 31) & ~segment);
    const int wanted =
        std::array{lane - by, lane + by, lane ^ by, (lane & segment) | (by & ~segment)}[mode];
    const bool is_in_range = mode == 0 ? wanted >= limit : wanted <= limit;
    const Thread* from = party[is_in_range ? wanted : lane];
    // A lane that is not there gives rubbish, which a program may well ignore.
    thread.set(to[0], from != nullptr ? from->stack.offers[0] : 0xdeadbeef);
    thread.set(to[1], is_in_range);
  });
}

Action decode_vote(Decoder& in) {
  const size_t mode = in.take_one({"ballot", "all", "any", "uni"});
  in.take_type(mode == 0 ? "b32" : "pred");
  const Slot to = in.result();
  return exchange(in, in.source(kPredicate), [=](Thread& thread, Party party) {
    const uint32_t votes = lanes_offering(party, [](Bits vote) { return vote != 0; });
    const bool all = votes == lanes_present(party);
    thread.set(to, std::array<Bits, 4>{votes, all, votes != 0, all || votes == 0}[mode]);
  });
}

Action decode_match(Decoder& in) {
  const bool wants_all = in.take_one({"any", "all"}) == 1;
  const std::array<Slot, 2> to = in.result_pair();
  return exchange(in, in.source(in.take_type("b32 b64")), [=](Thread& thread, Party party) {
    const uint32_t same =
        lanes_offering(party, [&](Bits value) { return value == thread.stack.offers[0]; });
    const bool all = same == lanes_present(party);
    thread.set(to[0], wants_all && !all ? 0 : same);
    thread.set(to[1], all);
  });
}

Action decode_reduction(Decoder& in) {
  const size_t operation = in.take_one({"add", "min", "max", "and", "or", "xor"});
  const Type type = in.take_type(operation < 3 ? "u32 s32" : "b32");
  const Slot to = in.result();
  return exchange(in, in.source(type), [=](Thread& thread, Party party) {
    auto a = static_cast<int64_t>(thread.stack.offers[0]);
    for (const Thread* other : party) {
      if (other == nullptr || other == &thread) continue;
      const auto b = static_cast<int64_t>(other->stack.offers[0]);
      a = std::array{a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b}[operation];
    }
    thread.set(to, a);
  });
}

// Only those of the whole group: there is no count of threads, and no bar.arrive.
Action decode_barrier(Decoder& in) {
  in.take("cta");
  const bool is_aligned = in.is({"bar"}) || in.take("aligned");
  if (in.take_one({"sync", "red"}) == 0)
    return Decoder::meet({Meeting::Kind::kBarrier, in.source(kU32), {}, {}, is_aligned});
  const size_t operation = in.take_one({"popc", "and", "or"});
  in.take_type(operation == 0 ? "u32" : "pred");
  const Slot to = in.result();
  const auto finish = [=](Thread& thread, Party party) {
    std::array<Bits, 2> votes = {};
    for (const Thread* other : party) {
      if (other != nullptr) ++votes[other->stack.offers[0]];
    }
    thread.set(to, std::array<Bits, 3>{votes[1], votes[0] == 0, votes[1] != 0}[operation]);
  };
  return Decoder::meet(
      {Meeting::Kind::kBarrier, in.source(kU32), {in.source(kPredicate)}, finish, is_aligned});
}

}  // namespace

Action decode_warp(Decoder& in) {
  if (in.is({"activemask"})) {
    in.take_type("b32");
    const auto finish = [to = in.result()](Thread& thread, Party party) {
      thread.set(to, lanes_present(party));
    };
    return Decoder::meet({Meeting::Kind::kConverged, {}, {Operand{}}, finish});
  }
  if (in.is({"bar", "barrier"}) && !in.take("warp")) return decode_barrier(in);
  if (!in.is({"bar", "shfl", "vote", "match", "redux"})) return {};
  in.take_one({"sync"});
  if (in.is({"shfl"})) return decode_shuffle(in);
  if (in.is({"vote"})) return decode_vote(in);
  if (in.is({"match"})) return decode_match(in);
  return in.is({"redux"}) ? decode_reduction(in) : exchange(in, {}, {});
}

}  // namespace sarek::doubles::ptx
