// Runs plans on a queue's stream, for its window and for submissions alike. Where a fused launch
// cannot run, its members do, exactly once.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "jit/fusion/explain.h"
#include "runtime/execute/device_state.h"
#include "runtime/execute/stopwatch.h"
#include "runtime/execute/time_marks.h"
#include "runtime/profile/profile.h"
#include "runtime/schedule/plan_cache.h"
#include "sarek/queue.h"

namespace sarek::detail {

class Executor;

// Of a command that is no launch, or of a host event.
struct Completion {
  enum class Fencing : uint8_t { kNone, kPlain, kTimed };

  // Set before the command is queued.
  std::function<absl::Status(Executor&, const Command&)> action = nullptr;
  Fencing fencing = Fencing::kPlain;
  bool ends_by_itself = false;  // Of a host call's event.
  // Set by the time that it is issued.
  absl::Status status = {};
  EpochStream::Fence fence = nullptr;  // Null if the work is over.
  // A mark's moment is before its fence, by the time that its work was held back, and by a share of
  // the fusion that it lies in.
  double held_seconds = 0;
  EpochStream::Fence fusion_start = nullptr;
  double share_after = 0;
  bool is_issued SAREK_SCHEDULED = false;
  bool is_deferred SAREK_SCHEDULED =
      false;  // Its caller has gone, so an error is for the next wait.
};

// A driver's recording of some of a plan's nodes. It belongs to whoever owns the plan.
struct Replay {
  uint64_t plan_version = 0;
  int runs_until_recording = 0;
  std::shared_ptr<backends::Recording> recording;
  std::vector<backends::Dispatch> dispatches;
};

// Only the holder of its queue's turn uses it.
class Executor {
 public:
  using Nodes = std::span<const std::shared_ptr<PlanNode>>;
  using Storages = std::span<const jit::Storage* const>;

  // What has happened since the queue last took it.
  struct Report {
    QueueStatistics counts;
    std::vector<EpochStream::Fault> errors;
    jit::Decisions decisions;
  };

  Executor(DeviceState& device, std::unique_ptr<backends::Stream> made)
      : stream(*device.engine, std::move(made)),
        profile(Profile::from_environment({device.info.name, device.options.cpu_threads},
                                          device.fuser, device.sources)),
        device_(device) {}

  // For a window. Marks the commands that it has issued, and lets go of what they hold. Of those
  // that are not given, none has a position up to `horizon`.
  void issue(DependenceGraph::Commands commands, const PlanScope& scope, uint64_t horizon,
             uint64_t releases);

  // For a submission, whose plan has been compiled. If they fail, nothing has run. The caller has
  // the stream hold the buffers.
  absl::Status prepare(const Plan& plan, Nodes nodes, Replay& replay);
  absl::Status submit(const Plan& plan, Nodes nodes, Replay& replay);

  // Brings the report up to date with what the stream has seen end.
  void end_turn();
  // For the last turn: waits for everything, and writes the profile.
  void finish();

  EpochStream stream;
  TimeMarks marks{stream};
  Report report;
  const std::unique_ptr<Profile> profile;  // Usually null. Anybody may test for that.

 private:
  // In run_band.cc. Runs the band that `rest` begins with, if it has one that may run now, and
  // returns the number of its nodes.
  size_t run_band(const Plan& plan, Nodes rest);
  bool prepare_band(Nodes nodes, Storages folded);

  // Then their steps run as they are, with no trial or check in between.
  bool are_settled(Nodes nodes) const;
  void run(const std::shared_ptr<PlanNode>& node);
  void run_steps(const std::shared_ptr<PlanNode>& node);
  void run_members(const PlanNode& node, uint64_t members);
  void run_alone(jit::Members members, size_t member);
  void run_timed(const std::shared_ptr<jit::Trial>& trial, bool is_fused,
                 absl::FunctionRef<void()> work);
  // `work` issues that member, or all together, and returns whether it could.
  template <typename Work>
  bool profiled(jit::Members members, int member, const Work& work) {
    if (!profile) return work();
    bool has_run = false;
    stopwatch_.time([&] { return has_run = work(); },
                    [this, sample = profile->begin(members, member)](double seconds) {
                      profile->end(sample, seconds);
                    });
    return has_run;
  }
  void fall_back(PlanNode& node, size_t first_step, absl::Status cause);
  void record_failure(PlanNode& node, const absl::Status& cause);
  void report_refusal(const jit::Launch& launch, const absl::Status& cause);
  // What is `folded` gets no storage, and the node then needs packing again.
  absl::Status pack(PlanNode& node, bool runs_next, Storages folded = {});
  absl::Status pack_all(Nodes nodes);
  bool gather(const Plan& plan, Nodes nodes, Replay& replay);
  void record(Nodes nodes, Replay& replay);
  size_t run_recording(Nodes nodes, Replay& replay);
  void note_issue(const Plan& plan, PlanNode& node);

  void note_fusion(DependenceGraph::Commands commands, Nodes nodes);
  void issue_as_it_is(Command& command);
  void complete(Command& command);
  void release(Command& command);
  void advance();

  DeviceState& device_;
  Stopwatch stopwatch_{stream};
  PlanCache plans_{device_.fuser, 8192};
  std::vector<backends::Dispatch> band_;  // Of the one that is about to run.
  // Of issue(): the commands from the first that is still pending.
  DependenceGraph::Commands pending_;
  uint64_t horizon_ = 0;
};

// Gets the code for a node's steps. On an error, `failed` is the step without any.
absl::Status compile(PlanNode& node, size_t& failed);
// Adds what the audience has yet to hear of a node.
void explain(DeviceState& device, PlanNode& node, jit::Decisions& decisions);

}  // namespace sarek::detail
