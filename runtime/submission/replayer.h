#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "runtime/submission/segment.h"

namespace sarek::detail {

// Submits one run, and keeps its recent plans. Its calls throw.
class Replayer {
 public:
  enum class Goal : uint8_t { kPrepare, kSubmit };

  explicit Replayer(const CommandList& command_list) : sequence_(command_list) {}

  void replay(Goal goal, QueueState& queue, const std::byte* bytes,
              std::span<const Binding> bindings);

 private:
  // Each segment but the last is followed by an external block.
  struct Plan {
    std::deque<Segment> segments;
    std::vector<uint64_t> aliasing;
  };

  Plan& find_plan(jit::Log log, Segment::Patience patience);
  Plan& compiled_plan(QueueState& queue, Segment::Patience patience);
  void run_external(QueueState& queue, size_t block);

  BoundCommands sequence_;
  std::vector<std::unique_ptr<Plan>> plans_;  // The most recent first.
  uint64_t generation_ = 0;                   // Of the policy and the explainer, together.
  std::vector<QueueState::Use> external_uses_;
};

}  // namespace sarek::detail
