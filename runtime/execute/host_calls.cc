// The host's part in a queue's order: host events, and host calls, each of which ends in one.
#include <utility>

#include "runtime/execute/queue_state.h"

namespace sarek::detail {

void QueueState::add_host_call(std::function<absl::Status()> call, bool ends_by_itself) {
  const auto completion = std::make_shared<Completion>();
  completion->ends_by_itself = ends_by_itself;
  const ScheduleLock lock(device_->schedule_mutex);
  if (!wake_thread()) throw std::bad_alloc();
  waits_.push_back({++last_position_, {device_, nullptr, {}, completion}, 0});
  last_visible_ = last_position_;
  host_calls_.push_back({last_position_, std::move(call), completion});
}

bool QueueState::has_due_host_call() const {
  return !host_calls_.empty() && host_calls_.front().call &&
         (!is_blocked_ || issued_through() + 1 >= host_calls_.front().position);
}

// It may return having only come closer.
void QueueState::run_host_call(ScheduleLock& lock) {
  const uint64_t before = host_calls_.front().position - 1;
  const EventState earlier{nullptr, nullptr, {before, before}};
  if (!try_to_issue(lock, earlier.goal)) return;
  await_fence(lock, fence_of(lock, earlier));
  read_logs(lock, before);
  if (lock.run_due_callbacks()) return;
  std::function<absl::Status()> call = std::exchange(host_calls_.front().call, nullptr);
  const std::shared_ptr<Completion> completion = host_calls_.front().completion;
  lock.outside([&] {
    const jit::InCallback in_callback;
    absl::Status status;
    runs_host_call_ = true;
    status.Update(call_catching("a host call", [&] { status = call(); }));
    runs_host_call_ = false;
    {
      const ScheduleLock again(device_->schedule_mutex);
      host_calls_.pop_front();
    }
    complete_host_event(*device_, *completion, std::move(status));
    call = nullptr;  // What it owns may wait for this queue as it goes.
  });
}

bool QueueState::is_behind_host_call() const {
  if (waits_.empty()) return false;
  const EventState& event = waits_.front().event;
  return event.queue ? event.queue->is_behind_host_call() : event.completion->ends_by_itself;
}

bool QueueState::complete_host_event(DeviceState& device, Completion& event, absl::Status status) {
  std::vector<std::shared_ptr<QueueState>> blocked;
  const ScheduleLock lock(device.schedule_mutex);
  if (std::exchange(event.is_issued, true)) return false;
  event.status = std::move(status);
  blocked = std::exchange(device.blocked_queues, {}).living();
  for (const std::shared_ptr<QueueState>& queue : blocked) {
    queue->is_blocked_ = false;
    queue->wake_.notify_one();
  }
  device.host_event_completed.notify_all();
  return true;
}

void QueueState::await_host_event(DeviceState& device, ScheduleLock& lock) {
  if (lock.run_due_callbacks()) return;
  QueueState* const own = of_this_thread_;
  if (own != nullptr && &own->device() == &device && own->has_due_host_call())
    return own->run_host_call(lock);
  lock.wait(device.host_event_completed);
}

absl::Status QueueState::wait_for_host_event(const EventState& event) {
  ScheduleLock lock(event.device->schedule_mutex);
  while (!event.completion->is_issued) await_host_event(*event.device, lock);
  return event.completion->status;
}

}  // namespace sarek::detail
