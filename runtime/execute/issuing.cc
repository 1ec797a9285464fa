// How a queue's commands get to its executor: goals, waits for other queues, and the turn.
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/execute/queue_state.h"

namespace sarek::detail {
namespace {

// A longer window is planned in pieces, of which the last quarter only tells what is to come.
constexpr size_t kMaxPlannedCommands = 4096;

}  // namespace

uint64_t QueueState::issued_through() const {
  uint64_t next = last_position_ + 1;
  if (!window_.empty()) next = window_[0].position;
  if (!waits_.empty()) next = std::min(next, waits_.front().position);
  return next - 1;
}

bool QueueState::is_met(const Goal& goal) const {
  return goal.is_of_ancestors ? !window_.holds(goal.through) : issued_through() >= goal.through;
}

// The other queue's work is older than the wait, so this recursion ends.
bool QueueState::resolve_first_wait(ScheduleLock& lock) {
  Wait wait = waits_.front();
  QueueState* const other = wait.event.queue.get();
  if (other != nullptr ? !other->try_to_issue(lock, other->with_followers(wait.event.goal))
                       : !wait.event.completion->is_issued)
    return false;
  Fence fence = other != nullptr ? other->fence_of(lock, wait.event) : nullptr;
  // Another thread may have resolved it meanwhile.
  if (!waits_.empty() && waits_.front().position == wait.position &&
      waits_.front().event.queue == wait.event.queue) {
    waits_.pop_front();
    if (other != nullptr)
      timeline_->depend_on({other->timeline_, wait.depends_through}, wait.position);
    if (other == nullptr && !wait.event.completion->status.ok())
      timeline_->add_error(wait.event.completion->status, wait.position);
    if (fence) fences_to_wait_for_.push_back(std::move(fence));
  }
  // It may be the last owner of the other queue.
  if (wait.event.queue.use_count() == 1) lock.without([&] { wait.event = {}; });
  return true;
}

bool QueueState::try_to_issue(ScheduleLock& lock, Goal goal) {
  while (!is_met(goal)) {
    while (!deferred_.empty() && is_met(deferred_.front())) deferred_.pop_front();
    // Goals are served in their order, so that launch counts do not depend on which thread does so.
    Goal next =
        !deferred_.empty() && deferred_.front().through <= goal.through ? deferred_.front() : goal;
    if (!waits_.empty() && waits_.front().position <= next.through) {
      if (resolve_first_wait(lock)) continue;
      const uint64_t before = waits_.empty() ? 0 : waits_.front().position - 1;
      if (window_.count_through(before) == 0 && !waits_.empty() && !can_resolve_first_wait()) {
        if (!std::exchange(is_blocked_, true)) device_->blocked_queues.add(weak_from_this());
        return is_met(goal);
      }
      next = {before, before};
    }
    if (is_turn_taken_) {
      lock.wait(turn_ended_);
    } else if (!is_met(next)) {
      issue_once(lock, next);
    }
  }
  return true;
}

// Whether no host event is in its way, in this queue or in one that it waits for.
bool QueueState::can_resolve_first_wait() const {
  const EventState& event = waits_.front().event;
  if (!event.queue) return event.completion->is_issued;
  const QueueState& other = *event.queue;
  return other.is_met(event.goal) || !other.is_blocked_;
}

void QueueState::issue(ScheduleLock& lock, const Goal& goal) {
  while (!try_to_issue(lock, goal)) await_host_event(*device_, lock);
}

// The turn is free, and no wait is in front of the goal.
void QueueState::issue_once(ScheduleLock& lock, const Goal& goal) {
  const uint64_t limit = waits_.empty() ? last_position_ : waits_.front().position - 1;
  const size_t seen = capacity_ == 0 ? 1 : window_.count_through(goal.end);
  window_.list(std::min(seen, kMaxPlannedCommands), in_turn_);
  const auto count = static_cast<uint32_t>(in_turn_.size());
  const auto due = static_cast<uint32_t>(window_.count_through(goal.through));
  PlanScope scope{std::min(due, count),
                  std::min<uint32_t>(count, window_.count_through(std::min(goal.end, limit))),
                  goal.is_of_ancestors && due <= count, count == window_.size()};
  if (due > count && count == kMaxPlannedCommands) scope.due -= count / 4;
  const uint64_t horizon =
      count < window_.size() ? std::min(limit, window_[count].position - 1) : limit;
  const uint64_t releases = Allocation::release_count();
  const auto work = [&](Executor& executor) {
    const bool has_marks = !executor.marks.empty();
    if (has_marks) executor.marks.begin_turn();
    executor.issue(in_turn_, scope, horizon, releases);
    if (has_marks) executor.marks.end_turn();
  };
  with_turn(lock, work, count);
}

// The work may issue the first `commands` of the window.
void QueueState::with_turn(ScheduleLock& lock, absl::FunctionRef<void(Executor&)> work,
                           size_t commands) {
  while (is_turn_taken_) lock.wait(turn_ended_);
  is_turn_taken_ = true;
  const absl::Cleanup ending = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { end_turn(commands); };
  std::vector<Fence> fences = std::exchange(fences_to_wait_for_, {});
  const uint64_t position = issued_through();
  lock.without([&] {
    const size_t waits = fences.size();
    for (const Fence& fence : std::exchange(fences, {})) executor_.stream.wait(*fence);
    executor_.stream.advance_to(position);
    if (waits != 0)
      executor_.stream.count_step(waits);  // A driver keeps them until they are flushed.
    work(executor_);
    executor_.end_turn();
  });
}

void QueueState::end_turn(size_t commands) {
  take_report(executor_.report);
  timeline_->complete = executor_.stream.complete_position();
  const bool has_moved_on = commands != 0 && window_[0].is_issued;
  window_.remove_issued(commands, [&](Command& command) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const std::shared_ptr<Completion> completion = std::move(command.completion);
    completion->is_issued = true;
    if (completion->is_deferred && !completion->status.ok())
      timeline_->add_error(completion->status, command.position);
  });
  // While the program issues its oldest commands by itself, the clock need not cut in.
  if (has_moved_on && !window_.empty()) timer_.waiting_since = Clock::now();
  is_turn_taken_ = false;
  turn_ended_.notify_all();
  if (timer_.sleeps && thread_.joinable()) arm_timer();
}

void QueueState::take_report(Executor::Report& report) {
  const auto [submitted, issued, fused, fallbacks] = std::exchange(report.counts, {});
  statistics_ = {statistics_.submitted + submitted, statistics_.issued + issued,
                 statistics_.fused + fused, statistics_.fallbacks + fallbacks};
  for (const auto& [status, position] : report.errors) timeline_->add_error(status, position);
  report.errors.clear();
  if (report.decisions.empty()) return;
  CriticalSection::run_outside(
      [device = device_, timeline = timeline_, decisions = std::exchange(report.decisions, {})] {
        const jit::InCallback in_callback;
        for (const policy::Decision& decision : decisions) {
          const absl::Status status =
              call_catching("the decision callback", [&] { device->explainer.publish(decision); });
          const ScheduleLock lock(device->schedule_mutex);
          if (!status.ok()) timeline->add_error(status, Timeline::kNever);
        }
      });
}

absl::Status call_catching(const char* who, absl::FunctionRef<void()> call) {
  try {
    call();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat(who, " threw: ", error.what()));
  } catch (...) {
    return absl::InternalError(absl::StrCat(who, " threw: an unknown exception"));
  }
}

}  // namespace sarek::detail
