#include "runtime/compat/opencl/context.h"

#include <ranges>
#include <set>

namespace sarek::opencl {
namespace {

std::vector<cl_context_properties> checked_context_properties(const cl_context_properties* given) {
  std::vector<cl_context_properties> all = copy_of_properties(given);
  std::set<cl_context_properties> seen;
  for (size_t at = 0; at + 1 < all.size(); at += 2) {
    const auto [name, value] = std::pair(all[at], all[at + 1]);
    require(seen.insert(name).second &&
                (name == CL_CONTEXT_PLATFORM ||
                 (name == CL_CONTEXT_INTEROP_USER_SYNC && (value == CL_TRUE || value == CL_FALSE))),
            CL_INVALID_PROPERTY, "a context has no such property or value, or it is given twice");
    require(name != CL_CONTEXT_PLATFORM ||
                value == reinterpret_cast<cl_context_properties>(platform_handle()),
            CL_INVALID_PLATFORM, "that is not Sarek's platform");
  }
  return all;
}

}  // namespace

Context::Context(const cl_context_properties* given, Notify notify, void* user_data)
    : properties(checked_context_properties(given)),
      device(open_device()),
      notify_(notify),
      user_data_(user_data) {
  require(notify != nullptr || user_data == nullptr, CL_INVALID_VALUE,
          "there is data, but no callback");
}

Context::~Context() {
  survive_callbacks();
  for (const auto& callback : std::views::reverse(on_destruction)) callback();
}

void Context::report(const char* cause) const {
  if (notify_ != nullptr) notify_(cause, nullptr, 0, user_data_);
}

extern "C" {

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count,
                           const cl_device_id* devices, Context::Notify notify, void* user_data,
                           cl_int* code) {
  return serve(code, [&] {
    require(count != 0 && devices != nullptr, CL_INVALID_VALUE, "a context needs a device");
    for (cl_device_id device : std::span(devices, count)) check_device(device);
    return make<Context>(properties, notify, user_data)->hand_out();
  });
}

cl_context clCreateContextFromType(const cl_context_properties* properties, cl_device_type type,
                                   Context::Notify notify, void* user_data, cl_int* code) {
  return serve(code, [&] {
    match_device(type, true);
    return make<Context>(properties, notify, user_data)->hand_out();
  });
}

cl_int clRetainContext(cl_context context) {
  return serve([&] { find<Context>(context).retain(); });
}

cl_int clReleaseContext(cl_context context) {
  return serve([&] { find<Context>(context).release(); });
}

cl_int clGetContextInfo(cl_context handle, cl_context_info name, size_t room, void* to,
                        size_t* size) {
  return serve([&] {
    const Context& context = find<Context>(handle);
    const Answer answer{room, to, size};
    switch (name) {
      case CL_CONTEXT_REFERENCE_COUNT: return answer.value<cl_uint>(context.retained());
      case CL_CONTEXT_NUM_DEVICES: return answer.value<cl_uint>(1);
      case CL_CONTEXT_DEVICES: return answer.value<cl_device_id>(device_handle());
      case CL_CONTEXT_PROPERTIES: return answer.list(context.properties);
      default: refuse_query(name);
    }
  });
}

cl_int clSetContextDestructorCallback(cl_context handle, void (*callback)(cl_context, void*),
                                      void* user_data) {
  return serve([&] {
    Context& context = find<Context>(handle);
    require(callback != nullptr, CL_INVALID_VALUE, "the callback is null");
    const std::lock_guard lock(context.mutex);
    context.on_destruction.emplace_back([=] { callback(handle, user_data); });
  });
}

}  // extern "C"

}  // namespace sarek::opencl
