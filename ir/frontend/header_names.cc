#include <algorithm>

#include "ir/frontend/embedded_headers.h"

namespace sarek::ir::frontend {
namespace {

constexpr const char* kStd = "#include <sarek_std.h>\n";
constexpr const char* kGroups = "#include <cooperative_groups.h>\n";
constexpr const char* kCub = "#include <sarek_cub.h>\n";

constexpr EmbeddedHeader kAliases[] = {
    {"cuda.h", ""},
    {"cuda_runtime.h", ""},
    {"cuda_runtime_api.h", ""},
    {"device_launch_parameters.h", ""},
    {"device_functions.h", ""},
    {"vector_functions.h", ""},
    {"math.h", ""},
    {"cmath", ""},
    {"stdint.h", ""},
    {"cstdint", ""},
    {"stddef.h", ""},
    {"cstddef", ""},
    {"float.h", ""},
    {"cfloat", ""},
    {"limits.h", ""},
    {"climits", ""},
    {"stdio.h", ""},
    {"cstdio", ""},
    {"stdlib.h", ""},
    {"cstdlib", ""},
    {"cassert", "#include <assert.h>\n"},
    // These bring the small floats with them.
    {"cublas_v2.h", "#include <cuComplex.h>\n#include <cuda_bf16.h>\n"},
    {"cublasLt.h", "#include <cublas_v2.h>\n"},
    {"cufft.h", "#include <cuComplex.h>\n"},
    {"algorithm", kStd},
    {"array", kStd},
    {"limits", kStd},
    {"type_traits", kStd},
    {"utility", kStd},
    {"complex", kStd},
    {"initializer_list", kStd},
    {"iostream", kStd},
    {"random", kStd},
    {"endian.h", ""},
    {"inttypes.h", ""},
    {"cinttypes", ""},
    {"string", kStd},
    {"vector", kStd},
    {"cuda/std/limits", kStd},
    {"cuda/std/type_traits", kStd},
    {"cuda/std/utility", kStd},
    {"cuda/std/array", kStd},
    {"cooperative_groups/reduce.h", kGroups},
    {"cooperative_groups/scan.h", kGroups},
    {"cub/cub.cuh", kCub},
    {"cub/block/block_reduce.cuh", kCub},
    {"cub/block/block_scan.cuh", kCub},
    {"cub/warp/warp_reduce.cuh", kCub},
    {"cub/warp/warp_scan.cuh", kCub},
    {"cub/util_type.cuh", kCub},
};

bool starts_with_one_of(const std::string& name, std::initializer_list<const char*> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::span<const EmbeddedHeader> header_aliases() { return kAliases; }

bool is_device_library(const std::string& name) {
  return name != "cuda_profiler_api.h" && name != "cuda_gl_interop.h" &&
         starts_with_one_of(
             name, {"cooperative_groups", "cub/", "cuda/", "cuda_", "curand_kernel.h", "cute/",
                    "cutlass/", "nvfunctional", "nvshmem", "thrust/"});
}

bool is_well_known_header(const std::string& name) {
  static constexpr const char* kPrefixes[] = {"cublas",
                                              "cudaEGL.h",
                                              "cudaGL.h",
                                              "cuda_profiler_api.h",
                                              "cuda_gl_interop.h",
                                              "cudnn",
                                              "cufft",
                                              "curand",
                                              "cusolver",
                                              "cusparse",
                                              "device_atomic_functions.h",
                                              "driver_types.h",
                                              "helper_cuda.h",
                                              "helper_functions.h",
                                              "mpi.h",
                                              "nccl.h",
                                              "nvToolsExt",
                                              "nvml.h",
                                              "nvrtc.h",
                                              "nvtx3/",
                                              "omp.h",
                                              "stdarg.h",
                                              "stdbool.h",
                                              "string.h",
                                              "sys/",
                                              "time.h",
                                              "unistd.h"};
  return is_device_library(name) || std::ranges::any_of(kPrefixes, [&](const char* prefix) {
           return name.starts_with(prefix);
         });
}

}  // namespace sarek::ir::frontend
