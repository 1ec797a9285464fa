#pragma once

#include <span>
#include <string>

#include "backends/target.h"

namespace sarek::backends::opencl {

// What the emitter must know of a device. The defaults are those of a full-profile one.
struct Traits {
  bool has_int64 = true;
  bool divides_exactly = true;  // In f32, and takes square roots so.
  bool keeps_denormals = true;  // In f32.
  bool is_processor = false;
};

// OpenCL C 1.2. A kernel's arguments are its parameters, where a pointer is a buffer and then an
// offset in bytes; then dynamic shared memory, if it uses any; then source::kOpaqueZero.
std::string emit(std::span<const ir::Kernel* const> kernels, const CompileOptions& options,
                 const Traits& traits = {});

}  // namespace sarek::backends::opencl
