#pragma once

#include <span>
#include <string>

#include "backends/opencl/opencl_subgroups.h"
#include "backends/target.h"

namespace sarek::backends::opencl {

// How a device orders one group's accesses for the others. OpenCL C 1.2 has no way.
enum class DeviceFence : uint8_t { kNone, kOpenCl2, kOpenCl3, kPtx };

// What the emitter must know of a device. The defaults are those of a full-profile one.
struct Traits {
  bool has_int64 = true;
  bool divides_exactly = true;  // In f32, and takes square roots so.
  bool keeps_denormals = true;  // In f32.
  bool has_fma = true;
  bool is_processor = false;
  bool is_pocl = false;      // On a processor.
  bool has_libclc = false;   // Mesa's math library.
  bool is_llvmpipe = false;  // See source::Style.
  // NVIDIA's driver. It takes larger groups and buffers than it says.
  bool understates_limits = false;
  DeviceFence device_fence = DeviceFence::kOpenCl2;
  source::Subgroups subgroups = {};
  SubgroupDialect subgroup_dialect = SubgroupDialect::kIntel;
  bool has_exact_halves = false;  // cl_khr_fp16, with denormals and a fused multiply-add.
  bool has_dot_product = false;   // Of packed bytes. It takes OpenCL C 3.0.
};

// OpenCL C 1.2, but for those products and a fence between groups. A kernel's arguments are its
// parameters, where a pointer is a buffer and then an offset in bytes; then dynamic shared memory,
// if it uses any; then source::kOpaqueZero; then, on llvmpipe, a word that the kernel sets if the
// driver has cut a loop.
std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 const Traits& traits = {});

}  // namespace sarek::backends::opencl
