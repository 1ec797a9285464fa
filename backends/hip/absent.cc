// Stands in for the back end in a build without its SDK.
#include "backends/hip/hip_device.h"

namespace sarek::backends::hip {
namespace {

absl::Status left_out() {
  return absl::UnavailableError("this build was made without HIP's headers");
}

}  // namespace

Opened open_device(int /*index*/) { return left_out(); }
Opened adopt_device(const NativeContext& /*context*/) { return left_out(); }

}  // namespace sarek::backends::hip
