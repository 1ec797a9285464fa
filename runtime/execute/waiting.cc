// How a queue's work is waited for, and how its errors and its kernels' messages come back.
#include <algorithm>
#include <cstdio>
#include <utility>

#include "policy/report.h"
#include "runtime/execute/queue_state.h"

namespace sarek::detail {
namespace {

// Empties the records. Launches that are still pending will add theirs later.
absl::StatusOr<std::string> take_messages(EpochStream& stream, const MessageChannel& channel,
                                          const jit::View& log) {
  if (!Allocation::of(log).has_storage()) return "";
  std::vector<ir::MessageRecord> records(1);
  const auto move = [&](auto transfer) {
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(records));
    absl::Status status = (stream.*transfer)({log.storage, {0, std::ssize(bytes)}}, {bytes});
    stream.drain();
    return status;
  };
  if (absl::Status status = move(&EpochStream::read); !status.ok()) return status;
  const auto count = static_cast<uint32_t>(records[0].text);
  if (count == 0) return "";
  records.resize(std::min(count, ir::message_capacity(channel.holds_failures)) + 1);
  if (absl::Status status = move(&EpochStream::read); !status.ok()) return status;
  std::string text = channel.spell(std::span(records).subspan(1));
  if (count >= records.size()) text += "[the rest of the kernels' output did not fit]\n";
  std::ranges::fill(records, ir::MessageRecord{});
  if (absl::Status status = move(&EpochStream::write); !status.ok()) return status;
  return text;
}

}  // namespace

QueueState::Log& QueueState::find_log(const std::shared_ptr<MessageChannel>& channel) {
  if (const auto known = std::ranges::find(logs_, channel, &Log::channel); known != logs_.end())
    return *known;
  const int64_t bytes =
      (ir::message_capacity(channel->holds_failures) + 1) * sizeof(ir::MessageRecord);
  return logs_.emplace_back(
      Log{channel, {std::make_shared<Allocation>(device_->engine, bytes), {0, bytes}}});
}

jit::View QueueState::log_of(const std::shared_ptr<MessageChannel>& channel) {
  const ScheduleLock lock(device_->schedule_mutex);
  return find_log(channel).records;
}

// That is the command that is pushed next.
void QueueState::note_writer(Log& log) {
  last_visible_ = log.last_writer = last_position_ + 1;
  log.first_writer = std::min(log.first_writer, log.last_writer);
  timeline_->first_unread = std::min(timeline_->first_unread, log.first_writer);
}

void QueueState::read_logs(ScheduleLock& lock, uint64_t through) {
  if (timeline_->first_unread > through) return;
  while (is_turn_taken_) lock.wait(turn_ended_);
  const uint64_t issued = issued_through();
  std::vector<Log> due;
  for (const Log& log : logs_) {
    if (log.first_writer <= through) due.push_back(log);
  }
  std::ranges::sort(due, {}, &Log::first_writer);
  with_turn(lock, [&](Executor& executor) {
    for (const Log& log : due) {
      const absl::StatusOr<std::string> text =
          take_messages(executor.stream, *log.channel, log.records);
      if (!text.ok()) {
        executor.report.errors.push_back({text.status(), Timeline::kNever});
      } else if (!log.channel->holds_failures) {
        std::fwrite(text->data(), 1, text->size(), stdout);
        std::fflush(stdout);
      } else if (!text->empty()) {
        executor.report.errors.push_back(
            {absl::AbortedError(text->substr(0, text->find('\n'))), log.first_writer});
      }
    }
  });
  for (const Log& read : due) {
    Log& log = find_log(read.channel);
    log.first_writer =
        log.last_writer > issued ? std::max(log.first_writer, issued + 1) : Timeline::kNever;
  }
  due.clear();
  // Its module is gone.
  std::erase_if(logs_, [](const Log& log) {
    return log.first_writer == Timeline::kNever && log.channel.use_count() == 1;
  });
  timeline_->first_unread = Timeline::kNever;
  for (const Log& log : logs_)
    timeline_->first_unread = std::min(timeline_->first_unread, log.first_writer);
}

QueueState::Fence QueueState::fence_of(ScheduleLock& lock, const EventState& event) {
  if (event.completion) return event.completion->fence;
  Fence fence;
  if (timeline_->complete < event.goal.through)
    with_turn(lock, [&](Executor& executor) {
      if (!executor.stream.is_synchronous())
        fence = executor.stream.fence_through(event.goal.through);
    });
  return fence;
}

// Retiring it reports its fault, once.
void QueueState::await_fence(ScheduleLock& lock, const Fence& fence) {
  if (executor_.stream.is_synchronous()) return;
  if (fence) lock.without([&] { fence->wait().IgnoreError(); });
  with_turn(lock, [&](Executor& executor) { executor.stream.retire(fence.get()); });
}

// A fault becomes known only when its own queue looks at its epochs.
void QueueState::collect_errors(ScheduleLock& lock, uint64_t through) {
  read_logs(lock, through);
  for (const Timeline::Point& point : timeline_->dependences()) {
    if (std::shared_ptr<QueueState> other = point.timeline->queue.lock()) {
      other->await_fence(lock, nullptr);
      other->read_logs(lock, point.position);
      if (other.use_count() == 1) lock.without([&] { other = nullptr; });
    }
  }
  timeline_->propagate_errors();
}

bool QueueState::is_done(const EventState& event) {
  ScheduleLock lock(device_->schedule_mutex);
  const Goal goal = with_followers(event.goal);
  if (!is_met(goal) && (executor_.stream.is_synchronous() || !try_to_issue(lock, goal))) {
    defer(lock, goal);
    return false;
  }
  if (executor_.stream.is_synchronous()) return true;
  bool is_over = true;
  if (const Fence fence = fence_of(lock, event)) lock.without([&] { is_over = fence->is_done(); });
  return is_over;
}

void QueueState::await(const EventState& event) {
  ScheduleLock lock(device_->schedule_mutex);
  const bool ends_window = executor_.profile && !event.completion && !is_met(event.goal);
  const Losses::Gap gap =
      last_visible_ > awaited_through_ ? Losses::Gap::kVisibleWait : Losses::Gap::kWait;
  issue(lock, with_followers(event.goal));
  await_fence(lock, fence_of(lock, event));
  if (ends_window) executor_.profile->losses.note_gap(gap);
}

absl::Status QueueState::wait(const EventState& event, bool peeks) {
  await(event);  // The decision callback has run once this returns.
  ScheduleLock lock(device_->schedule_mutex);
  collect_errors(lock, event.goal.through);
  if (peeks) return timeline_->error_through(event.goal.through);
  if (!event.goal.is_of_ancestors)
    awaited_through_ = std::max(awaited_through_, event.goal.through);
  return timeline_->take_error();
}

absl::Status QueueState::observe(const EventState& event) {
  {
    ScheduleLock lock(device_->schedule_mutex);
    last_visible_ = std::max(last_visible_, event.goal.through);
    if (timer_.sleeps) arm_timer();
    // A wait for another event is resolved without a turn, so with no command left nothing would
    // wake this.
    while (!is_met(event.goal) && window_.count_through(event.goal.through) != 0)
      lock.wait(turn_ended_);
  }
  return wait(event, true);
}

bool QueueState::has_visible_work() {
  const ScheduleLock lock(device_->schedule_mutex);
  return std::max(last_visible_, last_transfer_or_wait_) > awaited_through_;
}

void QueueState::report_counts(ScheduleLock& lock) {
  const QueueStatistics before = std::exchange(reported_, statistics_);
  const policy::LaunchCounts counts{reported_.submitted - before.submitted,
                                    reported_.issued - before.issued};
  lock.without([&] { policy::add_to_report(counts); });
}

void QueueState::drain_queues(DeviceState& device) {
  std::vector<std::shared_ptr<QueueState>> queues;
  ScheduleLock lock(device.schedule_mutex);
  queues = device.queues.living();
  for (const std::shared_ptr<QueueState>& queue : queues) {
    if (!queue->is_turn_taken_ && !queue->is_closed_)
      queue->with_turn(lock, [](Executor& executor) { executor.stream.drain(); });
  }
}

// Nobody may be left to complete a host event.
void QueueState::finish_before_exit() {
  ScheduleLock lock(device_->schedule_mutex);
  if (is_closed_) return;
  while (!try_to_issue(lock, everything()) && is_behind_host_call())
    await_host_event(*device_, lock);
  with_turn(lock, [](Executor& executor) { executor.finish(); });
  read_logs(lock, last_position_);
  report_counts(lock);
}

}  // namespace sarek::detail
