// Submits one run: finds the plan for its commands, and has the queue run that, from one external
// block to the next.
#pragma once

#include <memory>
#include <vector>

#include "runtime/submission/bound_commands.h"

namespace sarek::detail {

// Not thread-safe.
class Replayer {
 public:
  // The blocks up to an external one, or to the end.
  struct Segment {
    size_t first;
    size_t end;
    // Those of the slots that a submit may bind come first.
    std::vector<ViewUse> uses = {};
    std::vector<uint32_t> bound_slots = {};
    std::vector<LogParameter> logs = {};
    // The storage of the others, for an epoch to hold.
    std::shared_ptr<std::vector<std::shared_ptr<jit::Storage>>> storage = nullptr;
    Replay replay = {};
  };

  explicit Replayer(const CommandList& list);

  // Checks the values and bindings, and gets the plan's code. Until let_go(), the commands are
  // valid. If it `prepares`, it waits for proofs and code in every mode, and compiles each member
  // too.
  absl::Status plan(QueueState& queue, const std::byte* bytes, std::span<const Binding> bindings,
                    bool prepares);
  // After that. If they fail, nothing of the segment has run.
  absl::Status prepare(QueueState& queue, Segment& segment);
  absl::Status submit(QueueState& queue, Segment& segment);
  void let_go() { commands.let_go(); }

  BoundCommands commands;
  std::vector<Segment> segments;  // Each but the last is followed by an external block.

 private:
  Segment make_segment(size_t first, size_t end) const;
  absl::Status compile_plan(Executor::Report& report, bool prepares);
  Executor::Nodes nodes_of(const Segment& segment) const;

  DeviceState& device_;
  PlanCache plans_;
  std::shared_ptr<Plan> plan_;
  // When it was last compiled.
  uint64_t version_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace sarek::detail
