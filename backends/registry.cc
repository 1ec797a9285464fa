#include "backends/registry.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backends/cpu/cpu_device.h"
#include "backends/cuda/cuda_device.h"
#include "backends/hip/hip_device.h"
#include "backends/interpreter/interpreter_device.h"
#include "backends/opencl/opencl_device.h"
#include "backends/vulkan/vulkan_device.h"

namespace sarek::backends {
namespace {

template <Opened (*kOpen)()>
Opened open_only_device(int index) {
  if (absl::Status status = check_index(index, 1); !status.ok()) return status;
  return kOpen();
}

bool any_exists(std::initializer_list<const char*> paths) {
  return std::ranges::any_of(paths, [](const char* path) { return access(path, F_OK) == 0; });
}

// /dev/dxg is every vendor's GPU under WSL.
bool sees_nvidia() { return any_exists({"/dev/nvidiactl", "/dev/nvmap", "/dev/dxg"}); }
bool sees_amd() { return any_exists({"/dev/kfd", "/dev/dxg"}); }

bool sees_any_gpu() {
  if (sees_nvidia() || sees_amd() || any_exists({"/dev/mali0", "/dev/kgsl-3d0"})) return true;
  std::error_code error;
  for (std::filesystem::directory_iterator node("/dev/dri", error), end; !error && node != end;
       node.increment(error)) {
    if (node->path().filename().string().starts_with("renderD")) return true;
  }
  return false;
}

constexpr Registration kBackends[] = {
    {"cuda", cuda::open_device, cuda::adopt_device, sees_nvidia},
    // Debian's hiprtc and Debian's PoCL crash in one process.
    {"hip", hip::open_device, hip::adopt_device, sees_amd, true},
    {"opencl", opencl::open_device, opencl::adopt_device, sees_any_gpu},
    {"vulkan", vulkan::open_device, nullptr, sees_any_gpu},
    {.name = "cpu",
     .open = open_only_device<cpu::open_device>,
     .open_with_threads = cpu::open_with_threads},
    {"interpreter", open_only_device<interpreter::open_device>},
};

}  // namespace

std::span<const Registration> registered_backends() { return kBackends; }

}  // namespace sarek::backends
