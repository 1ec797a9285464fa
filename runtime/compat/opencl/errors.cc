#include "runtime/compat/opencl/errors.h"

#include <cstdio>

#include "runtime/compat/environment.h"
#include "sarek/error.h"

namespace sarek::opencl {

cl_int code_of_exception(const char* call) noexcept {
  const auto explained = [&](cl_int code, const std::exception& error) {
    if (compat::is_switched_on("SAREK_EXPLAIN"))
      std::fprintf(stderr, "sarek: %s fails with %d: %s\n", call, code, error.what());
    return code;
  };
  try {
    throw;
  } catch (const Failure& failure) {
    return explained(failure.code, failure);
  } catch (const Error& error) {
    // The platform has made OpenCL's own checks, so the rest is beyond Sarek or the device.
    return explained(error.code() == ErrorCode::kOutOfMemory ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                                                             : CL_OUT_OF_RESOURCES,
                     error);
  } catch (const std::exception& error) {
    return explained(CL_OUT_OF_HOST_MEMORY, error);
  } catch (...) {
    return CL_OUT_OF_HOST_MEMORY;  // A callback has thrown it.
  }
}

}  // namespace sarek::opencl
