// Decides what becomes of each kernel in one parse of a loaded source.
#pragma once

#include <map>
#include <string>

#include "ir/frontend/call_tree.h"
#include "ir/frontend/diagnostic_index.h"
#include "ir/frontend/frontend.h"
#include "ir/frontend/lowering.h"

namespace sarek::ir::frontend {

// The variable by which a source names the one instance that is wanted, and what precedes it.
inline constexpr const char* kInstance = "__sarek_instance";
inline constexpr const char* kInstanceMark = "\n\n// Sarek's instance.\n";

// Kernels as they are at kPortableArchitecture, by name, for those that cannot be lowered at the
// device's. A parse at the former fills the map, and one at the latter takes from it.
struct PortableKernel {
  Kernel kernel;
  CallTree calls;
};
using PortableKernels = std::map<std::string, PortableKernel>;

enum class Wanted : uint8_t { kAllKernels, kTheInstance };

// `portable` may be null. Throws NeedsLibrary.
absl::StatusOr<Translation> collect(Wanted wanted, const Source& source,
                                    const clang::ASTContext& context,
                                    const DiagnosticIndex& diagnostic_index,
                                    LoweringOptions options, PortableKernels* portable);

}  // namespace sarek::ir::frontend
