#include "backends/formats.h"

#include <deque>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backends/cuda/cuda_device.h"
#include "backends/cuda/emit_cuda.h"
#include "backends/opencl/emit_opencl.h"
#include "backends/vulkan/emit_glsl.h"
#include "backends/vulkan/vulkan_device.h"
#include "ir/analysis/features.h"
#include "ir/analysis/requirements.h"
#include "ir/passes/grid_barriers.h"
#include "ir/text/text.h"

namespace sarek::backends {

std::vector<std::string> format_names() {
  return {"ir", "cuda", "hip", "opencl", "glsl", "ptx", "spirv"};
}

absl::StatusOr<std::string> show(std::span<const ir::Kernel* const> given,
                                 const std::string& format, const std::string& architecture,
                                 bool may_contract, ParameterSet apart_views) {
  const CompileOptions options{{.facts = {apart_views, true, true}, .max_threads = 256},
                               may_contract};
  if (format == "ir") return ir::print(given);
  std::deque<ir::Kernel> forms;
  std::vector<const ir::Kernel*> kernels(given.begin(), given.end());
  for (const ir::Kernel*& kernel : kernels) {
    if (ir::Features(*kernel).grid_barrier)
      kernel = &forms.emplace_back(
          ir::without_grid_barriers(*kernel, format == "cuda" || format == "ptx").kernel);
  }
  if (format == "cuda") {
    int sm = 0;
    const bool is_given = absl::SimpleAtoi(absl::StripPrefix(architecture, "sm_"), &sm);
    return cuda::emit(kernels, options, {is_given ? sm : ir::kPortableArchitecture});
  }
  for (const ir::Kernel* kernel : kernels) {
    if (format != "ptx" && ir::uses_assembly(*kernel))
      return absl::UnimplementedError(absl::StrCat(
          "kernel '", kernel->name, "' has inline PTX, which has no form in ", format));
  }
  if (format == "hip")
    return cuda::emit(
        kernels, options,
        cuda::Architecture::amd(architecture.starts_with("gfx") ? architecture : "gfx90a"));
  if (format == "opencl") return opencl::emit(kernels, options);
  if (format == "ptx") return cuda::compile_to_ptx(kernels, options, architecture);

  // A shader holds one kernel.
  std::string shaders;
  for (const ir::Kernel* kernel : kernels) {
    const absl::StatusOr<std::string> shader =
        format == "glsl" ? vulkan::emit(*kernel, options) : vulkan::disassemble(*kernel, options);
    if (!shader.ok()) return shader.status();
    absl::StrAppend(&shaders, shaders.empty() ? "" : "\n", *shader);
  }
  return shaders;
}

}  // namespace sarek::backends
