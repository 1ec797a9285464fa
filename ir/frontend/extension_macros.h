// Clang's generic target defines the macro of every OpenCL extension and feature that it knows. A
// source must see only those that its device gets through Sarek.
#pragma once

#include "ir/frontend/diagnostic_index.h"
#include "ir/source.h"

namespace sarek::ir::frontend {

// Hides the others from the source's directives. The parser still sees them, since Clang declares
// types and built-ins by them: so a kernel that needs one is refused by name, and the file's other
// kernels stay usable. `diagnostic_index` must be watching the preprocessor.
void hide_unsupported_extensions(const DeviceTraits& device, clang::Preprocessor& preprocessor,
                                 DiagnosticIndex& diagnostic_index);

}  // namespace sarek::ir::frontend
