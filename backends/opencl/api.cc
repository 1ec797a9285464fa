#include "backends/opencl/api.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>

namespace sarek::backends::opencl {
namespace {

constexpr driver::NamedError kErrors[] = {
    {SAREK_NAMED(CL_DEVICE_NOT_FOUND)},
    {SAREK_NAMED(CL_DEVICE_NOT_AVAILABLE)},
    {SAREK_NAMED(CL_COMPILER_NOT_AVAILABLE)},
    {SAREK_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(CL_OUT_OF_RESOURCES), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(CL_OUT_OF_HOST_MEMORY), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(CL_PROFILING_INFO_NOT_AVAILABLE), absl::StatusCode::kUnimplemented},
    {SAREK_NAMED(CL_BUILD_PROGRAM_FAILURE)},
    {SAREK_NAMED(CL_MAP_FAILURE)},
    {SAREK_NAMED(CL_MISALIGNED_SUB_BUFFER_OFFSET), absl::StatusCode::kUnimplemented},
    {SAREK_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST), absl::StatusCode::kAborted},
    {SAREK_NAMED(CL_INVALID_VALUE)},
    {SAREK_NAMED(CL_INVALID_PLATFORM)},
    {SAREK_NAMED(CL_INVALID_DEVICE)},
    {SAREK_NAMED(CL_INVALID_CONTEXT)},
    {SAREK_NAMED(CL_INVALID_QUEUE_PROPERTIES)},
    {SAREK_NAMED(CL_INVALID_COMMAND_QUEUE)},
    {SAREK_NAMED(CL_INVALID_MEM_OBJECT)},
    {SAREK_NAMED(CL_INVALID_BINARY)},
    {SAREK_NAMED(CL_INVALID_BUILD_OPTIONS)},
    {SAREK_NAMED(CL_INVALID_PROGRAM)},
    {SAREK_NAMED(CL_INVALID_PROGRAM_EXECUTABLE)},
    {SAREK_NAMED(CL_INVALID_KERNEL_NAME)},
    {SAREK_NAMED(CL_INVALID_KERNEL)},
    {SAREK_NAMED(CL_INVALID_ARG_INDEX)},
    {SAREK_NAMED(CL_INVALID_ARG_VALUE)},
    {SAREK_NAMED(CL_INVALID_ARG_SIZE)},
    {SAREK_NAMED(CL_INVALID_KERNEL_ARGS)},
    {SAREK_NAMED(CL_INVALID_WORK_GROUP_SIZE), absl::StatusCode::kUnimplemented},
    {SAREK_NAMED(CL_INVALID_WORK_ITEM_SIZE), absl::StatusCode::kUnimplemented},
    {SAREK_NAMED(CL_INVALID_GLOBAL_WORK_SIZE), absl::StatusCode::kUnimplemented},
    {SAREK_NAMED(CL_INVALID_EVENT_WAIT_LIST)},
    {SAREK_NAMED(CL_INVALID_EVENT)},
    {SAREK_NAMED(CL_INVALID_OPERATION)},
    {SAREK_NAMED(CL_INVALID_BUFFER_SIZE), absl::StatusCode::kResourceExhausted},
    {SAREK_NAMED(CL_PLATFORM_NOT_FOUND_KHR)},
};
#undef SAREK_NAMED

}  // namespace

absl::StatusOr<const Api*> Api::load() {
  const auto names = [] {
    std::vector<std::string> list = {"libOpenCL.so.1", "libOpenCL.so"};
    // The program's own handles come from what it has linked or preloaded, as Oclgrind is.
    Dl_info own = {};
    if (const void* symbol = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
        symbol != nullptr && dladdr(symbol, &own) != 0)
      list.insert(list.begin(), own.dli_fname);
    return list;
  };
  return driver::load_once<Api>(names, "OpenCL's loader");
}

absl::Status Api::explain(const std::string& call, int result) {
  return driver::explain_by(kErrors, call, result);
}

}  // namespace sarek::backends::opencl
