// Several sources that make one module.
#pragma once

#include "ir/frontend/frontend.h"

namespace sarek::ir::frontend {

// Of OpenCL C with further units. None of its kernels is native code.
absl::StatusOr<Translation> translate_linked(const Source& source);

}  // namespace sarek::ir::frontend
