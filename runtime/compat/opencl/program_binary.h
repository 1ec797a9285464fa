// A program's binary holds its sources, with their options and all that they include. So it loads
// on any device and in later releases, and the disk cache is what makes that quick. docs/opencl.md
// has the format.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/compat/opencl/errors.h"
#include "sarek/module.h"

namespace sarek::opencl {

struct ProgramBinary {
  cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
  // Their options have only the build options, the headers and the working directory.
  std::vector<LinkedSource> units = {};

  // Empty if its type is none.
  std::vector<unsigned char> encode() const;
  // Nothing if it is damaged, or of another format.
  static std::optional<ProgramBinary> decode(std::span<const unsigned char> bytes);
};

}  // namespace sarek::opencl
