// Stands in for the back end in a build without its SDK.
#include "backends/cuda/cuda_device.h"

namespace sarek::backends::cuda {
namespace {

absl::Status left_out() {
  return absl::UnavailableError("this build was made without CUDA's headers");
}

}  // namespace

Opened open_device(int /*index*/) { return left_out(); }
Opened adopt_device(const NativeContext& /*context*/) { return left_out(); }

absl::StatusOr<std::string> compile_to_ptx(std::span<const ir::Kernel* const> /*kernels*/,
                                           const CompileOptions& /*options*/,
                                           const std::string& /*architecture*/) {
  return left_out();
}

}  // namespace sarek::backends::cuda
