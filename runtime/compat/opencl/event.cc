#include "runtime/compat/opencl/event.h"

#include "absl/container/inlined_vector.h"

namespace sarek::opencl {

Event::Event(Context& owner)
    : context(owner), type(CL_COMMAND_USER), status_(CL_SUBMITTED), gate_(new Gate{&owner}) {
  const std::lock_guard lock(context.mutex);
  ++context.open_events;
}

Event::Event(CommandQueue& its_queue, cl_command_type its_type)
    : context(*its_queue.context),
      queue(&its_queue),
      type(its_type),
      status_(CL_QUEUED),
      queued_at_(its_queue.is_profiled() ? profiling_time() : 0) {
  submitted_at = queued_at_;
}

Event::~Event() {
  if (!queue && is_open()) --context.open_events;
}

cl_int Event::conclude(const Error* failure) {
  cl_int known = CL_SUBMITTED;
  const cl_int outcome =
      failure != nullptr || queue->has_failed(number) ? CL_OUT_OF_RESOURCES : CL_COMPLETE;
  queue->promise(number);
  return status_.compare_exchange_strong(known, outcome) ? outcome : known;
}

cl_int Event::poll() {
  const cl_int status = known_status();
  if (status != CL_SUBMITTED || !queue) return status;
  return watch([&](const sarek::Event& own) {
    if (!queue->has_promised(number) && !queue->has_failed(number) && !own.done()) return false;
    return own.wait(), true;
  });
}

cl_int Event::wait() {
  if (is_open()) {
    const Watcher::Demand demand;
    std::unique_lock lock(context.mutex);
    context.event_resolved.wait(lock, [&] { return !is_open(); });
  }
  const cl_int status = known_status();
  return status != CL_SUBMITTED ? status
                                : watch([](const sarek::Event& own) { return own.wait(), true; });
}

cl_int Event::watch(absl::FunctionRef<bool(const sarek::Event&)> is_over) {
  try {
    return is_over(end.value()) ? conclude(nullptr) : known_status();
  } catch (const Error& error) {
    queue->report(error);
    serve([] { throw; }, "a command");
    return conclude(&error);
  }
}

// It is not open, or it is a user event.
void Event::call_when_due(const Callback& callback) {
  const auto call = [self = Ref(this), callback](cl_int status) {
    callback.function(self->handle(), status < 0 ? status : callback.status, callback.user_data);
  };
  if (const cl_int status = known_status(); status <= callback.status) return call(status);
  queue->watcher.add(end.value(), [this, call](const Error* failure) { call(conclude(failure)); });
}

void Event::add_callback(const Callback& callback) {
  if (is_open()) {
    const std::lock_guard lock(context.mutex);
    if (is_open() && known_status() > callback.status) return gate_->callbacks.push_back(callback);
  }
  call_when_due(callback);
}

extern "C" {

cl_int clRetainEvent(cl_event event) {
  return serve([&] { find<Event>(event).retain(); });
}

cl_int clReleaseEvent(cl_event event) {
  return serve([&] { find<Event>(event).release(); });
}

cl_int clWaitForEvents(cl_uint count, const cl_event* list) {
  return serve([&] {
    require(count != 0 && list != nullptr, CL_INVALID_VALUE, "there is no event to wait for");
    absl::InlinedVector<Ref<Event>, 4> events;
    for (cl_event handle : std::span(list, count)) {
      events.emplace_back(&find<Event>(handle));
      events.front()->context.check_same(events.back()->context);
    }
    bool has_failed = false;
    for (const Ref<Event>& event : events) has_failed |= event->wait() < 0;
    require(!has_failed, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "one of the events has failed");
  });
}

cl_int clGetEventInfo(cl_event handle, cl_event_info name, size_t room, void* to, size_t* size) {
  return serve([&] {
    Event& event = find<Event>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_EVENT_COMMAND_QUEUE:
        return answer.value<cl_command_queue>(event.queue ? event.queue->handle() : nullptr);
      case CL_EVENT_CONTEXT: return answer.value<cl_context>(event.context.handle());
      case CL_EVENT_COMMAND_TYPE: return answer.value<cl_command_type>(event.type);
      case CL_EVENT_COMMAND_EXECUTION_STATUS: return answer.value<cl_int>(event.poll());
      case CL_EVENT_REFERENCE_COUNT: return answer.value<cl_uint>(event.retained());
      default: refuse_query(name);
    }
  });
}

cl_int clSetEventCallback(cl_event handle, cl_int status, void (*function)(cl_event, cl_int, void*),
                          void* user_data) {
  return serve([&] {
    Event& event = find<Event>(handle);
    require(function != nullptr && status >= CL_COMPLETE && status <= CL_SUBMITTED,
            CL_INVALID_VALUE,
            "a callback needs a function, and is for CL_SUBMITTED, CL_RUNNING or CL_COMPLETE");
    event.add_callback({status, function, user_data});
  });
}

}  // extern "C"

}  // namespace sarek::opencl
