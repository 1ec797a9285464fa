#include "backends/host/math_library.h"

#include <dlfcn.h>

#include "absl/strings/str_cat.h"

namespace sarek::backends {
namespace {

// The tightest error bound that SLEEF offers, in tenths of an ulp.
const char* accuracy_of(ir::Math function) {
  using ir::Math;
  if (function == Math::kFmod) return "";
  if (function == Math::kErfc) return "u15";
  const bool nearly_exact =
      function == Math::kSinPi || function == Math::kCosPi || function == Math::kHypot;
  return nearly_exact ? "u05" : "u10";
}

}  // namespace

VectorIsa host_vector_isa() {
#ifdef __x86_64__
  const bool modern = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (modern && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq"))
    return VectorIsa::kAvx512;
  return modern ? VectorIsa::kAvx2 : VectorIsa::kSse2;
#else
  return VectorIsa::kNeon;
#endif
}

std::string math_symbol(VectorIsa isa, ir::Math function, ir::Type type, bool vector) {
  const bool has_fma = isa != VectorIsa::kSse2;
  const char* extension = has_fma ? "purecfma" : "purec";
  // In the order of VectorIsa.
  constexpr const char* kExtensions[] = {"sse2", "avx2", "avx512f", "advsimd"};
  if (vector) extension = kExtensions[static_cast<int>(isa)];
  return absl::StrCat(has_fma ? "Sleef_finz_" : "Sleef_cinz_", ir::name_of(function),
                      type == ir::kF32 ? "f" : "d", vector ? vector_bytes(isa) / type.size() : 1,
                      "_", accuracy_of(function), extension);
}

void* find_host_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name); }

}  // namespace sarek::backends
