// One thing that a queue or a submission is to do, with the bytes that it reads and writes.
#pragma once

#include <memory>

#include "jit/fusion/fusion_group.h"

namespace sarek::detail {

struct Completion;

struct Command {
  enum class Kind : uint8_t {
    kLaunch,
    kDiscard,
    kAccess,      // Of its views, by a transfer, an external step or another queue.
    kBarrier,     // The same, but nothing moves past it: a timestamp, or a recorded external step.
    kSubmission,  // It may touch anything, so no plan looks beyond it.
    kNothing,     // A recorded launch that has no threads.
  };

  struct Direction {
    bool reads;
    bool writes;
  };

  Kind kind = Kind::kLaunch;
  jit::Launch launch = jit::Launch::empty();  // The other kinds have only views.
  uint32_t first_written = 0;                 // Of those views. Any of them may be read.
  // These are for a queue.
  std::shared_ptr<Completion> completion = nullptr;  // Of an access, a barrier or a submission.
  uint64_t position = 0;
  uint64_t content = 0;    // A hash, which is the same in each run of a program.
  bool is_issued = false;  // Only the holder of the queue's turn touches it.

  bool does_work() const { return kind != Kind::kDiscard && kind != Kind::kNothing; }
  bool is_barrier() const {
    return kind == Kind::kLaunch ? jit::stands_alone(*launch.kernel) : kind == Kind::kBarrier;
  }
  Direction direction_of(size_t view) const {
    if (kind != Kind::kLaunch) return {does_work(), does_work() && view >= first_written};
    const jit::Kernel::ParameterUse& use = launch.kernel->uses[view];
    return {use.reads, use.writes};
  }
};

// Which of some commands a plan is for. The rest only tell what is still to come.
struct PlanScope {
  uint32_t due;  // It runs all before this one,
  uint32_t end;  // and of those before this one, what fuses with them.
  // Instead it runs only the last that is due, and what that depends on.
  bool is_of_ancestors = false;
  bool sees_all_uses = false;  // No other command will touch a buffer that has been released.
  bool may_fuse = true;

  friend bool operator==(const PlanScope&, const PlanScope&) = default;
};

}  // namespace sarek::detail
