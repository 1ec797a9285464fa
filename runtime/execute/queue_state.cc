// How a queue accepts commands, and orders them with those of other queues.
#include "runtime/execute/queue_state.h"

#include <algorithm>
#include <utility>

namespace sarek::detail {

QueueState::QueueState(std::shared_ptr<DeviceState> device,
                       std::unique_ptr<backends::Stream> stream, const QueueOptions& options)
    : device_(std::move(device)),
      capacity_(device_->policy.environment().disables(policy::Item::kWindow) ? 0 : options.window),
      max_delay_(std::min<std::chrono::microseconds>(options.max_delay, std::chrono::hours(24))),
      issues_early_(device_->fuser.is_in_background && max_delay_ <= QueueOptions().max_delay),
      is_patient_(options.is_patient && !device_->fuser.is_in_background),
      executor_(*device_, std::move(stream)) {}

std::shared_ptr<QueueState> QueueState::make(std::shared_ptr<DeviceState> device,
                                             std::unique_ptr<backends::Stream> stream,
                                             const QueueOptions& options) {
  std::shared_ptr<QueueState> queue =
      owned_by_this_process(new QueueState(std::move(device), std::move(stream), options));
  DeviceState& owner = queue->device();
  queue->timeline_->queue = queue;
  queue->executor_.stream.on_shortage = [&owner] { drain_queues(owner); };
  jit::finish_at_exit(queue);
  const ScheduleLock lock(owner.schedule_mutex);
  owner.queues.add(queue);
  return queue;
}

// For the command that is pushed next.
void QueueState::record_use(const jit::View& view, bool writes) {
  Uses& uses = Allocation::of(view).uses;
  if (Allocation::of(view).is_exported()) last_visible_ = last_exported_use_ = last_position_ + 1;
  if (uses.record_if_alone(*timeline_, last_position_ + 1, writes)) return;
  const size_t known = conflicts_.size();
  uses.record({timeline_, last_position_ + 1}, view.bytes, writes, conflicts_);
  for (Uses::Conflict& conflict : std::span(conflicts_).subspan(known)) {
    conflict.storage = view.storage.get();
    conflict.is_of_write = writes;
  }
}

// The other queue gets an access of those bytes, so that it neither drops the stores to them nor
// issues more than they depend on.
void QueueState::add_waits_for_conflicts() {
  std::ranges::sort(conflicts_, {},
                    [](const Uses::Conflict& one) { return one.point.timeline.get(); });
  for (auto next = conflicts_.begin(); next != conflicts_.end();) {
    Timeline::Point last = next->point;
    std::vector<ViewUse> uses;
    for (; next != conflicts_.end() && next->point.timeline == last.timeline; ++next) {
      last.position = std::max(last.position, next->point.position);
      if (!next->is_ordered)
        uses.push_back(
            {{{std::shared_ptr<void>(), next->storage}, next->bytes}, next->is_of_write});
    }
    std::shared_ptr<QueueState> other = uses.empty() || last.timeline->complete >= last.position
                                            ? nullptr
                                            : last.timeline->queue.lock();
    if (!other) {
      timeline_->depend_on(last, last_position_ + 1);
      continue;
    }
    std::ranges::partition(uses, [](const ViewUse& use) { return !use.writes; });
    auto completion = std::make_shared<Completion>();
    const Goal goal =
        other->as_the_host_sees_it(other->push_access(Command::Kind::kAccess, uses, completion));
    waits_.push_back({last_position_ + 1,
                      {device_, std::move(other), goal, std::move(completion)},
                      last.position});
  }
  conflicts_.clear();
}

uint64_t QueueState::push(Command&& command) {
  if (!conflicts_.empty()) add_waits_for_conflicts();
  if (window_.empty() && capacity_ != 0 && timer_.batches == 0) timer_.waiting_since = Clock::now();
  command.position = ++last_position_;
  window_.push(std::move(command));
  return last_position_;
}

// Those that are only read come first. A submission's uses are too many to be worth listing.
Goal QueueState::push_access(Command::Kind kind, std::span<const ViewUse> uses,
                             std::shared_ptr<Completion> completion) {
  Command command{kind};
  for (size_t i = 0; kind != Command::Kind::kSubmission && i < uses.size(); ++i) {
    command.launch.views.push_back(uses[i].view);
    command.first_written += uses[i].writes ? 0 : 1;
  }
  command.completion = std::move(completion);
  const uint64_t position = push(std::move(command));
  return {position, position, kind == Command::Kind::kAccess};
}

// Exported memory may be a transfer's host side, or be looked at once a read has returned. No view
// tells of that, so a command that uses it is issued with all before it.
Goal QueueState::as_the_host_sees_it(const Goal& goal) const {
  return {goal.through, goal.end, last_exported_use_ <= issued_through()};
}

void QueueState::enqueue(Command&& launch, std::span<const LogParameter> logs) {
  jit::Launch& own = launch.launch;
  const jit::Kernel& kernel = *own.kernel;
  for (size_t id = 0; kernel.lets_addresses_escape && id < own.views.size(); ++id) {
    if (own.views[id].storage && kernel.uses[id].escapes)
      device_->addresses.note_escape(own.views[id]);
  }
  if (kernel.may_reach_anywhere())
    own.reached = std::make_shared<const std::vector<jit::View>>(device_->addresses.escaped());

  ScheduleLock lock(device_->schedule_mutex);
  for (const auto& [id, channel] : logs) note_writer(find_log(channel));
  for (size_t i = 0; own.reached && i < own.reached->size(); ++i)
    record_use((*own.reached)[i], true);
  const jit::Kernel::ParameterUse* use = kernel.uses.data();
  for (const jit::View& view : own.views) {
    if (view.storage && (use->reads || use->writes)) record_use(view, use->writes);
    ++use;
  }
  ++statistics_.submitted;
  const size_t waits = waits_.size();
  const uint64_t position = push(std::move(launch));
  // The other queue starts on that at once.
  if (waits_.size() != waits) {
    while (!waits_.empty() && waits_.front().position <= position && resolve_first_wait(lock))
      continue;
  }
  make_room(lock);
}

void QueueState::discard(jit::View view) {
  ScheduleLock lock(device_->schedule_mutex);
  if (window_.empty()) return;
  Command command{Command::Kind::kDiscard};
  command.launch.views.push_back(std::move(view));
  push(std::move(command));
  make_room(lock);
}

void QueueState::make_room(ScheduleLock& lock) {
  if (window_.size() > capacity_ && !is_blocked_) {
    const Goal goal{window_.overflow_through(capacity_), last_position_};
    if (!try_to_issue(lock, goal)) defer(lock, goal);
  }
  if (timer_.sleeps) arm_timer();
}

absl::StatusOr<EventState> QueueState::transfer(const ViewUse& use, HostSide host, bool waits) {
  EventState event{device_, shared_from_this(), {}, std::make_shared<Completion>()};
  event.completion->action = [host = std::move(host)](Executor& executor, const Command& command) {
    const jit::View& view = command.launch.views.front();
    return command.first_written == 0 ? executor.stream.write(view, host)
                                      : executor.stream.read(view, host);
  };
  ScheduleLock lock(device_->schedule_mutex);
  const bool would_run_kernels =
      executor_.stream.is_synchronous() && (!window_.empty() || is_turn_taken_);
  record_use(use.view, use.writes);
  event.goal =
      as_the_host_sees_it(push_access(Command::Kind::kAccess, {&use, 1}, event.completion));
  if (!waits) last_transfer_or_wait_ = last_position_;
  if (waits) {
    issue(lock, event.goal);
  } else if (would_run_kernels || !try_to_issue(lock, event.goal)) {
    event.completion->is_deferred = true;
    defer(lock, event.goal);
    return event;
  }
  if (!event.completion->status.ok()) return event.completion->status;
  return event;
}

EventState QueueState::timestamp(bool ends_fusion) {
  EventState event{device_, shared_from_this(), {}, std::make_shared<Completion>()};
  event.completion->fencing = Completion::Fencing::kTimed;
  ScheduleLock lock(device_->schedule_mutex);
  // Otherwise nothing would stamp it, or nothing could fuse across it anyway.
  if (!ends_fusion && !window_.empty() && !is_turn_taken_ &&
      (waits_.empty() || waits_.back().position < window_[window_.size() - 1].position)) {
    event.goal = everything();
    executor_.marks.add(last_position_, event.completion);
    // Its time would include all the time for which its work is held back.
    if (!executor_.stream.is_synchronous()) last_visible_ = last_position_;
    if (timer_.sleeps) arm_timer();
    return event;
  }
  const bool would_run_kernels = !ends_fusion && executor_.stream.is_synchronous() &&
                                 (!window_.empty() || !waits_.empty() || is_turn_taken_);
  event.goal = push_access(Command::Kind::kBarrier, {}, event.completion);
  if (would_run_kernels || !try_to_issue(lock, event.goal)) defer(lock, event.goal);
  return event;
}

EventState QueueState::record() {
  const ScheduleLock lock(device_->schedule_mutex);
  return {device_, shared_from_this(), everything()};
}

void QueueState::wait_for(const EventState& event) {
  ScheduleLock lock(device_->schedule_mutex);
  if (event.queue.get() == this) return;
  // A queue may get nothing but waits, so they overflow as commands do.
  constexpr size_t kMaxWaits = 4096;
  if (waits_.size() >= kMaxWaits && !is_blocked_) {
    try_to_issue(lock, {waits_[kMaxWaits / 2].position, last_position_});
    if (!is_turn_taken_) with_turn(lock, [](Executor& /*executor*/) {});  // It takes their fences.
  }
  last_transfer_or_wait_ = ++last_position_;
  if (event.queue && event.queue->timeline_->complete >= event.goal.through)
    return timeline_->depend_on({event.queue->timeline_, event.goal.through}, last_position_);
  waits_.push_back({last_position_, event, event.goal.through});
}

void QueueState::flush() {
  ScheduleLock lock(device_->schedule_mutex);
  if (const Goal goal = everything(); !try_to_issue(lock, goal)) defer(lock, goal);
}

// Any thread may run the action, but this one stays until it has.
absl::Status QueueState::run_action(ScheduleLock& lock, Command::Kind kind,
                                    std::span<const ViewUse> uses, Action action) {
  Completion completion;
  completion.action = [&action](Executor& executor, const Command& /*command*/) {
    return action(executor);
  };
  completion.fencing = Completion::Fencing::kNone;
  for (const auto& [view, writes] : uses) record_use(view, writes);
  const Goal goal = push_access(kind, uses, {std::shared_ptr<void>(), &completion});
  // If the host runs out of memory first, the command must not outlive its completion.
  const absl::Cleanup leaving = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    while (!completion.is_issued && is_turn_taken_) lock.wait(turn_ended_);
    if (!completion.is_issued) window_.cancel(goal.through);
  };
  issue(lock, goal);
  return completion.status;
}

absl::Status QueueState::access(std::span<const ViewUse> uses, Action action) {
  ScheduleLock lock(device_->schedule_mutex);
  return run_action(lock, Command::Kind::kAccess, uses,
                    [&, is_closed = is_closed_](Executor& executor) {
                      absl::Status status = action(executor);
                      if (is_closed) executor.stream.drain();  // Nobody else will wait.
                      return status;
                    });
}

absl::Status QueueState::submit(std::span<const ViewUse> uses, std::span<const LogParameter> logs,
                                Action action) {
  ScheduleLock lock(device_->schedule_mutex);
  if (is_closed_) return absl::FailedPreconditionError("the queue was destroyed during the submit");
  if (!window_.empty()) issue(lock, everything());
  for (const auto& [id, channel] : logs) {
    Log& log = find_log(channel);
    note_writer(log);
    record_use(log.records, true);
  }
  return run_action(lock, Command::Kind::kSubmission, uses, action);
}

void QueueState::add_report(Executor::Report report) {
  const ScheduleLock lock(device_->schedule_mutex);
  take_report(report);
}

std::shared_ptr<Recorder> QueueState::locked_recorder() {
  const ScheduleLock lock(device_->schedule_mutex);
  return recorder_;
}

bool QueueState::begin_capture(std::shared_ptr<Recorder> recorder) {
  const ScheduleLock lock(device_->schedule_mutex);
  if (is_captured_.exchange(true)) return false;
  recorder_ = std::move(recorder);
  return true;
}

void QueueState::end_capture() {
  const ScheduleLock lock(device_->schedule_mutex);
  is_captured_ = false;
  recorder_ = nullptr;
}

QueueStatistics QueueState::statistics() {
  const ScheduleLock lock(device_->schedule_mutex);
  return statistics_;
}

}  // namespace sarek::detail
