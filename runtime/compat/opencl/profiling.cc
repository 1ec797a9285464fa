// The times of a command.
#include <algorithm>
#include <cmath>

#include "runtime/compat/opencl/event.h"

namespace sarek::opencl {

// Rounding never makes two commands overlap.
cl_ulong Event::time_of(cl_profiling_info moment) {
  require(queue && queue->is_profiled() && poll() == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE,
          "only a complete command of a queue with profiling has times");
  if (moment == CL_PROFILING_COMMAND_QUEUED) return queued_at_;
  if (moment == CL_PROFILING_COMMAND_SUBMIT) return submitted_at;
  const double begun = std::max(0.0, 1e9 * start.value().since(queue->origin.value()).count());
  const cl_ulong first =
      std::max(submitted_at, queue->origin_time + static_cast<cl_ulong>(std::ceil(begun)));
  if (moment == CL_PROFILING_COMMAND_START) return first;
  const double ended = begun + std::max(0.0, 1e9 * end.value().since(*start).count());
  return std::max(first + 1, queue->origin_time + static_cast<cl_ulong>(ended));
}

extern "C" {

cl_int clGetEventProfilingInfo(cl_event handle, cl_profiling_info name, size_t room, void* to,
                               size_t* size) {
  return serve([&] {
    Event& event = find<Event>(handle);
    if (name < CL_PROFILING_COMMAND_QUEUED || name > CL_PROFILING_COMMAND_COMPLETE)
      refuse_query(name);
    Answer{room, to, size}.value<cl_ulong>(event.time_of(name));
  });
}

}  // extern "C"

}  // namespace sarek::opencl
