#pragma once

#include <string>

#include "backends/backend.h"
#include "backends/host/math_library.h"

namespace sarek::backends::cpu {

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;
  VectorIsa isa;
};

// Also makes LLVM's code generator ready, once.
const Machine& host_machine();

// The same, with at most AVX2.
Machine without_avx512(Machine machine);

// Gives an object file with the symbols of abi.h.
absl::StatusOr<Binary> compile(const ir::Kernel& kernel, const Variant& variant,
                               const Machine& machine);

}  // namespace sarek::backends::cpu
