#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "ir/frontend/embedded_headers.h"

namespace sarek::ir::frontend {
namespace {

// The prelude has what kernels use of these.
constexpr const char* kInPrelude =
    "cfloat cinttypes climits cmath cstddef cstdint cstdio cstdlib endian.h float.h inttypes.h "
    "limits.h math.h stddef.h stdint.h stdio.h stdlib.h";
constexpr const char* kInStandIn = "algorithm array initializer_list limits type_traits utility";
constexpr const char* kRestOfStd =
    "any atomic bit bitset chrono complex concepts deque exception fstream functional iomanip "
    "iostream iterator list map memory mutex numeric optional ostream queue random ranges set span "
    "sstream stdexcept string string_view thread tuple unordered_map unordered_set variant vector";
constexpr const char* kInLibcudacxx =
    "algorithm array bit cmath cstddef cstdint functional limits optional tuple type_traits "
    "utility";

bool starts_with_one_of(const std::string& name, std::initializer_list<const char*> prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

}  // namespace

std::vector<std::pair<std::string, std::string>> header_aliases(bool for_any_of_std) {
  std::vector<std::pair<std::string, std::string>> all;
  const auto add = [&](const char* folder, const char* names, const char* text) {
    for (const absl::string_view name : absl::StrSplit(names, ' '))
      all.emplace_back(absl::StrCat(folder, name), absl::Substitute(text, name));
  };
  add(kBuiltInFolder, "sarek_hide_macros.h sarek_show_macros.h", "");
  add(kStandInFolder, kInPrelude, "");
  add(kStandInFolder, "cassert", "#include <assert.h>\n");
  add(kStandInFolder, kInStandIn, "#include <sarek_std.h>\n");
  if (for_any_of_std) add(kStandInFolder, kRestOfStd, "#include <sarek_std.h>\n");
  add(kStandInFolder, "sarek_cub_device.h", "#include <sarek_cub.h>\n");
  add(absl::StrCat(kLastResortFolder, "cuda/std/").c_str(), kInLibcudacxx,
      "#include <$0>\nnamespace cuda { namespace std { using namespace ::std; } }\n");
  return all;
}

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
