#pragma once

#include "backends/backend.h"
#include "backends/cpu/codegen/machine.h"

namespace sarek::backends::cpu {

// Also makes LLVM's code generator ready, once.
const Machine& host_machine();

// The same, with at most AVX2.
Machine without_avx512(Machine machine);

// Gives an object file with the symbols of abi.h.
absl::StatusOr<Binary> compile(const ir::Kernel& kernel, const Variant& variant,
                               const Machine& machine);

}  // namespace sarek::backends::cpu
