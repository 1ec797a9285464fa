#include "ir/library_calls.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace sarek::ir {
namespace {

// By arity, from 1. NVIDIA's j0, y0 and their kin, and its norms, miss special values that the
// portable code keeps.
constexpr std::array<absl::string_view, 4> kLibraryFunctions = {
    " rcbrt erfinv erfcinv erfcx normcdf normcdfinv cyl_bessel_i0 cyl_bessel_i1 logb"
    " __brev __brevll ",
    " rhypot remainder nextafter __uhadd __urhadd ",
    " rnorm3d __fns __funnelshift_l __funnelshift_lc __funnelshift_r __funnelshift_rc"
    " __dp2a_lo __dp2a_hi ",
    " rnorm4d "};

// The same for those that end in a directed rounding.
constexpr std::array<absl::string_view, 4> kDirectedFunctions = {
    " __frcp __fsqrt __drcp __dsqrt __int2float __uint2float __ll2float __ull2float __double2float"
    " __ll2double __ull2double ",
    " __fadd __fsub __fmul __fdiv __dadd __dsub __dmul __ddiv ", " __fmaf __fma ", ""};

}  // namespace

std::optional<int> library_function_arity(absl::string_view name) {
  if (absl::StrContains(name, ' ')) return std::nullopt;
  const bool is_directed = absl::ConsumeSuffix(&name, "_rz") || absl::ConsumeSuffix(&name, "_ru") ||
                           absl::ConsumeSuffix(&name, "_rd");
  const std::string word = absl::StrCat(" ", name, " ");
  int arity = 0;
  for (const absl::string_view names : is_directed ? kDirectedFunctions : kLibraryFunctions) {
    ++arity;
    if (absl::StrContains(names, word)) return arity;
  }
  return std::nullopt;
}

}  // namespace sarek::ir
