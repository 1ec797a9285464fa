// A stretch of a submission's launches, grouped by the fuser and packed for the device.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "runtime/execute/queue_state.h"
#include "runtime/submission/bound_commands.h"

namespace sarek::detail {

// The blocks between two external ones. It belongs to one run, whose sequence it follows.
class Segment {
 public:
  using Patience = jit::Fuser::Patience;

  // Groups the blocks from `first` up to `end`.
  Segment(const BoundCommands& sequence, size_t first, size_t end, jit::Log log, Patience patience);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  size_t first() const { return first_; }
  size_t end() const { return end_; }

  // Whether it suits the sequence as that is now. Only groups with a changed launch are checked.
  bool holds(Patience patience) const;
  // The same, but where a verdict no longer holds, the fuser may give another with the same
  // outcome.
  bool mend(jit::Log log, Patience patience);

  // It holds. Gets the code for the launches that have changed. Returns false if a fused kernel has
  // none, so that a new plan is needed. Throws if another kernel has none.
  bool compile(Patience patience);
  // How many fused kernels have failed since the last call.
  int take_failures() { return std::exchange(failures_, 0); }
  // So that nothing is left to compile when a fusion stops holding.
  void compile_members() const;

  // Both need compile(). The first runs nothing.
  absl::Status prepare(QueueState& queue);
  absl::Status submit(QueueState& queue);

 private:
  // One launch for the device.
  struct Step {
    const jit::Launch* launch;
    size_t part;
    std::vector<std::byte> parameters = {};
    std::vector<backends::Binding> bindings = {};
    bool is_packed = false;
  };

  using Blocks = absl::InlinedVector<uint32_t, jit::Group::kLookahead>;

  // A group, and the steps that it makes: one, if it is fused.
  struct Part {
    Blocks offered;  // Those that the fuser saw.
    Blocks watched;  // The members, and then the outsiders.
    jit::Group group;
    std::shared_ptr<const jit::Fusion> fusion = nullptr;
    std::unique_ptr<jit::Launch> fused_launch = nullptr;
    std::vector<BoundCommands::Repeat> repeats = {};  // For which the fusion has left stores out.
    size_t first_step = 0;

    std::span<const uint32_t> members() const {
      return std::span(watched).first(group.members.size());
    }
    size_t step_count() const { return fusion ? 1 : group.members.size(); }
    bool is_on_trial() const { return fusion && fusion->trial && fusion->trial->is_open(); }
    bool awaits_verification() const { return fusion && fusion->awaits_verification(); }
    bool has_lost() const { return fusion && fusion->trial && fusion->trial->has_lost(); }
  };

  // What the device needs until it is done, apart from the buffers that a submit binds.
  using Necessities = std::vector<std::shared_ptr<const void>>;

  Part make_part(Blocks offered, jit::Log log, Patience patience);
  void add_steps(Part& part);
  void list_uses();
  bool is_outdated(Patience patience) const;
  bool keeps_its_kernels() const;
  bool has_changed(const Part& part,
                   uint64_t BoundCommands::Step::* stamp = &BoundCommands::Step::changed_at) const;
  bool holds(const Part& part) const;

  absl::Status make_ready(Executor& executor);
  void record(Executor& executor);
  void issue(QueueState::Turn& turn);
  void issue_on_trial(QueueState::Turn& turn);
  void issue_alone(size_t step, QueueState::Turn& turn);

  const BoundCommands& sequence_;
  jit::Fuser& fuser_;
  const size_t first_;
  const size_t end_;
  uint64_t compiled_at_ = 0;  // The sequence's clock when the steps last followed it.
  bool is_spoilt_ = false;    // A fused kernel has failed, lost its trial, or lacks a variant.
  bool is_pending_ = false;   // Some group waits for the background.
  uint64_t planned_at_;       // The fuser's progress then.
  bool is_on_trial_ = false;
  int failures_ = 0;

  std::vector<const jit::Kernel*> kernels_;  // By block.
  std::vector<uint32_t> blocks_;             // Those that have threads.
  std::vector<Part> parts_;
  jit::Launch scratch_;  // For the fuser to bind.
  std::vector<Step> steps_;
  std::vector<backends::Dispatch> dispatches_;  // By step.
  bool is_packed_ = false;
  uint64_t fused_count_ = 0;

  std::vector<uint32_t> stored_slots_;  // Those that need storage.
  std::vector<uint32_t> bound_slots_;   // Those that a submit may bind.
  std::vector<QueueState::Use> uses_;   // Those slots come first.
  std::shared_ptr<Necessities> necessities_ = std::make_shared<Necessities>();
  std::shared_ptr<backends::Recording> recording_;
  int submits_until_recording_;
};

}  // namespace sarek::detail
