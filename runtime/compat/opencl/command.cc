#include "runtime/compat/opencl/command.h"

#include <algorithm>

namespace sarek::opencl {
namespace {

// None of `waits` is open. `event` may be null. Returns the command's status.
cl_int submit(CommandQueue& queue, const auto& waits, absl::FunctionRef<WorkSignature> work,
              bool blocks, Event* event) try {
  for (const auto& earlier : waits) {
    const cl_int status = earlier->known_status();
    if (status < 0) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (status != CL_COMPLETE && earlier->queue.get() != &queue)
      queue.own.wait(earlier->end.value());
  }
  const bool is_timed = event != nullptr && queue.is_profiled();
  if (is_timed) event->start = queue.mark_start(event->submitted_at);
  std::optional<sarek::Event> transfer = work(queue.own, !blocks);
  // The program takes all that precedes a blocking command to be done.
  if (blocks && queue.own.has_visible_work()) queue.own.finish();
  const uint64_t number = queue.next_number();
  if (blocks) queue.promise(number);
  if (event != nullptr) {
    event->number = number;
    event->end = is_timed   ? queue.mark_end(number, event->submitted_at)
                 : transfer ? *std::move(transfer)
                            : queue.own.record();
  }
  return blocks ? CL_COMPLETE : CL_SUBMITTED;
} catch (const Error& error) {
  queue.report(error);
  throw;
}

}  // namespace

Command::Command(cl_command_queue handle, cl_command_type type, cl_uint count,
                 const cl_event* wait_list, cl_event* event)
    : queue(find<CommandQueue>(handle)), context(*queue.context), type_(type), event_(event) {
  check_list(count, wait_list, CL_INVALID_EVENT_WAIT_LIST);
  for (cl_event earlier : std::span(wait_list, count)) {
    waits_.push_back(&find<Event>(earlier, CL_INVALID_EVENT_WAIT_LIST));
    context.check_same(waits_.back()->context);
    may_be_held_ |= waits_.back()->is_open() || waits_.back()->known_status() < 0;
  }
  if (context.open_events == 0) return;
  const std::lock_guard lock(context.mutex);
  may_be_held_ |= !queue.held.empty();
}

// With the context's mutex.
Command::Events Command::blockers() const {
  Events all = waits_;
  if (queue.held.empty()) return all;
  if (queue.is_in_order()) {
    all.push_back(queue.held.rbegin()->second);
  } else if (follows_all()) {
    for (auto at = queue.held.lower_bound(queue.last_to_follow_all); at != queue.held.end(); ++at)
      all.push_back(at->second);
  } else if (queue.held_barrier != nullptr) {
    all.push_back(queue.held_barrier);
  }
  return all;
}

Ref<Event> Command::hold_if_blocked(absl::FunctionRef<Work()> keep) {
  Ref<Event> event = make<Event>(queue, type_);
  std::function<cl_int(Event&)> later =
      [work = keep(), waits = std::vector<Ref<Event>>(waits_.begin(), waits_.end())](Event& own) {
        own.submitted_at = profiling_time();
        cl_int status = CL_SUCCESS;
        const cl_int code = serve([&] { status = submit(*own.queue, waits, work, false, &own); },
                                  "a command that was held back");
        return code != CL_SUCCESS ? code : status;
      };
  const std::lock_guard lock(context.mutex);
  const Events all = blockers();
  if (std::ranges::none_of(all, &Event::is_open)) return {};
  event->hold(all, std::move(later));
  if (follows_all()) queue.last_to_follow_all = queue.held_so_far;
  if (type_ == CL_COMMAND_BARRIER) queue.held_barrier = event.get();
  return event;
}

void Command::run(absl::FunctionRef<WorkSignature> work, absl::FunctionRef<Work()> keep,
                  bool blocks) {
  Ref<Event> event = may_be_held_ ? hold_if_blocked(keep) : nullptr;
  cl_int status = CL_QUEUED;
  if (!event) {
    if (event_ != nullptr) event = make<Event>(queue, type_);
    status = submit(queue, waits_, work, blocks, event.get());
    if (event) event->set_status(status);
  } else if (blocks) {
    status = event->wait();
  }
  if (blocks && status < 0) fail(status, "the command has failed, or one that it waits for");
  if (event_ != nullptr) *event_ = event->hand_out();
}

extern "C" {

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                   cl_event* event) {
  return serve([&] { Command(queue, CL_COMMAND_MARKER, count, waits, event).run_nothing(); });
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* waits,
                                    cl_event* event) {
  return serve([&] { Command(queue, CL_COMMAND_BARRIER, count, waits, event).run_nothing(); });
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
  return serve([&] {
    Command command(queue, CL_COMMAND_MARKER, 0, nullptr, event);
    require(event != nullptr, CL_INVALID_VALUE, "a marker needs an event");
    command.run_nothing();
  });
}

cl_int clEnqueueBarrier(cl_command_queue queue) {
  return clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr);
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event* waits) {
  return serve([&] {
    find<CommandQueue>(queue);
    require(count != 0 && waits != nullptr, CL_INVALID_VALUE, "there is no event to wait for");
    for (cl_event earlier : std::span(waits, count)) find<Event>(earlier);
    Command(queue, CL_COMMAND_BARRIER, count, waits, nullptr).run_nothing();
  });
}

}  // extern "C"

}  // namespace sarek::opencl
