// User events, and the commands that are held back behind them.
#include "runtime/compat/opencl/event.h"

namespace sarek::opencl {

void Event::hold(std::span<Event* const> blockers, std::function<cl_int(Event&)> submit) {
  gate_ = std::make_unique<Gate>(Gate{.place = ++queue->held_so_far, .submit = std::move(submit)});
  for (Event* blocker : blockers) {
    if (!blocker->is_open()) continue;
    blocker->gate_->dependents.emplace_back(this);
    ++gate_->blockers;
  }
  queue->held.emplace(gate_->place, this);
  ++context.open_events;
}

bool Event::leave_gate(cl_int status, Release& release) {
  std::vector<Ref<Event>> dependents;
  const std::lock_guard lock(context.mutex);
  if (!is_open()) return false;
  set_status(status);
  if (queue) queue->held.erase(gate_->place);
  if (queue && queue->held_barrier == this) queue->held_barrier = nullptr;
  dependents.swap(gate_->dependents);
  for (const Ref<Event>& dependent : dependents) {
    if (--dependent->gate_->blockers == 0) release.ready.push_back(dependent);
  }
  for (const Callback& callback : std::exchange(gate_->callbacks, {}))
    release.callbacks.emplace_back(this, callback);
  --context.open_events;
  context.event_resolved.notify_all();
  return true;
}

// Callbacks come last, since one may wait for a command that this has yet to submit.
void Event::set_user_status(cl_int status) {
  Release release;
  require(leave_gate(status, release), CL_INVALID_OPERATION,
          "the user event has its status already");
  for (; !release.ready.empty(); release.ready.pop_front()) {
    Event& next = *release.ready.front();
    next.leave_gate(std::exchange(next.gate_->submit, nullptr)(next), release);
  }
  for (const auto& [event, callback] : release.callbacks) event->call_when_due(callback);
}

extern "C" {

cl_event clCreateUserEvent(cl_context context, cl_int* code) {
  return serve(code, [&] { return make<Event>(find<Context>(context))->hand_out(); });
}

cl_int clSetUserEventStatus(cl_event handle, cl_int status) {
  return serve([&] {
    const Ref<Event> event = &find<Event>(handle);
    require(!event->queue, CL_INVALID_EVENT, "that is no user event");
    require(status <= CL_COMPLETE, CL_INVALID_VALUE, "a user event is complete, or has failed");
    event->set_user_status(status);
  });
}

}  // extern "C"

}  // namespace sarek::opencl
