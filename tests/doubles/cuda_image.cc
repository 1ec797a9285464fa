#include "tests/doubles/cuda_image.h"

#include <cuda.h>

#include "tests/doubles/ptx/module.h"
#include "tests/doubles/violation.h"

namespace sarek::doubles {
namespace {

template <typename Body>
auto ending_at_violation(const Body& body) {
  try {
    return body();
  } catch (const ptx::Violation& violation) {
    violate(violation.what());
  }
}

KernelCode code_of(const ptx::Module& module, const ptx::Kernel& kernel, unsigned usual_threads) {
  const auto run = [&](const Launch& launch, std::span<const char> arguments,
                       const FindMemory& find_memory) {
    const ptx::Grid grid = {{launch.groups.x, launch.groups.y, launch.groups.z},
                            {launch.threads.x, launch.threads.y, launch.threads.z},
                            launch.shared_bytes,
                            arguments,
                            find_memory,
                            launch.is_cooperative};
    const ptx::Ending ending = ending_at_violation([&] { return ptx::run(module, kernel, grid); });
    if (ending == ptx::Ending::kCompleted) return CUDA_SUCCESS;
    return ending == ptx::Ending::kTrapped ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ASSERT;
  };
  KernelCode code = {{},
                     kernel.parameter_bytes,
                     kernel.max_threads != 0 ? kernel.max_threads : usual_threads,
                     kernel.shared_bytes,
                     run};
  // PTX does not say which are pointers.
  for (const auto& [offset, size] : kernel.parameters)
    code.arguments.push_back({offset, size, false});
  return code;
}

}  // namespace

std::optional<ModuleCode> load_cuda_image(const void* image) {
  const std::string_view text = static_cast<const char*>(image);
  // An ELF file, or a fat binary.
  if (text.starts_with("\177ELF") || text.starts_with("\x50\xed\x55\xba")) return std::nullopt;
  const auto module = ending_at_violation([&] { return std::make_shared<ptx::Module>(text); });
  const unsigned threads = text.find(kGreedyMark) != std::string_view::npos ? 256 : 1024;
  ModuleCode code = {
      (text.starts_with(kCubinMark) ? "sm_" : "compute_") + std::to_string(module->architecture),
      [=](const std::string& name) -> std::optional<KernelCode> {
        if (!module->kernels.contains(name)) return std::nullopt;
        return code_of(*module, module->kernels.at(name), threads);
      }};
  for (const auto& [name, variable] : module->variables) code.variables[name] = variable.bytes;
  return code;
}

}  // namespace sarek::doubles
