// Events of queues, and those that the host completes.
#include <utility>

#include "runtime/api/checks.h"
#include "runtime/debug/transcriber.h"
#include "runtime/execute/queue_state.h"

namespace sarek {
namespace detail {

struct HostEventState {
  explicit HostEventState(std::shared_ptr<DeviceState> device)
      : event{std::move(device), nullptr, {}, std::make_shared<Completion>()} {}
  ~HostEventState() {
    if (process.is_this_one())
      end(absl::AbortedError("a host event was dropped before it was completed"));
  }
  HostEventState(const HostEventState&) = delete;
  HostEventState& operator=(const HostEventState&) = delete;

  bool end(absl::Status status) const {
    return QueueState::complete_host_event(*event.device, *event.completion, std::move(status));
  }

  const OwningProcess process;
  const EventState event;
};

}  // namespace detail

Event::Event(detail::EventState state)
    : state_(std::make_shared<detail::EventState>(std::move(state))) {}

bool Event::done() const {
  if (!state_) return true;
  if (!state_->queue) {
    const detail::ScheduleLock lock(state_->device->schedule_mutex);
    if (!state_->completion->is_issued) return false;
  } else if (!state_->queue->is_done(*state_)) {
    return false;
  }
  if (state_->completion) wait();  // The caller is about to trust a transfer's bytes.
  return true;
}

void Event::wait() const {
  if (!state_) return;
  if (const auto& transcriber = state_->device->transcriber) transcriber->note_wait();
  detail::check(state_->queue ? state_->queue->wait(*state_)
                              : detail::QueueState::wait_for_host_event(*state_));
}

void Event::observe() const {
  if (!state_) return;
  detail::check(state_->queue ? state_->queue->observe(*state_)
                              : detail::QueueState::wait_for_host_event(*state_));
}

std::chrono::duration<double> Event::since(const Event& earlier) const {
  for (const Event* event : {&earlier, this}) {
    if (!event->state_ || !event->state_->completion ||
        event->state_->completion->fencing != detail::Completion::Fencing::kTimed)
      detail::fail(ErrorCode::kInvalidArgument,
                   "only events from Queue::timestamp() and mark() have a time");
  }
  if (state_->device != earlier.state_->device)
    detail::fail(ErrorCode::kInvalidArgument, "the two events belong to different devices");
  for (const Event* event : {&earlier, this}) {
    event->wait();
    const auto& fence = event->state_->completion->fence;
    if (!fence) detail::fail(ErrorCode::kOutOfMemory, "the host had no memory to take the time");
    detail::check(fence->wait());  // Its fault may have been reported already.
  }
  return std::chrono::duration<double>(detail::value_or_throw(
      detail::seconds_between(*earlier.state_->completion, *state_->completion)));
}

HostEvent::HostEvent(const Device& device)
    : state_(std::make_shared<detail::HostEventState>(detail::Access::state(device))) {}

Event HostEvent::event() const { return Event(detail::Access::state(*this)->event); }

void HostEvent::complete() const {
  if (!detail::Access::state(*this)->end(absl::OkStatus()))
    detail::fail(ErrorCode::kInvalidArgument, "the host event has been completed already");
}

void HostEvent::fail(const std::string& message) const {
  if (!detail::Access::state(*this)->end(absl::AbortedError("a host event failed: " + message)))
    detail::fail(ErrorCode::kInvalidArgument, "the host event has been completed already");
}

}  // namespace sarek
