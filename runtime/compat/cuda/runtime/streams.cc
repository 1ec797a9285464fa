// The calls for streams, events and host functions.
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "runtime/compat/cuda/runtime/graphs.h"
#include "runtime/compat/cuda/runtime/handles.h"

namespace sarek::cuda {
namespace {

// What an event stands for since it was last recorded: an event or a capture, or neither.
struct Point {
  Stream* stream = nullptr;
  std::optional<Event> event = std::nullopt;
  uint64_t position = 0;  // Its stream's, with it.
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

void record(cudaEvent_t handle, cudaStream_t on, unsigned flags) {
  check_flags(flags, cudaEventRecordExternal);
  const std::shared_ptr<EventRecord> event = Events::find(handle);
  Stream& stream = Context::find_stream(on);
  const auto set = [event](Point point) {
    std::shared_ptr<const Point> fresh = std::make_shared<Point>(std::move(point));
    const std::lock_guard lock(table_mutex());
    event->point.swap(fresh);
  };
  const auto mark = [set, is_timed = event->is_timed, &stream](Queue& queue, uint64_t position) {
    set({&stream, is_timed ? queue.mark() : queue.record(), position});
  };
  if (!stream.is_captured())
    return stream.with_queue([&](Queue& queue) { mark(queue, stream.position() + 1); });
  // The graph may be launched on any stream, so no wait speaks for it.
  if (flags == cudaEventRecordExternal)
    return stream.add({[mark](Queue& queue) { mark(queue, UINT64_MAX); }, false});
  std::unique_lock lock(table_mutex());
  Point point{.stream = &stream, .capture = stream.capture()};
  lock.unlock();
  set(std::move(point));
}

// Being unready is no error of the thread's.
cudaError_t query(const auto& is_done) {
  bool answer = true;
  const cudaError_t code = serve([&] { answer = is_done(); }, "a query");
  return answer ? code : cudaErrorNotReady;
}

}  // namespace

Operation make_host_call(Context& context, std::function<void(cudaError_t)> function) {
  const auto run = [&context, function = std::move(function)](Queue& queue) {
    ++pending_host_functions;
    queue.call([&context, function, before = queue.record()] {
      const absl::Cleanup ending = [] { --pending_host_functions; };
      try {
        context.legacy_stream().watch_faults([&] { before.wait(); });
      } catch (const Failure& fault) {
        return function(fault.code);
      }
      function(cudaSuccess);
    });
  };
  return {run, false};
}

Operation make_host_call(Context& context, cudaHostFn_t function, void* data) {
  return make_host_call(context, [call = &given(function), data](cudaError_t code) {
    if (code == cudaSuccess) call(data);
  });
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

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return serve([&] {
    Context::find_stream(stream);
    given(priority) = 0;
  });
}

cudaError_t cudaStreamSetAttribute(cudaStream_t stream, cudaLaunchAttributeID which,
                                   const cudaLaunchAttributeValue* value) {
  return serve([&] {
    Context::find_stream(stream);
    given(value);
    if (which != cudaStreamAttributeAccessPolicyWindow && which != cudaStreamAttributePriority)
      fail(cudaErrorInvalidValue, "a stream has no attribute ", static_cast<int>(which));
  });
}

cudaError_t cudaCtxResetPersistingL2Cache() {
  return serve([] { Context::current(); });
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
    const uint64_t position = stream.position();
    std::optional<Event> now;
    stream.look_at_queue([&](Queue& queue) { now = queue.record(); });
    return stream.poll(*now, position);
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

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* data) {
  return serve([&] {
    Stream& stream = Context::find_stream(handle);
    stream.add(make_host_call(stream.context, function, data));
  });
}

cudaError_t cudaStreamAddCallback(cudaStream_t handle, cudaStreamCallback_t callback, void* data,
                                  unsigned flags) {
  return serve([&] {
    check_flags(flags, 0);
    Stream& stream = Context::find_stream(handle);
    const auto tell = [call = &given(callback), handle, data](cudaError_t code) {
      call(handle, code, data);
    };
    stream.with_queue(make_host_call(stream.context, tell).run);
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
  return serve([&] { record(event, stream, 0); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return serve([&] { record(event, stream, flags); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return query([&] {
    const Point point = real_point_of(event);
    return !point.event || point.stream->poll(*point.event, point.position);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return serve([&] {
    if (const Point point = real_point_of(event); point.event)
      point.stream->await(*point.event, point.position == UINT64_MAX ? 0 : point.position);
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
