// A queue's scheduler: when steps leave the window, in which groups, and after what.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "jit/compile/exit_gate.h"
#include "runtime/api/state.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/stopwatch.h"
#include "runtime/schedule/window.h"

namespace sarek::detail {

class Recorder;

// Thread-safe. A thread never waits for a second queue's lock, so queues may wait for each other.
// It holds none while it waits for the device, except to keep from running too far ahead of it.
class QueueState final : public jit::Unfinished, public std::enable_shared_from_this<QueueState> {
 public:
  using Fence = Executor::Fence;

  struct Use {
    jit::View view;
    bool writes;
  };

  // The stream, for launches that were grouped elsewhere and are one step of the queue.
  class Turn {
   public:
    Executor& executor() { return queue_.executor_; }
    QueueStatistics& statistics() { return queue_.statistics_; }
    jit::Log log() { return queue_.log(); }

    void issue(const jit::Launch& launch) { queue_.issue_alone(launch); }
    bool issue(const jit::Group& group, const jit::Fusion& fusion, const jit::Launch& fused) {
      return queue_.issue_as_tried(group, fusion, fused);
    }
    // For the next wait to throw.
    void report_refusal(const jit::Launch& launch, const absl::Status& cause) {
      queue_.report_refusal(launch, cause);
    }
    void report(absl::string_view what, const absl::Status& cause) { queue_.report(what, cause); }

   private:
    friend class QueueState;
    explicit Turn(QueueState& queue) : queue_(queue) {}

    QueueState& queue_;
  };

  static std::shared_ptr<QueueState> make(std::shared_ptr<DeviceState> device,
                                          std::unique_ptr<backends::Stream> stream,
                                          const QueueOptions& options);

  // Has the device's queues, other than `asking`, let go of the released memory that they hold. One
  // that is busy does so by itself.
  static void drain_queues(DeviceState& device, const QueueState* asking);

  DeviceState& device() const { return *device_; }

  void enqueue(jit::Launch&& launch);
  void discard(jit::View view);
  // Calls `launches`, which write to these logs, and has a later wait read them.
  void write_logs(std::span<const std::shared_ptr<MessageLog>> logs,
                  absl::FunctionRef<void()> launches);

  // These go straight to the stream, after just the steps that they depend on.
  absl::StatusOr<Fence> transfer(const Use& use, const HostSide& host);
  absl::Status external(std::span<const Use> uses, absl::FunctionRef<void(void*)> callback);
  // Returns once every queue is done with the view, and it has storage.
  absl::Status hand_out(const jit::View& view);

  // Issues everything, and calls `work` under the lock. If that fails, it has issued nothing.
  absl::Status take_turn(std::span<const Use> uses, absl::FunctionRef<absl::Status(Turn&)> work);
  void publish(std::vector<policy::Decision> decisions);
  void count_fallbacks(int count);

  // Who gets the calls in place of the queue. Null unless it is being captured.
  std::shared_ptr<Recorder> recorder() { return is_captured_ ? locked_recorder() : nullptr; }
  // Returns false if it is already.
  bool begin_capture(std::shared_ptr<Recorder> recorder);
  void end_capture();

  // Issues the steps up to `position`. The fence is null if they are over.
  Fence token_through(uint64_t position);
  // These issue everything.
  void flush();
  Fence end_batch(bool timed);
  absl::StatusOr<void*> share_stream();

  // Both wait. The second returns what has gone wrong since the last time that this was reported.
  void await(const Fence& fence);
  absl::Status wait(const Fence& fence);

  uint64_t last_position();

  QueueStatistics statistics();
  void count_batch(int change);

  // Finishes the work and stops the timer. Nothing is added afterwards.
  void close();
  void finish_before_exit() override;

 private:
  using Clock = std::chrono::steady_clock;
  class Lock;

  QueueState(std::shared_ptr<DeviceState> device, std::unique_ptr<backends::Stream> stream,
             const QueueOptions& options);

  void admit(jit::Launch&& launch);
  // Orders the stream after other queues' conflicting uses, and returns the position of this
  // queue's own last one.
  uint64_t follow_earlier_uses(const jit::View& view, bool writes);
  void follow(const Timeline::Point& other);
  void inherit_errors();
  // Those that a step up to `position` has written to.
  void read_logs(uint64_t position);
  std::shared_ptr<Recorder> locked_recorder();

  // These need the lock.
  void record_use(const jit::View& view, bool writes, bool waits);
  template <typename Step>
  void add(Step&& step);
  void add_finished_step(std::span<const Use> uses);
  void arm_timer();
  void issue_through(uint64_t position);
  void issue_group();
  // Fused or not, as the fusion's trial says. Returns false if the fused launch has failed.
  bool issue_as_tried(const jit::Group& group, const jit::Fusion& fusion, const jit::Launch& fused);
  // Whether the fused launch may run. SAREK_VERIFY has it compared with the members first.
  bool passes_verification(const jit::Group& group, const jit::Fusion& fusion,
                           const jit::Launch& fused);
  void issue_members(const jit::Group& group);
  void issue_alone(const jit::Launch& launch);
  void report_refusal(const jit::Launch& launch, const absl::Status& cause);
  void report(absl::string_view what, const absl::Status& cause);
  jit::Log log() { return device_->explainer.has_audience() ? &unpublished_ : nullptr; }
  void update_ledger();

  void run_timer();
  void issue_when_due();

  const std::shared_ptr<DeviceState> device_;
  const size_t capacity_;
  const std::chrono::microseconds max_delay_;
  const std::shared_ptr<Timeline> timeline_ = std::make_shared<Timeline>();

  std::atomic<bool> is_captured_ = false;
  // With the position of its first writer. The device's mutex for logs guards them.
  std::vector<std::pair<std::shared_ptr<MessageLog>, uint64_t>> logs_;

  std::mutex mutex_;
  std::shared_ptr<Recorder> recorder_;
  Window window_;
  jit::GroupMemo memo_;
  jit::Launch fused_;  // Kept for its memory.
  Executor executor_;
  Stopwatch stopwatch_{executor_};
  QueueStatistics statistics_;
  std::vector<policy::Decision> unpublished_;
  int batches_ = 0;
  Clock::time_point waiting_since_;
  bool timer_sleeps_ = false;  // Without a deadline, so that it must be woken.
  bool closed_ = false;
  std::condition_variable timer_wake_;
  std::thread timer_;
};

// The fence is destroyed first, since it needs the queue's device.
struct EventState {
  std::shared_ptr<QueueState> queue;
  uint64_t position = 0;
  QueueState::Fence fence = nullptr;  // Stands in for the position if the work has been issued.
  bool is_timed = false;

  QueueState::Fence issue() const { return fence ? fence : queue->token_through(position); }
};

}  // namespace sarek::detail
