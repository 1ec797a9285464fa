// A queue's own thread. It issues what nobody waits for, runs host calls, and sees to it that no
// command is held back for too long.
#include <algorithm>
#include <system_error>
#include <utility>

#include "runtime/execute/queue_state.h"

namespace sarek::detail {
namespace {

using std::chrono::microseconds;

// Between two looks at a busy queue. Each costs a few microseconds, where it shares a core.
constexpr microseconds kShortestInterval{50};
constexpr microseconds kLongestInterval{1600};

}  // namespace

// Returns false if there is no thread to be had.
bool QueueState::wake_thread() {
  timer_.sleeps = false;
  wake_.notify_one();
  if (thread_.joinable() || is_closed_) return !is_closed_;
  try {
    thread_ = std::thread([this] { run_thread(); });
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

void QueueState::defer(ScheduleLock& lock, const Goal& goal) {
  const auto next = std::ranges::lower_bound(deferred_, goal.through, {}, &Goal::through);
  if (next != deferred_.end() && next->through == goal.through) {
    if (next->is_of_ancestors && !goal.is_of_ancestors) *next = goal;
    return;
  }
  if (next != deferred_.end() && !deferred_.back().is_of_ancestors) return;
  deferred_.insert(next, goal);
  if (!wake_thread()) try_to_issue(lock, goal);
}

bool QueueState::is_timer_idle() const {
  return timer_.batches > 0 || is_blocked_ || (is_patient_ && last_visible_ <= issued_through());
}

// Without a thread, the commands go with the next wait.
void QueueState::arm_timer() {
  if (!window_.empty() && !is_timer_idle()) wake_thread();
}

void QueueState::count_batch(int change) {
  const ScheduleLock lock(device_->schedule_mutex);
  timer_.batches += change;
  if (window_.empty()) return;
  timer_.waiting_since = Clock::now();
  if (timer_.sleeps) arm_timer();
}

void QueueState::run_thread() {
  of_this_thread_ = this;
  for (bool is_closed = false; !is_closed;) {
    const absl::Status status = call_catching("the queue's thread", [&] {
      if (orphaned_) finish_and_stop();
      ScheduleLock lock(device_->schedule_mutex);
      while (!deferred_.empty() && is_met(deferred_.front())) deferred_.pop_front();
      is_closed = is_closed_;
      if (is_closed) return;
      if (has_due_host_call()) return run_host_call(lock);
      if (deferred_.empty() || is_blocked_) return run_timer(lock);
      try_to_issue(lock, deferred_.front());
    });
    if (status.ok()) continue;
    {
      const ScheduleLock lock(device_->schedule_mutex);
      timeline_->add_error(status, Timeline::kNever);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));  // The host is out of memory.
  }
  of_this_thread_ = nullptr;
  if (!orphaned_) return;
  thread_.detach();
  // A driver must not be taken down while the process exits.
  if (const jit::ExitPass pass; pass.is_valid()) std::exchange(orphaned_, nullptr);
}

// The thread is stopped even if the host has no memory left to finish the work.
void QueueState::finish_and_stop() {
  ScheduleLock lock(device_->schedule_mutex);
  const absl::Cleanup stopping = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    is_closed_ = true;
    timeline_->close();
    wake_.notify_one();
  };
  issue(lock, everything());
  with_turn(lock, [](Executor& executor) { executor.finish(); });
  collect_errors(lock, last_position_);
  report_counts(lock);
}

void QueueState::close() {
  if (!process_.is_this_one()) return;
  if (of_this_thread_ == this) {
    orphaned_ = shared_from_this();
    return;
  }
  const absl::Cleanup joining = [&] {
    if (thread_.joinable()) thread_.join();
  };
  finish_and_stop();
}

// The most that fusing the last launches with one that is yet to come could save.
QueueState::Clock::duration QueueState::worth_holding() const {
  double seconds = 0;
  const size_t count = std::min(window_.size(), jit::FusionGroup::kMaxMembers);
  for (size_t index = window_.size() - count; index < window_.size(); ++index) {
    if (window_[index].kind == Command::Kind::kLaunch)
      seconds += jit::estimate_time(window_[index].launch);
  }
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(std::min(seconds, 1.0)));
}

// It looks at a queue in use now and then, so that launching costs neither a clock nor a wake-up,
// which might also cost the host its core.
void QueueState::run_timer(ScheduleLock& lock) {
  const Clock::time_point now = Clock::now();
  const bool has_grown = std::exchange(timer_.seen_position, last_position_) != last_position_;
  // A program that waits for its launches by itself needs fewer looks.
  const bool has_issued =
      std::exchange(timer_.seen_issued, statistics_.issued) != statistics_.issued || is_turn_taken_;
  if (has_grown || has_issued) timer_.quiet_since = now;
  timer_.interval = std::clamp<Clock::duration>(has_issued ? 2 * timer_.interval : timer_.interval,
                                                kShortestInterval, kLongestInterval);
  const Clock::time_point next_look =
      now + (issues_early_ ? timer_.interval : std::max(max_delay_, kShortestInterval));

  if (window_.empty() || is_turn_taken_ || is_timer_idle()) {
    timer_.sleeps = !(has_grown || has_issued) || is_timer_idle();
    return timer_.sleeps ? lock.wait(wake_) : lock.wait_until(wake_, next_look);
  }
  timer_.sleeps = false;
  const Clock::time_point deadline = timer_.waiting_since + max_delay_;
  bool is_due = now >= deadline;
  // A host that has only lost its core to the compiler is not quiet.
  if (!is_due && issues_early_ && !device_->fuser.worker.is_busy() &&
      now >= timer_.quiet_since + std::max(timer_.interval, worth_holding())) {
    with_turn(lock, [&](Executor& executor) { is_due = executor.stream.is_idle(); });
    if (timer_.seen_position != last_position_ || timer_.batches > 0 || is_closed_ ||
        !deferred_.empty() || !host_calls_.empty())
      return;
  }
  if (!is_due) return lock.wait_until(wake_, std::min(deadline, next_look));
  timer_.interval /= 4;
  const Goal goal = everything();
  if (!try_to_issue(lock, goal)) defer(lock, goal);
  timer_.seen_issued = statistics_.issued;
}

}  // namespace sarek::detail
