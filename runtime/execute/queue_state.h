// A queue: which commands leave its window when, and after what.
//
// Commands are accepted under the device's schedule mutex. They are issued by whichever thread
// needs them, which takes the queue's *turn* for that. The turn is no lock: its holder lets go of
// the mutex while it plans, compiles and runs, so other threads go on launching. No thread waits
// for a turn while it has one.
//
// Work that nobody waits for is left to the queue's own thread. On a device whose streams finish
// their work within the call, that thread is what makes the queue asynchronous.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <thread>

#include "ir/support/process.h"
#include "jit/compile/exit_gate.h"
#include "runtime/execute/executor.h"
#include "runtime/launch/kernel_state.h"
#include "runtime/schedule/window.h"

namespace sarek::detail {

class Recorder;

// Commands that are to be issued: all up to `through`, or only that one and what it depends on.
struct Goal {
  uint64_t through = 0;
  uint64_t end = 0;  // Those up to here may fuse with them.
  bool is_of_ancestors = false;
};

// What an Event refers to. The completion goes first, since its fence needs the device.
struct EventState {
  std::shared_ptr<DeviceState> device;
  std::shared_ptr<QueueState> queue;  // Null for a host event.
  Goal goal = {};
  std::shared_ptr<Completion> completion = nullptr;  // Null for a point between two commands.
};

struct ViewUse {
  jit::View view;
  bool writes;
};

// Turns an exception from the program's own code into an error.
absl::Status call_catching(const char* who, absl::FunctionRef<void()> call);

// Thread-safe. Calls wait for the host events that their work is behind, unless they say otherwise.
class QueueState final : public jit::Unfinished, public std::enable_shared_from_this<QueueState> {
 public:
  using Fence = EpochStream::Fence;
  using Action = absl::FunctionRef<absl::Status(Executor&)>;

  static std::shared_ptr<QueueState> make(std::shared_ptr<DeviceState> device,
                                          std::unique_ptr<backends::Stream> stream,
                                          const QueueOptions& options);

  // Has the device's queues let go of the released memory that they hold. One that is busy does so
  // by itself.
  static void drain_queues(DeviceState& device);
  // Returns false if it had been completed.
  static bool complete_host_event(DeviceState& device, Completion& event, absl::Status status);
  static absl::Status wait_for_host_event(const EventState& event);

  DeviceState& device() const { return *device_; }

  // These do not wait for host events. The launch has this queue's logs.
  void enqueue(Command&& launch, std::span<const LogParameter> logs = {});
  void discard(jit::View view);
  // Issues what the transfer depends on. Unless `waits`, kernels are left to the queue's thread.
  absl::StatusOr<EventState> transfer(const ViewUse& use, HostSide host, bool waits);
  EventState timestamp(bool ends_fusion);
  EventState record();
  // Later commands wait for an event of this device.
  void wait_for(const EventState& event);
  // Unless it `ends_by_itself`, it waits for the program, and so exit does not wait for it.
  void add_host_call(std::function<absl::Status()> call, bool ends_by_itself = true);
  void flush();

  // Calls `action` with the turn, after the commands that touch those views.
  absl::Status access(std::span<const ViewUse> uses, Action action);
  // The same after all commands, for launches that were planned elsewhere.
  absl::Status submit(std::span<const ViewUse> uses, std::span<const LogParameter> logs,
                      Action action);
  // This queue's records of a channel.
  jit::View log_of(const std::shared_ptr<MessageChannel>& channel);
  // For decisions and failures that were found outside a turn.
  void add_report(Executor::Report report);

  // All three are for this queue's events. The first never waits for a kernel. The last returns
  // what has gone wrong since the last time that this was reported, which it does unless it
  // `peeks`.
  bool is_done(const EventState& event);
  void await(const EventState& event);
  absl::Status wait(const EventState& event, bool peeks = false);
  absl::Status observe(const EventState& event);
  absl::Status finish() { return wait(record()); }
  bool has_visible_work();

  // Who gets the calls in place of the queue. Null unless it is being captured.
  std::shared_ptr<Recorder> recorder() { return is_captured_ ? locked_recorder() : nullptr; }
  // Returns false if it is already.
  bool begin_capture(std::shared_ptr<Recorder> recorder);
  void end_capture();

  // Whether this thread is running one of its host calls, which later work is behind.
  bool is_in_host_call() const { return of_this_thread_ == this && runs_host_call_; }

  QueueStatistics statistics();
  void count_batch(int change);

  // Finishes the work and stops the thread. Nothing is added afterwards. In a callback on that
  // thread it returns at once, and the thread does so afterwards.
  void close();
  void finish_before_exit() override;

 private:
  using Clock = std::chrono::steady_clock;

  // Commands from `position` on come after the event.
  struct Wait {
    uint64_t position;
    EventState event;
    uint64_t depends_through;  // The last of the other queue's commands whose errors count.
  };

  struct HostCall {
    uint64_t position;
    std::function<absl::Status()> call;  // Null while it runs.
    std::shared_ptr<Completion> completion;
  };

  struct Log {
    std::shared_ptr<MessageChannel> channel;
    jit::View records;
    uint64_t first_writer = Timeline::kNever;  // Since it was last read.
    uint64_t last_writer = 0;
  };

  QueueState(std::shared_ptr<DeviceState> device, std::unique_ptr<backends::Stream> stream,
             const QueueOptions& options);

  // Accepting commands: queue_state.cc.
  void record_use(const jit::View& view, bool writes) SAREK_NEEDS_SCHEDULE;
  void add_waits_for_conflicts() SAREK_NEEDS_SCHEDULE;
  uint64_t push(Command&& command) SAREK_NEEDS_SCHEDULE;
  Goal push_access(Command::Kind kind, std::span<const ViewUse> uses,
                   std::shared_ptr<Completion> completion) SAREK_NEEDS_SCHEDULE;
  Goal as_the_host_sees_it(const Goal& goal) const SAREK_NEEDS_SCHEDULE;
  absl::Status run_action(ScheduleLock& lock, Command::Kind kind, std::span<const ViewUse> uses,
                          Action action) SAREK_NEEDS_SCHEDULE;
  void make_room(ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;
  std::shared_ptr<Recorder> locked_recorder();

  // Issuing them: issuing.cc.
  uint64_t issued_through() const SAREK_NEEDS_SCHEDULE;
  Goal everything() const SAREK_NEEDS_SCHEDULE { return {last_position_, last_position_}; }
  // An event does not end a fusion.
  Goal with_followers(const Goal& goal) const SAREK_NEEDS_SCHEDULE {
    return goal.is_of_ancestors ? goal : Goal{goal.through, last_position_};
  }
  bool is_met(const Goal& goal) const SAREK_NEEDS_SCHEDULE;
  // Returns false, having issued all that it can, if a host event is in the way.
  bool try_to_issue(ScheduleLock& lock, Goal goal) SAREK_NEEDS_SCHEDULE;
  void issue(ScheduleLock& lock, const Goal& goal) SAREK_NEEDS_SCHEDULE;
  void issue_once(ScheduleLock& lock, const Goal& goal) SAREK_NEEDS_SCHEDULE;
  bool resolve_first_wait(ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;
  bool can_resolve_first_wait() const SAREK_NEEDS_SCHEDULE;
  void with_turn(ScheduleLock& lock, absl::FunctionRef<void(Executor&)> work,
                 size_t commands = 0) SAREK_NEEDS_SCHEDULE;
  void end_turn(size_t commands) SAREK_NEEDS_SCHEDULE;
  void take_report(Executor::Report& report) SAREK_NEEDS_SCHEDULE;

  // Waiting for them: waiting.cc. The event has been issued.
  Fence fence_of(ScheduleLock& lock, const EventState& event) SAREK_NEEDS_SCHEDULE;
  void await_fence(ScheduleLock& lock, const Fence& fence) SAREK_NEEDS_SCHEDULE;
  void collect_errors(ScheduleLock& lock, uint64_t through) SAREK_NEEDS_SCHEDULE;
  Log& find_log(const std::shared_ptr<MessageChannel>& channel) SAREK_NEEDS_SCHEDULE;
  void note_writer(Log& log) SAREK_NEEDS_SCHEDULE;
  void read_logs(ScheduleLock& lock, uint64_t through) SAREK_NEEDS_SCHEDULE;
  void report_counts(ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;

  // The host's part: host_calls.cc.
  bool has_due_host_call() const SAREK_NEEDS_SCHEDULE;
  void run_host_call(ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;
  bool is_behind_host_call() const SAREK_NEEDS_SCHEDULE;
  // Returns when some host event may have been completed. Meanwhile it does what only this thread
  // can: its callbacks that are due and, if it is a queue's own, that queue's host calls.
  static void await_host_event(DeviceState& device, ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;

  // The queue's own thread: queue_thread.cc.
  void defer(ScheduleLock& lock, const Goal& goal) SAREK_NEEDS_SCHEDULE;
  bool is_timer_idle() const SAREK_NEEDS_SCHEDULE;
  void arm_timer() SAREK_NEEDS_SCHEDULE;
  bool wake_thread() SAREK_NEEDS_SCHEDULE;
  void run_thread();
  void finish_and_stop();
  void run_timer(ScheduleLock& lock) SAREK_NEEDS_SCHEDULE;
  Clock::duration worth_holding() const SAREK_NEEDS_SCHEDULE;

  const OwningProcess process_;
  const std::shared_ptr<DeviceState> device_;
  const size_t capacity_;
  const std::chrono::microseconds max_delay_;
  const bool issues_early_;  // When the host has gone quiet and the device is idle.
  const bool is_patient_;    // Time issues only what is visible.
  const std::shared_ptr<Timeline> timeline_ = std::make_shared<Timeline>();
  std::atomic<bool> is_captured_ = false;

  // These are for the holder of the turn.
  Executor executor_;
  std::vector<Command*> in_turn_;

  Window window_ SAREK_SCHEDULED;
  uint64_t last_position_ SAREK_SCHEDULED = 0;
  uint64_t last_exported_use_ SAREK_SCHEDULED = 0;
  // What Queue::has_visible_work() counts. Only the first kind needs time to issue it: a transfer
  // is issued anyway, and a wait shows nothing by itself.
  uint64_t last_visible_ SAREK_SCHEDULED = 0;
  uint64_t last_transfer_or_wait_ SAREK_SCHEDULED = 0;
  uint64_t awaited_through_ SAREK_SCHEDULED = 0;
  std::deque<Wait> waits_ SAREK_SCHEDULED;
  std::vector<Fence> fences_to_wait_for_ SAREK_SCHEDULED;  // At the start of the next turn.
  std::vector<Uses::Conflict> conflicts_ SAREK_SCHEDULED;  // Of the command that is being accepted.
  std::deque<Goal> deferred_ SAREK_SCHEDULED;              // By `through`.
  std::deque<HostCall> host_calls_ SAREK_SCHEDULED;
  std::vector<Log> logs_ SAREK_SCHEDULED;
  std::shared_ptr<Recorder> recorder_ SAREK_SCHEDULED;
  QueueStatistics statistics_ SAREK_SCHEDULED;
  QueueStatistics reported_ SAREK_SCHEDULED;
  bool is_turn_taken_ SAREK_SCHEDULED = false;
  bool is_blocked_ SAREK_SCHEDULED = false;  // By a host event, since the last was completed.
  bool is_closed_ SAREK_SCHEDULED = false;
  std::condition_variable turn_ended_;

  struct Timer {
    int batches = 0;
    bool sleeps = true;  // Without a deadline, so that it must be woken.
    Clock::time_point waiting_since;
    // What it last saw, and since when.
    uint64_t seen_position = 0;
    uint64_t seen_issued = 0;
    Clock::time_point quiet_since;
    Clock::duration interval = {};  // Between its looks.
  };
  Timer timer_ SAREK_SCHEDULED;
  std::condition_variable wake_;
  std::thread thread_;  // Started under the lock.
  // Only that thread uses these two.
  std::shared_ptr<QueueState> orphaned_;  // By a callback.
  bool runs_host_call_ = false;
  static inline thread_local QueueState* of_this_thread_ = nullptr;
};

}  // namespace sarek::detail
