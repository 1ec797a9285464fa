// Stands in for the back end in a build without its SDK.
#include "backends/opencl/opencl_device.h"

namespace sarek::backends::opencl {
namespace {

absl::Status left_out() {
  return absl::UnavailableError("this build was made without OpenCL's headers");
}

}  // namespace

Opened open_device(int /*index*/) { return left_out(); }
Opened adopt_device(const NativeContext& /*context*/) { return left_out(); }

}  // namespace sarek::backends::opencl
