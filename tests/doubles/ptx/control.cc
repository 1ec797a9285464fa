// Branches, calls, and what only orders or delays.
#include <algorithm>

#include "tests/doubles/ptx/decoder.h"

namespace sarek::doubles::ptx {
namespace {

constexpr size_t kMaxCallDepth = 1024;

void copy_slices(Thread& thread, Bits from_frame, std::span<const Slice> from, Bits to_frame,
                 std::span<const Slice> to) {
  char* const local = thread.stack.local.data();
  for (size_t i = 0; i < to.size(); ++i)
    std::copy_n(local + from_frame + from[i].offset, to[i].size, local + to_frame + to[i].offset);
}

// A list of the caller's .param variables, if one comes next.
std::vector<Slice> take_call_list(Decoder& in) {
  std::vector<Slice> slices;
  if (!in.has_operand() || in.peek().kind != Term::Kind::kList) return slices;
  for (const Term& part : in.term().parts) {
    const Symbol symbol = in.symbol(part);
    if (symbol.space != Space::kParameter || symbol.slot != kFrameSlot)
      in.refuse(std::string(part.name) + " is no .param of the caller");
    slices.push_back({static_cast<uint32_t>(symbol.offset), symbol.size});
  }
  return slices;
}

Action decode_call(Decoder& in) {
  std::vector<Slice> results = take_call_list(in);
  const std::string name(in.term().name);
  std::vector<Slice> arguments = take_call_list(in);
  if (!in.module().functions.contains(name))
    return system_call(in, name, std::move(arguments), std::move(results));
  const Function* callee = in.module().functions.at(name).get();
  if (!std::ranges::equal(arguments, callee->parameters, {}, &Slice::size, &Slice::size) ||
      !std::ranges::equal(results, callee->results, {}, &Slice::size, &Slice::size))
    in.refuse("the call does not suit " + name);
  return [=](Thread& thread) {
    const Bits caller = thread.get({kFrameSlot});
    thread.enter(*callee, results);
    copy_slices(thread, caller, arguments, thread.get({kFrameSlot}), callee->parameters);
  };
}

Action decode_indexed_branch(Decoder& in) {
  in.take_one({"idx"});
  const Operand index = in.source(kU32);
  std::vector<const Instruction*> targets;
  for (const Term& target : in.branch_table(in.term())) targets.push_back(in.label(target));
  return [=](Thread& thread) {
    if (thread.get(index) >= targets.size()) throw Violation("the index is beyond the table");
    thread.next = targets[thread.get(index)];
  };
}

}  // namespace

void Thread::enter(const Function& function, std::span<const Slice> results) {
  if (stack.frames.size() == kMaxCallDepth) throw Violation("the calls nest too deeply");
  const size_t first = stack.registers.size();
  stack.registers.resize(first + function.slots, 0xcdcdcdcdcdcdcdcd);
  registers = &stack.registers[first];
  if (first != 0)
    std::copy_n(&stack.registers[stack.frames.back().first_slot], kFixedSlots, registers);
  stack.frames.push_back({&function, first, next, results, stack.local.size()});
  const size_t unit = function.frame_alignment;
  registers[kFrameSlot] = (stack.local.size() + unit - 1) / unit * unit;
  stack.local.resize(registers[kFrameSlot] + function.frame_bytes, kGarbage);
  next = function.code.data();
}

void return_from_function(Thread& thread) {
  Stack& stack = thread.stack;
  if (stack.frames.size() == 1) {
    thread.state = Thread::State::kEnded;
    return;
  }
  const Frame left = stack.frames.back();
  const Bits callee = thread.get({kFrameSlot});
  stack.frames.pop_back();
  thread.registers = &stack.registers[stack.frames.back().first_slot];
  thread.next = left.resumes_at;
  copy_slices(thread, callee, left.function->results, thread.get({kFrameSlot}), left.results);
  stack.registers.resize(left.first_slot);
  stack.local.resize(left.callers_end);
}

Action decode_control(Decoder& in) {
  if (in.is({"bra", "brx", "call", "ret"})) in.take("uni");
  if (in.is({"bra"})) return [to = in.label(in.term())](Thread& thread) { thread.next = to; };
  if (in.is({"brx"})) return decode_indexed_branch(in);
  if (in.is({"call"})) return decode_call(in);
  if (in.is({"ret"})) return return_from_function;
  if (in.is({"exit"})) return [](Thread& thread) { thread.state = Thread::State::kEnded; };
  if (in.is({"trap"})) return [](Thread&) { throw Stop{Ending::kTrapped}; };
  if (in.is({"nanosleep"})) {
    in.source(in.take_type("u32"));
    return [](Thread& thread) { thread.steps_left = 0; };
  }
  // Memory is sequentially consistent, and launches never overlap.
  if (in.is({"membar"})) {
    in.take_one({"cta", "gl", "sys"});
  } else if (in.is({"fence"})) {
    in.take_any({"sc", "acq_rel", "acquire", "release"});
    in.take_one({"cta", "cluster", "gpu", "sys"});
  } else if (in.is({"griddepcontrol"})) {
    in.take_one({"wait", "launch_dependents"});
  } else {
    return {};
  }
  return [](Thread&) {};
}

}  // namespace sarek::doubles::ptx
