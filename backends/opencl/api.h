// OpenCL's entries, and ownership of its objects.
#pragma once

#include <CL/cl.h>

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "backends/driver/library.h"

namespace sarek::backends::opencl {

struct Api {
  static absl::StatusOr<const Api*> load();
  static absl::Status explain(const std::string& call, int result);

  driver::Library library;
  SAREK_ENTRY(get_platforms, clGetPlatformIDs);
  SAREK_ENTRY(platform_info, clGetPlatformInfo);
  SAREK_ENTRY(get_devices, clGetDeviceIDs);
  SAREK_ENTRY(device_info, clGetDeviceInfo);
  SAREK_ENTRY(create_context, clCreateContext);
  SAREK_ENTRY(retain_context, clRetainContext);
  SAREK_ENTRY(release_context, clReleaseContext);
  SAREK_ENTRY(context_info, clGetContextInfo);
  SAREK_ENTRY(create_queue, clCreateCommandQueue);
  SAREK_ENTRY(retain_queue, clRetainCommandQueue);
  SAREK_ENTRY(release_queue, clReleaseCommandQueue);
  SAREK_ENTRY(queue_info, clGetCommandQueueInfo);
  SAREK_ENTRY(create_buffer, clCreateBuffer);
  SAREK_ENTRY(create_sub_buffer, clCreateSubBuffer);
  SAREK_ENTRY(retain_memory, clRetainMemObject);
  SAREK_ENTRY(release_memory, clReleaseMemObject);
  SAREK_ENTRY(memory_info, clGetMemObjectInfo);
  SAREK_ENTRY(program_from_source, clCreateProgramWithSource);
  SAREK_ENTRY(program_from_binary, clCreateProgramWithBinary);
  SAREK_ENTRY(build_program, clBuildProgram);
  SAREK_ENTRY(release_program, clReleaseProgram);
  SAREK_ENTRY(program_info, clGetProgramInfo);
  SAREK_ENTRY(build_info, clGetProgramBuildInfo);
  SAREK_ENTRY(create_kernel, clCreateKernel);
  SAREK_ENTRY(release_kernel, clReleaseKernel);
  SAREK_ENTRY(kernel_group_info, clGetKernelWorkGroupInfo);
  SAREK_ENTRY(set_argument, clSetKernelArg);
  SAREK_ENTRY(enqueue_kernel, clEnqueueNDRangeKernel);
  SAREK_ENTRY(enqueue_fill, clEnqueueFillBuffer);
  SAREK_ENTRY(enqueue_write, clEnqueueWriteBuffer);
  SAREK_ENTRY(enqueue_read, clEnqueueReadBuffer);
  SAREK_ENTRY(enqueue_map, clEnqueueMapBuffer);
  SAREK_ENTRY(enqueue_unmap, clEnqueueUnmapMemObject);
  SAREK_ENTRY(enqueue_migrate, clEnqueueMigrateMemObjects);
  SAREK_ENTRY(enqueue_marker, clEnqueueMarkerWithWaitList);
  SAREK_ENTRY(enqueue_barrier, clEnqueueBarrierWithWaitList);
  SAREK_ENTRY(flush, clFlush);
  SAREK_ENTRY(finish, clFinish);
  SAREK_ENTRY(wait_for_events, clWaitForEvents);
  SAREK_ENTRY(event_info, clGetEventInfo);
  SAREK_ENTRY(event_profile, clGetEventProfilingInfo);
  SAREK_ENTRY(release_event, clReleaseEvent);
};

// Holds one reference.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls a function whose last argument receives the error.
template <typename Create, typename Release, typename... Arguments>
auto create(const Create& function, const Release& release, Arguments... arguments) {
  cl_int result = CL_SUCCESS;
  const auto handle = function.raw(arguments..., &result);
  using Result = Owned<std::remove_const_t<decltype(handle)>>;
  return result == CL_SUCCESS ? absl::StatusOr<Result>(Result(handle, release.raw))
                              : absl::StatusOr<Result>(function.check(result));
}

// Reads properties through a clGet...Info function, and remembers the first failure.
class Reader {
 public:
  template <typename T, typename Function, typename... Keys>
  T value(const Function& function, Keys... keys) {
    T result = {};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
    status.Update(function(keys..., sizeof(T), static_cast<void*>(&result), nullptr));
    return result;
  }

  template <typename T, typename Function, typename... Keys>
  std::vector<T> list(const Function& function, Keys... keys) {
    size_t bytes = 0;
    status.Update(function(keys..., size_t{0}, nullptr, &bytes));
    std::vector<T> items(bytes / sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    if (bytes != 0)
      status.Update(function(keys..., bytes, static_cast<void*>(items.data()), nullptr));
    return items;
  }

  template <typename Function, typename... Keys>
  std::string text(const Function& function, Keys... keys) {
    const std::vector<char> letters = list<char>(function, keys...);
    return {letters.begin(), std::find(letters.begin(), letters.end(), '\0')};
  }

  absl::Status status;
};

// One device in one context.
struct Context {
  const Api& api;
  Owned<cl_context> context;
  cl_device_id device;
};

}  // namespace sarek::backends::opencl
