// A stretch of a submission's launches, grouped by the fuser and packed for the device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/queue_state.h"
#include "runtime/submission/sequence.h"

namespace sarek::detail {

// The blocks between two external ones. It belongs to one run, whose sequence it follows.
class Segment {
 public:
  // Groups the blocks from `first` up to `end`.
  Segment(const Sequence& sequence, size_t first, size_t end, jit::Log log);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;

  size_t end() const { return end_; }

  // Whether it suits the sequence as that is now. Only groups with a changed launch are checked.
  bool holds() const;
  // The same, but where a verdict no longer holds, the fuser may give another with the same
  // outcome.
  bool mend(jit::Log log);

  // It holds. Gets the code for the launches that have changed. Returns false if a fused kernel has
  // none, which the fuser then knows. Throws if another kernel has none.
  bool compile(jit::Log log);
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

  // A group, and the steps that it makes: one, unless its fused kernel has failed.
  struct Part {
    size_t first;  // Among the launches.
    jit::Group group;
    std::shared_ptr<const jit::FusedKernel> fused;
    std::unique_ptr<jit::Launch> fused_launch = nullptr;
    size_t first_step = 0;
  };

  // What the device needs until it is done, apart from the buffers that a submit binds.
  using Necessities = std::vector<std::shared_ptr<const void>>;

  Part group_from(size_t first, jit::Log log) const;
  void add_steps(Part& part);
  void list_uses();
  bool keeps_its_kernels() const;
  bool has_changed(const Part& part, size_t count,
                   uint64_t Sequence::Step::* stamp = &Sequence::Step::changed_at) const;
  bool holds(const Part& part) const;
  jit::Members launches_from(size_t first) const;

  absl::Status make_ready(Issuer& issuer);
  void record(Issuer& issuer);
  void issue(QueueState::Turn& turn);
  void issue_alone(size_t step, QueueState::Turn& turn);

  const Sequence& sequence_;
  jit::Fuser& fuser_;
  const size_t first_;
  const size_t end_;
  uint64_t compiled_at_ = 0;  // The sequence's clock when the steps last followed it.
  bool is_spoilt_ = false;    // A fused kernel has failed.

  std::vector<const jit::Kernel*> kernels_;  // By block.
  // The launches that have threads, and their blocks.
  std::vector<const jit::Launch*> launches_;
  std::vector<uint32_t> blocks_;
  std::vector<Part> parts_;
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
