// Stands in for the back end in a build without its SDK.
#include "backends/vulkan/vulkan_device.h"

namespace sarek::backends::vulkan {
namespace {

absl::Status left_out() {
  return absl::UnavailableError("this build was made without Vulkan's headers and glslang");
}

}  // namespace

Opened open_device(int /*index*/) { return left_out(); }

absl::StatusOr<std::string> disassemble(const ir::Kernel& /*kernel*/,
                                        const CompileOptions& /*options*/) {
  return left_out();
}

}  // namespace sarek::backends::vulkan
