// Decoded code, and the state of a thread that runs it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/doubles/ptx/module.h"
#include "tests/doubles/ptx/numbers.h"

namespace sarek::doubles::ptx {

inline constexpr unsigned kLanes = 32;
inline constexpr char kGarbage = '\xcd';

// A register's number in its frame. The bits above its type's are unspecified, so readers mask.
using Slot = uint32_t;

// Every frame starts with these.
enum FixedSlot : Slot {
  kZeroSlot,
  kSinkSlot,
  kCarrySlot,
  kFrameSlot,  // The local address of the frame's variables.
  kDynamicStartSlot,
  kDynamicBytesSlot,
  kThreadSlots,  // x, y and z, as are the next three.
  kThreadCountSlots = kThreadSlots + 3,
  kGroupSlots = kThreadCountSlots + 3,
  kGroupCountSlots = kGroupSlots + 3,
  kLaneSlot = kGroupCountSlots + 3,
  kWarpSlot,
  kLaneMaskSlots,                        // eq, lt, le, gt and ge.
  kWorkspaceSlots = kLaneMaskSlots + 5,  // The high and the low half of a grid barrier's address.
  kFixedSlots = kWorkspaceSlots + 2,
};

// A register plus a constant, cut to its type and extended. That one form is also a literal, an
// address, and a negated predicate.
struct Operand {
  Slot slot = kZeroSlot;
  Bits constant = 0;
  Bits mask = ~Bits{0};
  Bits sign = 0;
};

struct Thread;
using Action = std::function<void(Thread&)>;

struct Instruction {
  Operand guard = {.constant = 1};
  Action action;
  int line = 0;
  std::string opcode;
};

struct Function {
  std::string name;
  std::vector<Instruction> code;  // It ends with a return.
  Slot slots = kFixedSlots;
  // Local variables, and all parameters but a kernel's own, lie in the frame.
  unsigned frame_bytes = 0;
  unsigned frame_alignment = 1;
  std::vector<Slice> parameters;
  std::vector<Slice> results;
};

// The threads that have met. A warp's are in the order of their lanes, with null for the others.
using Party = std::span<Thread* const>;

// An instruction at which a thread waits for others.
struct Meeting {
  enum class Kind {
    kMasked,     // For the lanes of the mask `key`, at any instruction with this opcode.
    kConverged,  // For whichever lanes come to this instruction.
    kBarrier,    // For the whole group, at the barrier number `key`.
  };

  Kind kind;
  Operand key;
  std::vector<Operand> offers;                 // Read on arrival, for the others to see.
  std::function<void(Thread&, Party)> finish;  // May be empty.
  bool is_aligned = false;                     // All must come to this very instruction.
};

struct Frame {
  const Function* function;
  size_t first_slot;
  const Instruction* resumes_at;
  std::span<const Slice> results;  // In the caller's frame.
  size_t callers_end;              // Of local memory.
};

struct Stack {
  std::vector<Bits> registers;
  std::vector<char> local;
  std::vector<Frame> frames;
  std::vector<Bits> offers;
};

class Memory;

struct Thread {
  enum class State { kNew, kReady, kWaiting, kEnded };

  Bits get(const Operand& operand) const {
    return (((registers[operand.slot] + operand.constant) & operand.mask) ^ operand.sign) -
           operand.sign;
  }
  void set(Slot slot, Bits value) const { registers[slot] = value; }
  unsigned lane() const { return registers[kLaneSlot]; }
  const Instruction& current() const { return next[-1]; }

  // Makes a frame whose fixed slots are the caller's, if there is one.
  void enter(const Function& function, std::span<const Slice> results = {});

  Bits* registers = nullptr;
  const Instruction* next = nullptr;
  State state = State::kNew;
  int steps_left = 0;  // In this turn.
  Memory* memory = nullptr;
  std::span<char> shared;
  const Meeting* meeting = nullptr;  // While it waits.
  uint32_t key = 0;
  Stack stack;
};

// Thrown to end the whole launch.
struct Stop {
  Ending ending;
};

}  // namespace sarek::doubles::ptx
