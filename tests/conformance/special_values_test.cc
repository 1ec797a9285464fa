// OpenCL C's floating-point functions, with the bounds of its full profile, and the special values
// of its section on edge cases and of C's annex F.
#include <climits>
#include <numbers>

#include "tests/conformance/reference.h"

namespace sarek::test {
namespace {

constexpr Real kHalfTurn = std::numbers::pi_v<Real>;

Real sine_of_half_turns(Real x) {
  const Real rest = std::remainder(x, 2);
  if (rest == std::trunc(rest)) return std::copysign(0, x);
  return std::sin(kHalfTurn * (std::fabs(rest) > 0.5 ? std::copysign(1, rest) - rest : rest));
}
Real cosine_of_half_turns(Real x) {
  return std::sin(kHalfTurn * (0.5 - std::fabs(std::remainder(x, 2))));
}
Real real_power(Real x, Real y) {
  return std::isnan(y * std::log(x)) ? NAN : std::pow(std::fabs(x), y);
}
Real integer_root(Real x, int n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
  return std::copysign(std::pow(std::fabs(x), 1.L / n), n % 2 != 0 ? x : 1);
}
// -0 is less than +0.
Real greater_of(Real x, Real y) {
  return x == y && std::signbit(x) ? y : x == y ? x : std::fmax(x, y);
}
Real lesser_of(Real x, Real y) { return -greater_of(-x, -y); }

int exponent_of(Real x) { return x == 0 || !std::isfinite(x) ? 0 : std::ilogb(x) + 1; }
int last_bits_of_quotient(Real x, Real y) {
  const Real rest = std::fmod(std::fabs(x), 128 * std::fabs(y));
  if (std::isnan(rest) || std::isinf(y)) return 0;
  const int size =
      static_cast<int>(std::lround((rest - std::remainder(rest, y)) / std::fabs(y))) % 128;
  return std::signbit(x) == std::signbit(y) ? size : -size;
}
Real neighbour(Real x, Real y, const Format& format) {
  if (std::isnan(x) || std::isnan(y)) return NAN;
  return x == y ? y : format.round(std::nextafter(x, y), x < y ? FE_UPWARD : FE_DOWNWARD);
}
Real first_of_unit_vector(Real x, Real y) {
  if (std::isnan(x) || std::isnan(y)) return NAN;
  if (std::isinf(x) || std::isinf(y))
    return std::copysign(std::isinf(x) ? std::isinf(y) ? std::sqrt(0.5L) : 1 : 0, x);
  return x == 0 ? x : x / std::hypot(x, y);
}

#define SAREK_AS_IN_C(name, ulps) {#name "(x)", ulps, SAREK_EXACT(std::name(x))}

// Each is one operation of the IR.
std::vector<Builtin> elementary_functions() {
  return {SAREK_AS_IN_C(exp, 3),
          SAREK_AS_IN_C(exp2, 3),
          SAREK_AS_IN_C(expm1, 3),
          SAREK_AS_IN_C(log, 3),
          SAREK_AS_IN_C(log2, 3),
          SAREK_AS_IN_C(log10, 3),
          SAREK_AS_IN_C(log1p, 2),
          SAREK_AS_IN_C(sin, 4),
          SAREK_AS_IN_C(cos, 4),
          SAREK_AS_IN_C(tan, 5),
          SAREK_AS_IN_C(asin, 4),
          SAREK_AS_IN_C(acos, 4),
          SAREK_AS_IN_C(atan, 5),
          SAREK_AS_IN_C(sinh, 4),
          SAREK_AS_IN_C(cosh, 4),
          SAREK_AS_IN_C(tanh, 5),
          SAREK_AS_IN_C(asinh, 4),
          SAREK_AS_IN_C(acosh, 4),
          SAREK_AS_IN_C(atanh, 5),
          SAREK_AS_IN_C(cbrt, 2),
          SAREK_AS_IN_C(erf, 16),
          SAREK_AS_IN_C(erfc, 16),
          SAREK_AS_IN_C(tgamma, 16),
          SAREK_AS_IN_C(sqrt, 3),
          SAREK_AS_IN_C(floor, 0),
          SAREK_AS_IN_C(ceil, 0),
          SAREK_AS_IN_C(trunc, 0),
          SAREK_AS_IN_C(round, 0),
          SAREK_AS_IN_C(rint, 0),
          {"lgamma(x)", 16, SAREK_EXACT(std::lgamma(x)), 4},
          {"exp10(x)", 3, SAREK_EXACT(std::pow(10.L, x))},
          {"rsqrt(x)", 2, SAREK_EXACT(1 / std::sqrt(x))},
          {"sinpi(x)", 4, SAREK_EXACT(sine_of_half_turns(x))},
          {"cospi(x)", 4, SAREK_EXACT(cosine_of_half_turns(x))},
          {"atan2(x, y)", 6, SAREK_EXACT(std::atan2(x, y))},
          {"pow(x, y)", 16, SAREK_EXACT(std::pow(x, y))},
          {"hypot(x, y)", 4, SAREK_EXACT(std::hypot(x, y))},
          {"fmod(x, y)", 0, SAREK_EXACT(std::fmod(x, y))},
          {"fma(x, y, z)", 0, SAREK_EXACT(odd_fma(x, y, z))}};
}

std::vector<Builtin> composed_functions(const Format& format) {
  const std::string pair = format.name + std::string("2");
  std::vector<Builtin> all = {
      SAREK_AS_IN_C(fabs, 0),
      SAREK_AS_IN_C(logb, 0),
      {"copysign(x, y)", 0, SAREK_EXACT(std::copysign(x, y))},
      {"fmax(x, y)", 0, SAREK_EXACT(greater_of(x, y))},
      {"fmin(x, y)", 0, SAREK_EXACT(lesser_of(x, y))},
      {"maxmag(x, y)", 0,
       SAREK_EXACT(std::fabs(x) > std::fabs(y)   ? x
                   : std::fabs(y) > std::fabs(x) ? y
                                                 : greater_of(x, y))},
      {"minmag(x, y)", 0,
       SAREK_EXACT(std::fabs(x) < std::fabs(y)   ? x
                   : std::fabs(y) < std::fabs(x) ? y
                                                 : lesser_of(x, y))},
      {"clamp(x, (T)-1, (T)2)", 0, SAREK_EXACT(std::fmin(std::fmax(x, -1), 2))},
      {"fdim(x, y)", 0, SAREK_EXACT(x <= y ? 0 : odd_fma(-1, y, x))},
      {"acospi(x)", 5, SAREK_EXACT(std::acos(x) / kHalfTurn)},
      {"asinpi(x)", 5, SAREK_EXACT(std::asin(x) / kHalfTurn)},
      {"atanpi(x)", 5, SAREK_EXACT(std::atan(x) / kHalfTurn)},
      {"atan2pi(x, y)", 6,
       SAREK_EXACT(std::isinf(x) ? std::round(4 * std::atan2(x, y) / kHalfTurn) / 4
                                 : std::atan2(x, y) / kHalfTurn)},
      {"tanpi(x)", 6, SAREK_EXACT(sine_of_half_turns(x) / cosine_of_half_turns(x))},
      {"powr(x, y)", 16, SAREK_EXACT(real_power(x, y))},
      {"pown(x, n)", 16, SAREK_EXACT(std::pow(x, Real{0} + n))},
      {"pown(x, -3)", 16, SAREK_EXACT(1 / (x * x * x))},
      {"rootn(x, n)", 16, SAREK_EXACT(integer_root(x, n))},
      {"ldexp(x, n)", 0, SAREK_EXACT(std::ldexp(x, std::clamp(n, -3000, 3000)))},
      {"ldexp(x, -9)", 0, SAREK_EXACT(x / 512)},
      {"frexp(x, &k)", 0, SAREK_EXACT(std::ldexp(x, -exponent_of(x)))},
      {"frexp(x, &k), k", 0, SAREK_EXACT(exponent_of(x))},
      {"ilogb(x)", 0,
       SAREK_EXACT(std::isnan(x) ? INT_MAX
                   : x == 0      ? INT_MIN
                                 : std::ilogb(x))},
      {"modf(x, &t)", 0, SAREK_EXACT(std::copysign(std::isinf(x) ? 0 : x - std::trunc(x), x))},
      {"modf(x, &t), t", 0, SAREK_EXACT(std::trunc(x))},
      {"fract(x, &t)", 0,
       SAREK_EXACT(x == 0 || std::isinf(x)
                       ? std::copysign(0, x)
                       : std::min(odd_fma(-1, std::floor(x), x), 1 - format.ulp(0.5)))},
      {"fract(x, &t), t", 0, SAREK_EXACT(std::floor(x))},
      {"sincos(x, &t), t", 4, SAREK_EXACT(std::cos(x))},
      {"remainder(x, y)", 0,
       SAREK_EXACT(std::remainder(x, y) == 0 ? std::copysign(0, x) : std::remainder(x, y))},
      {"remquo(x, y, &k), k", 0, SAREK_EXACT(last_bits_of_quotient(x, y))},
      {"lgamma_r(x, &k), isfinite(x) ? k : 9", 0,
       SAREK_EXACT(!std::isfinite(x) ? 9
                   : x > 0           ? 1
                                     : (sine_of_half_turns(x) > 0) - (sine_of_half_turns(x) < 0))},
      {"nextafter(x, y)", 0, SAREK_EXACT(neighbour(x, y, format))},
      {format.bytes == 2   ? "nan((ushort)n)"
       : format.bytes == 4 ? "nan((uint)n)"
                           : "nan((ulong)n)",
       0, SAREK_EXACT(NAN)},
      {"sign(x)", 0,
       SAREK_EXACT(std::isnan(x) ? 0
                   : x == 0      ? x
                                 : std::copysign(1, x))},
      {"step(x, y)", 0, SAREK_EXACT(y < x ? 0 : 1)},
      {"smoothstep((T)-1, (T)1, isnan(x) ? 0 : x)", 8,
       SAREK_EXACT(std::isnan(x) ? 0.5
                   : x <= -1     ? 0
                   : x >= 1      ? 1
                                 : (x + 1) * (x + 1) * (2 - x) / 4),
       1},
      {"degrees(x)", 2, SAREK_EXACT(x * 180 / kHalfTurn)},
      {"radians(x)", 2, SAREK_EXACT(x / 180 * kHalfTurn)},
      {"isnan(x) + 2 * isinf(x) + 4 * isfinite(x) + 8 * isnormal(x) + 16 * signbit(x)", 0,
       SAREK_EXACT((std::isnan(x)                          ? 1
                    : std::isinf(x)                        ? 2
                    : std::fabs(x) < format.least_normal() ? 4
                                                           : 12) +
                   16 * std::signbit(x))},
      {"isequal(x, y) + 2 * isnotequal(x, y) + 4 * isless(x, y) + 8 * islessequal(x, y) + 16 * "
       "isgreater(x, y) + "
       "32 * isgreaterequal(x, y) + 64 * islessgreater(x, y) + 128 * isordered(x, y) + 256 * "
       "isunordered(x, y)",
       0,
       SAREK_EXACT(x == y  ? 169
                   : x < y ? 206
                   : x > y ? 242
                           : 258)},
      {"length((" + pair + ")(x, y))", 4, SAREK_EXACT(std::sqrt(x * x + y * y))},
      {"distance((" + pair + ")(x, 0), (" + pair + ")(0, y))", 6,
       SAREK_EXACT(std::sqrt(x * x + y * y))},
      {"normalize((" + pair + ")(x, y)).x", 4, SAREK_EXACT(first_of_unit_vector(x, y)),
       16 * format.least_normal()},
      {"convert_char_sat_rte(x)", 0,
       SAREK_EXACT(std::isnan(x) ? 0 : std::clamp<Real>(std::rint(x), -128, 127) + 0)},
      {"convert_ushort_sat_rtp(x) / 64", 0,
       SAREK_EXACT(
           std::isnan(x) ? 0 : static_cast<int>(std::clamp<Real>(std::ceil(x), 0, 65535)) / 64)},
      {"convert_long_sat_rtn(x)", 0,
       SAREK_EXACT(std::isnan(x) ? 0 : std::clamp<Real>(std::floor(x), LONG_MIN, LONG_MAX) + 0)}};
  for (const auto& [suffix, mode] : {std::pair{"_rte", FE_TONEAREST},
                                     {"_rtz", FE_TOWARDZERO},
                                     {"_rtp", FE_UPWARD},
                                     {"_rtn", FE_DOWNWARD}}) {
    const int rounding = mode;
    all.push_back(
        {std::string("convert_") + format.name + suffix + "(n)", 0, SAREK_EXACT(n), 0, mode});
    if (format.bytes == 2) continue;
    all.push_back(
        {std::string("vstore_half") + suffix + "(x, 0, (half*)&k), vload_half(0, (half*)&k)", 0,
         SAREK_EXACT(kHalf.round(x, rounding))});
  }
  if (format.bytes != 4) return all;
  all.insert(all.end(), {{"half_powr(x, y)", 8192, SAREK_EXACT(real_power(x, y))},
                         {"half_log(x)", 8192, SAREK_EXACT(std::log(x))},
                         {"half_sin(x)", 8192, SAREK_EXACT(std::sin(x))}});
  return all;
}

class SpecialValues : public AgainstReference {};

TEST_F(SpecialValues, OfElementaryFloatFunctions) {
  check(Language::kOpenCl, kFloat, elementary_functions(), true);
}
TEST_F(SpecialValues, OfElementaryDoubleFunctions) {
  check(Language::kOpenCl, kDouble, elementary_functions(), true);
}
TEST_F(SpecialValues, OfElementaryHalfFunctions) {
  check(Language::kOpenCl, kHalf, elementary_functions());
}
TEST_F(SpecialValues, OfComposedFloatFunctions) {
  check(Language::kOpenCl, kFloat, composed_functions(kFloat));
}
TEST_F(SpecialValues, OfComposedDoubleFunctions) {
  check(Language::kOpenCl, kDouble, composed_functions(kDouble));
}
TEST_F(SpecialValues, OfComposedHalfFunctions) {
  check(Language::kOpenCl, kHalf, composed_functions(kHalf));
}

}  // namespace
}  // namespace sarek::test
