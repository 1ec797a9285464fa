// Streams, which are the library's queues, and their events.
#include <nanobind/stl/optional.h>

#include <bit>

#include "runtime/python/extension/bindings.h"
#include "runtime/python/extension/state.h"

namespace sarek::python {
namespace {

struct EventHandle {
  const Event& get() const {
    device->check_process();
    return event;
  }

  OpenDevice* device;
  std::shared_ptr<StreamState> stream;
  Event event;
};

const std::shared_ptr<StreamState>& usable(const StreamHandle& stream) {
  stream.device->check_process();
  return stream.state;
}

bool is_idle(const std::shared_ptr<StreamState>& stream) {
  const WithoutGil released;
  return stream->queue.record().done();
}

// Those that Python has dropped, and that have nothing left to wait for. Asking starts their work.
void retire_streams(OpenDevice& device) {
  const std::vector<std::shared_ptr<StreamState>> all = device.streams;
  for (size_t i = 1; i < all.size(); ++i) {
    if (all[i].use_count() > 2 || !is_idle(all[i]) || std::erase(device.streams, all[i]) == 0)
      continue;
    add_to(device.of_dropped_streams, all[i]->queue.statistics());
  }
}

void make_stream(StreamHandle* self, const DeviceHandle& device, size_t window,
                 std::optional<uintptr_t> native) {
  const Device& owner = device.open->get();
  retire_streams(*device.open);
  const QueueOptions options{.window = window, .is_patient = true};
  Queue queue =
      native ? Queue::adopt(owner, std::bit_cast<void*>(*native), options) : Queue(owner, options);
  new (self) StreamHandle{
      device.open, device.open->streams.emplace_back(new StreamState{std::move(queue), window})};
}

// An error in one does not keep the others from being waited for.
void finish_all_streams(const DeviceHandle& device) {
  device.open->check_process();
  std::exception_ptr first;
  for (const auto& stream : std::vector(device.open->streams)) {
    try {
      finish(stream);
    } catch (const Error&) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

// For memory that comes with the stream that writes it.
void finish_native_stream(const DeviceHandle& device, uintptr_t native) {
  interruptibly([owner = device.open->get(), native] {
    Queue::adopt(owner, std::bit_cast<void*>(native)).timestamp().wait();
  });
}

}  // namespace

void await(const std::shared_ptr<StreamState>& stream, std::function<void(Queue&)> work) {
  if (const std::shared_future<void> earlier = stream->interrupted; earlier.valid()) {
    interruptibly([earlier] { earlier.wait(); });
    stream->interrupted = {};
    earlier.get();
  }
  const auto promise = std::make_shared<std::promise<void>>();
  const std::shared_future<void> outcome = promise->get_future();
  try {
    run_interruptibly([stream, promise, own = std::move(work)] {
      try {
        own(stream->queue);
        promise->set_value();
      } catch (...) {
        promise->set_exception(std::current_exception());
      }
    });
  } catch (const nb::python_error&) {
    stream->interrupted = outcome;
    throw;
  }
  outcome.get();
}

void finish(const std::shared_ptr<StreamState>& stream) {
  await(stream, [](Queue& queue) { queue.finish(); });
  stream->unawaited = 0;
}

void bind_streams(nb::module_& module) {
  module.def("finish_all_streams", finish_all_streams);
  module.def("finish_native_stream", finish_native_stream);
  nb::class_<EventHandle>(module, "Event")
      .def("wait",
           [](const EventHandle& self) {
             await(self.stream, [event = self.get()](Queue& /*own*/) { event.wait(); });
           })
      .def("done",
           [](const EventHandle& self) {
             const Event& event = self.get();
             const WithoutGil released;
             return event.done();
           })
      .def("seconds_since", [](const EventHandle& self, const EventHandle& earlier) {
        return interruptibly(
            [end = self.get(), start = earlier.get()] { return end.since(start).count(); });
      });
  nb::class_<StreamHandle>(module, "Stream")
      .def("__init__", make_stream, nb::arg(), nb::arg(), nb::arg().none())
      .def("_finish", [](const StreamHandle& self) { finish(usable(self)); })
      .def("_is_idle", [](const StreamHandle& self) { return is_idle(usable(self)); })
      .def("_flush",
           [](const StreamHandle& self) {
             await(usable(self), [](Queue& queue) { queue.flush(); });
           })
      .def("_mark",
           [](const StreamHandle& self) {
             return EventHandle{self.device, self.state, interruptibly([stream = usable(self)] {
                                  return stream->queue.mark();
                                })};
           })
      .def("_wait",
           [](const StreamHandle& self, const EventHandle& event) {
             interruptibly(
                 [stream = usable(self), after = event.get()] { stream->queue.wait(after); });
           })
      .def("_native", [](const StreamHandle& self) {
        return std::bit_cast<uintptr_t>(
            interruptibly([stream = usable(self)] { return stream->queue.native_stream(); }));
      });
}

}  // namespace sarek::python
