// The calls for streams, events and host functions.
#include <chrono>

#include "runtime/compat/cuda/runtime/graphs.h"
#include "runtime/compat/cuda/runtime/handles.h"

namespace sarek::cuda {
namespace {

// What an event stands for since it was last recorded: an event or a capture, or neither.
struct Point {
  Stream* stream = nullptr;
  std::optional<Event> event = std::nullopt;
  std::shared_ptr<Capture> capture = nullptr;
};

struct EventRecord {
  static constexpr const char* kName = "event";

  const bool is_timed;
  std::shared_ptr<const Point> point = std::make_shared<Point>();  // table_mutex() guards it.
};

using Events = Handles<EventRecord, cudaEvent_t>;

Point point_of(const EventRecord& event) {
  const std::lock_guard lock(table_mutex());
  return *event.point;
}

// For the host, which cannot wait for a capture.
Point real_point_of(cudaEvent_t handle) {
  Point point = point_of(*Events::find(handle));
  if (point.capture) fail(cudaErrorCapturedEvent, "it stands for no work that runs");
  return point;
}

void record(cudaEvent_t handle, cudaStream_t on) {
  const std::shared_ptr<EventRecord> event = Events::find(handle);
  Stream& stream = Context::find_stream(on);
  const auto point = std::make_shared<Point>();
  point->stream = &stream;
  if (!stream.is_captured())
    stream.with_queue([&](Queue& queue) {
      point->event.emplace(event->is_timed ? queue.mark() : queue.record());
    });
  const std::lock_guard lock(table_mutex());
  point->capture = stream.capture();
  event->point = point;
}

// Being unready is no error of the thread's.
cudaError_t query(const auto& is_done) {
  bool answer = true;
  const cudaError_t code = serve([&] { answer = is_done(); }, "a query");
  return answer ? code : cudaErrorNotReady;
}

// Once it is done, the wait returns at once, with its faults and its kernels' output.
bool poll(const Event& event) {
  if (!event.done()) return false;
  event.wait();
  return true;
}

}  // namespace

Operation make_host_call(std::function<void()> function) {
  return {[call = std::move(function)](Queue& queue) { queue.call(call); }, false};
}

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return serve([&] {
    check_flags(flags, cudaStreamNonBlocking);
    given(stream) = reinterpret_cast<cudaStream_t>(&Context::current().create_stream(flags));
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

// A priority is clamped to the device's range, which has only 0.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* bound : {least, greatest}) {
    if (bound != nullptr) *bound = 0;
  }
  return cudaSuccess;
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return serve([&] { given(flags) = Context::find_stream(stream).flags; });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return serve([&] { Context::destroy_stream(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return serve([&] { Context::find_stream(stream).synchronise(); });
}

cudaError_t __cudaSarekFinishVisibleWork(cudaStream_t handle) {
  return serve([&] {
    Stream& stream = Context::find_stream(handle);
    if (!stream.is_captured()) stream.finish_visible_work();
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return query([&] {
    Stream& stream = Context::find_stream(handle);
    bool is_done = false;
    stream.look_at_queue([&](Queue& queue) { is_done = poll(queue.record()); });
    return is_done;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    Stream& stream = Context::find_stream(handle);
    const Point point = point_of(*Events::find(event));
    if (point.capture) {
      const std::lock_guard lock(table_mutex());
      return join_capture(stream, point.capture);
    }
    if (point.event) stream.with_queue([&](Queue& queue) { queue.wait(*point.event); });
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return serve([&] {
    Context::find_stream(stream).add(
        make_host_call([call = &given(function), data] { call(data); }));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    Context::find_stream(stream).with_queue(make_host_call([call = &given(callback), stream, data] {
                                              call(stream, cudaSuccess, data);
                                            }).run);
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return serve([&] {
    check_flags(flags, cudaEventBlockingSync | cudaEventDisableTiming);
    given(event) = Events::add(
        std::make_shared<EventRecord>(EventRecord{(flags & cudaEventDisableTiming) == 0}));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return serve([&] { Events::destroy(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return serve([&] { record(event, stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    record(event, stream);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return query([&] {
    const Point point = real_point_of(event);
    bool is_done = true;
    if (point.event) point.stream->watch_faults([&] { is_done = poll(*point.event); });
    return is_done;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return serve([&] {
    if (const Point point = real_point_of(event); point.event) point.stream->await(*point.event);
  });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return serve([&] {
    const Point first = real_point_of(start);
    const Point last = real_point_of(end);
    if (!first.event || !last.event || !Events::find(start)->is_timed ||
        !Events::find(end)->is_timed)
      fail(cudaErrorInvalidResourceHandle,
           "an event was never recorded, or has its timing disabled");
    last.stream->watch_faults([&] {
      given(milliseconds) =
          std::chrono::duration<float, std::milli>(last.event->since(*first.event)).count();
    });
  });
}

}  // extern "C"
}  // namespace sarek::cuda
