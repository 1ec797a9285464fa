#include "backends/opencl/opencl_math.h"

namespace sarek::backends::opencl {
namespace {

constexpr source::Function kMathFunctions[] = {
    {"approx_exp", "f32", "native_exp"},
    {"approx_exp2", "f32", "native_exp2"},
    {"approx_exp10", "f32", "native_exp10"},
    {"approx_log", "f32", "native_log"},
    {"approx_log2", "f32", "native_log2"},
    {"approx_log10", "f32", "native_log10"},
    {"approx_sin", "f32", "native_sin"},
    {"approx_cos", "f32", "native_cos"},
    {"approx_tan", "f32", "native_tan"},
    {"approx_pow", "f32", "native_powr"},
    {"approx_rsqrt", "f32", "native_rsqrt"},
    {"approx_sqrt", "f32", "native_sqrt"},
    {"flushing_div", "f32", "native_divide"},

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

constexpr source::Function kForProcessors[] = {
    {"exp", "f64", R"(
// PoCL's overflows a little too early.
$T @exp($T x) {
  $T value = exp(x > 709.0 ? 0.5 * x : x);
  return x > 709.0 ? value * value : value;
})"},
    {"sinh", "f64", R"(
// PoCL's gives a NaN just before it overflows.
$T @sinh($T x) {
  $T value = sinh(fabs(x) > 709.0 ? 0.5 * x : x);
  return fabs(x) > 709.0 ? 2.0 * value * fabs(value) : value;
})"},
    {"cosh", "f64", R"(
// PoCL's gives a NaN just before it overflows.
$T @cosh($T x) {
  $T value = cosh(fabs(x) > 709.0 ? 0.5 * x : x);
  return fabs(x) > 709.0 ? 2.0 * value * value : value;
})"},
};

constexpr source::Function kForLibclc[] = {
    {"tgamma", "f32", R"(
// libclc's is inexact, and infinite where it should underflow. This is Stirling's series at 6 or
// more, and the reflection formula.
$T @tgamma($T x) {
  if (fabs(x) < 1e-8f) return 1.0f / x;
  if (isnan(x) || (x < 0.0f && floor(x) == x)) return NAN;
  if (x > 36.0f) return INFINITY;
  $T start = fmin(fabs(x), 50.0f), y = start, steps = 0.0f, product = 1.0f;
  for (; y < 6.0f; y = start + steps) {
    product *= y;
    steps += 1.0f;
  }
  $T lost = start - (y - steps), z = 1.0f / y, root = pow(y, 0.5f * y - 0.25f);
  $T series = z * (0.083333333f + z * (0.0034722222f - z * (0.0026813272f + z * (2.2947209e-4f - z * 7.8403922e-4f))));
  $T rest = root * exp(-y) * 2.5066283f * (1.0f + (series + lost * log(y))) / product;
  return x > 0.0f ? rest * root : 3.1415927f / (-x * sinpi(x) * rest) / root;
})"},
};

constexpr source::Function kHalves[] = {
    {"add_f16", "u16", "$T @add_f16($T a, $T b) { return as_ushort(as_half(a) + as_half(b)); }"},
    {"sub_f16", "u16", "$T @sub_f16($T a, $T b) { return as_ushort(as_half(a) - as_half(b)); }"},
    {"mul_f16", "u16", "$T @mul_f16($T a, $T b) { return as_ushort(as_half(a) * as_half(b)); }"},
    {"fma_f16", "u16", R"(
$T @fma_f16($T a, $T b, $T c) { return as_ushort(fma(as_half(a), as_half(b), as_half(c))); })"},
    {"add_f16", "u32", "$T @add_f16($T a, $T b) { return as_uint(as_half2(a) + as_half2(b)); }"},
    {"sub_f16", "u32", "$T @sub_f16($T a, $T b) { return as_uint(as_half2(a) - as_half2(b)); }"},
    {"mul_f16", "u32", "$T @mul_f16($T a, $T b) { return as_uint(as_half2(a) * as_half2(b)); }"},
    {"fma_f16", "u32", R"(
$T @fma_f16($T a, $T b, $T c) { return as_uint(fma(as_half2(a), as_half2(b), as_half2(c))); })"},
};

constexpr source::Function kDotProducts[] = {
    {"dot_i8", "u32",
     "$T @dot_i8($T a, $T b, $T c) { return c + $T(dot_4x8packed_ss_int(a, b)); }"},
    {"dot_u8", "u32", "$T @dot_u8($T a, $T b, $T c) { return c + dot_4x8packed_uu_uint(a, b); }"},
};

}  // namespace

std::vector<std::span<const source::Function>> packed_functions(const Traits& traits) {
  std::vector<std::span<const source::Function>> tables;
  if (traits.has_exact_halves) tables.emplace_back(kHalves);
  if (traits.has_dot_product) tables.emplace_back(kDotProducts);
  return tables;
}

std::vector<std::span<const source::Function>> math_functions(const Traits& traits) {
  std::vector<std::span<const source::Function>> tables;
  if (traits.has_libclc) tables.emplace_back(kForLibclc);
  if (traits.is_processor) tables.emplace_back(kForProcessors);
  tables.emplace_back(kMathFunctions);
  return tables;
}

}  // namespace sarek::backends::opencl
