#include "tests/doubles/hip_image.h"

#include <dlfcn.h>

#include <cstring>
#include <memory>

#include "tests/doubles/grid_runner.h"
#include "tests/doubles/violation.h"
#include "tests/support/scratch.h"

namespace sarek::doubles {

ModuleCode load_hip_image(const void* image) {
  const char* text = static_cast<const char*>(image);
  const char* space = std::strchr(text, ' ');
  char* bytes = nullptr;
  const size_t size = std::strtoul(space, &bytes, 10);
  const test::Scratch folder;
  void* handle =
      dlopen(folder.write("kernel.so", {bytes + 1, size}).c_str(), RTLD_NOW | RTLD_LOCAL);
  require(handle != nullptr, "an image is damaged");
  const std::shared_ptr<void> library(handle, dlclose);
  const auto find_kernel = [library](const std::string& name) -> std::optional<KernelCode> {
    const auto* kernel =
        static_cast<const shim::Kernel*>(dlsym(library.get(), ("shim_" + name).c_str()));
    if (kernel == nullptr) return std::nullopt;
    return KernelCode{
        {kernel->arguments, kernel->arguments + kernel->argument_count},
        kernel->argument_bytes,
        kernel->max_threads,
        0,
        [kernel](const Launch& launch, std::span<const char> arguments, const FindMemory&) {
          return run_grid(*kernel, launch.groups, launch.threads, arguments.data()), 0;
        }};
  };
  return {{text, space}, find_kernel};
}

}  // namespace sarek::doubles
