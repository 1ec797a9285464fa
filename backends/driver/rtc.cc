#include "backends/driver/rtc.h"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backends/source/names.h"
#include "ir/analysis/accesses.h"

namespace sarek::backends::driver {
namespace {

constexpr const char* kStandInNames[] = {"cuda_runtime.h",
                                         "cuda_runtime_api.h",
                                         "device_launch_parameters.h",
                                         "math.h",
                                         "cmath",
                                         "stdint.h",
                                         "cstdint",
                                         "stddef.h",
                                         "cstddef",
                                         "float.h",
                                         "cfloat",
                                         "limits.h",
                                         "climits",
                                         "stdio.h",
                                         "cstdio",
                                         "stdlib.h",
                                         "cstdlib",
                                         "assert.h",
                                         "cassert",
                                         "iostream",
                                         "string",
                                         "vector",
                                         "device_functions.h"};

// The types are those of libcu++, which a source may include too.
constexpr const char* kStandIn = R"(
#ifndef SAREK_STAND_IN
#define SAREK_STAND_IN
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
#if !defined(__HIPCC_RTC__) || HIP_VERSION_MAJOR >= 7
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#endif
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295U
#define M_PI 3.14159265358979323846
#endif
)";

// What a source may use of cuda.h in a kernel.
constexpr const char* kDriverTypes = R"(
#pragma once
#include <stdint.h>
typedef struct alignas(64) CUtensorMap_st { unsigned long long opaque[16]; } CUtensorMap;
)";

// NVRTC refuses the whole of CUB, for its host code.
constexpr const char* kCubForKernels = R"(
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>
#include <cub/warp/warp_store.cuh>
)";

// libcu++ has the part of the standard library that kernels can use.
constexpr const char* kLibraryNames[] = {"algorithm", "array",       "limits",
                                         "tuple",     "type_traits", "utility"};
constexpr const char* kLibrary = R"(
#include <stdint.h>
#if !defined(SAREK_LIBRARY) && __has_include(<cuda/std/array>)
#define SAREK_LIBRARY
#include <cuda/std/array>
#include <cuda/std/limits>
#include <cuda/std/tuple>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
#if __has_include(<cuda/std/__algorithm/clamp.h>)
#include <cuda/std/__algorithm/clamp.h>
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>
#endif
namespace std { using namespace ::cuda::std; }
#endif
)";

void pack_list(const std::vector<std::string>& list, Binary& out) {
  absl::StrAppend(&out, list.size(), " ");
  for (const std::string& item : list) absl::StrAppend(&out, item.size(), " ", item);
}

bool unpack_list(absl::string_view& in, std::vector<std::string>& list) {
  const auto take_size = [&](size_t& size) {
    const size_t space = in.find(' ');
    if (space == absl::string_view::npos || !absl::SimpleAtoi(in.substr(0, space), &size))
      return false;
    in.remove_prefix(space + 1);
    return size <= in.size();
  };
  size_t count = 0;
  if (!take_size(count)) return false;
  for (size_t size = 0; list.size() < count && take_size(size); in.remove_prefix(size))
    list.emplace_back(in.substr(0, size));
  return count != 0 && list.size() == count;
}

}  // namespace

Binary ModuleImages::pack() const {
  Binary binary;
  pack_list(images, binary);
  pack_list(symbols, binary);
  return binary;
}

absl::StatusOr<ModuleImages> ModuleImages::unpack(const Binary& binary) {
  ModuleImages result;
  absl::string_view rest = binary;
  if (unpack_list(rest, result.images) && unpack_list(rest, result.symbols)) return result;
  return absl::InternalError("a compiled module is malformed");
}

RtcSource::RtcSource(const ir::Kernel& kernel, absl::FunctionRef<std::string()> emit)
    : is_native(kernel.native != nullptr) {
  if (!is_native) {
    text = emit();
    symbols = {source::entry_name(kernel)};
    name = symbols.front() + ".cu";
    return;
  }
  const ir::Source& given = kernel.native->source;
  const std::filesystem::path path = given.path;
  text = std::string(absl::StripPrefix(given.text, "\xEF\xBB\xBF"));
  // The device's own architecture can run whatever code an older one picks.
  if (given.architecture != 0)
    text.insert(0, absl::StrCat("#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ ", given.architecture,
                                "0\n#line 1\n"));
  name = path.has_extension() ? path.filename() : "source.cu";
  for (const std::string& entry : kernel.native->entries) {
    // An overload's name ends with its parameters.
    const size_t parameters = entry.ends_with(')') ? entry.find('(') : std::string::npos;
    name_expressions.push_back(parameters == std::string::npos
                                   ? entry
                                   : absl::StrCat("static_cast<void (*)", entry.substr(parameters),
                                                  ">(", entry.substr(0, parameters), ")"));
  }
  flags = given.flags;
  options.push_back("-I" + path.parent_path().string());
  for (const std::string& folder : given.include_directories) options.push_back("-I" + folder);
  for (const std::string& define : given.defines) options.push_back("-D" + define);
  const auto add_header = [&](const char* header, const char* contents) {
    if (std::ranges::count(header_names, absl::string_view(header)) != 0) return;
    header_names.push_back(header);
    header_texts.push_back(contents);
  };
  for (const auto& [header, contents] : given.headers) add_header(header.c_str(), contents.c_str());
  add_header("cuda.h", kDriverTypes);
  add_header("cub/cub.cuh", kCubForKernels);
  for (const char* header : kLibraryNames) add_header(header, kLibrary);
  for (const char* header : {"cublas_v2.h", "cublasLt.h"})
    add_header(
        header,
        "#include <stdint.h>\n#if __has_include(<cuda_bf16.h>)\n#include <cuda_bf16.h>\n#endif\n");
  for (const std::string& header : kernel.native->skipped_headers)
    add_header(header.c_str(), kStandIn);
  for (const char* header : kStandInNames) add_header(header, kStandIn);
}

bool RtcSource::names_standard() const {
  return std::ranges::any_of(flags,
                             [](const std::string& flag) { return flag.starts_with("-std="); });
}

std::vector<uint32_t> argument_offsets(const ir::Kernel& kernel) {
  const ir::ParameterLayout layout(kernel);
  std::vector<uint32_t> offsets;
  for (size_t id = 0; id < kernel.parameters.size(); ++id) {
    const auto* field = kernel.parameters[id].as<ir::Field>();
    if (!kernel.native || field == nullptr || field->offset == 0)
      offsets.push_back(layout.offsets[id]);
  }
  return offsets;
}

std::vector<ir::VarId> written_parameters(const ir::Kernel& kernel) {
  std::set<ir::VarId> written;
  for (ir::VarId id = 0; kernel.native && id < kernel.parameters.size(); ++id) written.insert(id);
  for (const ir::Access& access : ir::accesses_of(kernel)) {
    if (access.writes) written.insert(access.parameter);
  }
  return {written.begin(), written.end()};
}

Variant register_budget(const ir::Geometry& geometry, LaunchFacts facts) {
  const auto threads = static_cast<uint32_t>(ir::product(geometry.threads));
  return {.facts = facts, .max_threads = std::max(256U, std::bit_ceil(threads))};
}

}  // namespace sarek::backends::driver
