#include "backends/opencl/opencl_math.h"

namespace sarek::backends::opencl {
namespace {

constexpr source::Function kMathFunctions[] = {
    {"fast_exp", "f32", "native_exp"},
    {"fast_exp2", "f32", "native_exp2"},
    {"fast_exp10", "f32", "native_exp10"},
    {"fast_log", "f32", "native_log"},
    {"fast_log2", "f32", "native_log2"},
    {"fast_log10", "f32", "native_log10"},
    {"fast_sin", "f32", "native_sin"},
    {"fast_cos", "f32", "native_cos"},
    {"fast_tan", "f32", "native_tan"},
    {"fast_pow", "f32", "native_powr"},
    {"fast_rsqrt", "f32", "native_rsqrt"},

    {"tanh", "f32", R"(
// PoCL's stays below 1.
$T @tanh($T x) { return fabs(x) > 10.0f ? copysign(1.0f, x) : tanh(x); })"},
    {"lgamma", "f32 f64", R"(
// libclc's is negative at minus infinity.
$T @lgamma($T x) { return isinf(x) ? fabs(x) : lgamma(x); })"},
    {"tgamma", "f32 f64", R"(
// Libraries lose the sign at -0, or where the result underflows.
$T @tgamma($T x) {
  bool is_positive = x < 0.0$L && 2.0$L * floor(0.5$L * floor(x)) == floor(x);
  return copysign(tgamma(x), is_positive ? 1.0$L : x);
})"},
};

}  // namespace

std::span<const source::Function> math_functions() { return kMathFunctions; }

}  // namespace sarek::backends::opencl
