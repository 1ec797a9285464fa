// What CUDA's Math API has beyond C's functions, with the special values that it documents.
#include <bit>
#include <climits>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/conformance/reference.h"

namespace sarek::test {
namespace {

constexpr std::pair<const char*, int> kCudaModes[] = {
    {"_rn", FE_TONEAREST}, {"_rz", FE_TOWARDZERO}, {"_ru", FE_UPWARD}, {"_rd", FE_DOWNWARD}};

// Where a rising function reaches `value`, by bisection of the exponent first.
Real solve(Real (*function)(Real), Real value) {
  Real low = 0x1p-1100L;
  Real high = 30;
  for (int i = 0; i < 76; ++i) {
    const Real middle = std::sqrt(low * high);
    (function(middle) < value ? low : high) = middle;
  }
  return low;
}
Real inverse_erfc(Real x);
Real inverse_erf(Real x) {
  if (x == 0) return x;
  return std::copysign(
      std::fabs(x) <= 0.5 ? solve(erfl, std::fabs(x)) : inverse_erfc(1 - std::fabs(x)), x);
}
Real inverse_erfc(Real x) {
  if (std::isnan(x) || x < 0 || x > 2) return NAN;
  if (x >= 1.5) return -inverse_erfc(2 - x);
  if (x > 0.5) return inverse_erf(1 - x);
  return x == 0 ? INFINITY : solve([](Real y) { return -std::erfc(y); }, -x);
}
Real scaled_erfc(Real x) {
  if (!(x > 8)) return std::exp(x * x) * std::erfc(x);
  Real fraction = x;
  for (int k = 40; k > 0; --k) fraction = x + k / 2.L / fraction;
  return std::numbers::inv_sqrtpi_v<Real> / fraction;
}
Real modified_bessel(int order, Real x) {
  Real term = order == 0 ? 1 : x / 2;
  Real sum = term;
  for (int k = 1; std::isfinite(sum) && std::fabs(term) > std::fabs(sum) * 1e-22L; ++k)
    sum += term *= x * x / (4.L * k * (k + order));
  return sum;
}
Real euclidean(Real x, Real y, Real z) { return std::hypot(std::hypot(x, y), z); }

// '$' stands for the float's suffix.
std::vector<Builtin> special_functions(const Format& format) {
  std::vector<Builtin> all = {
      {"erfinv$(x)", 8, SAREK_EXACT(inverse_erf(x))},
      {"erfcinv$(x)", 8, SAREK_EXACT(inverse_erfc(x))},
      {"erfcx$(x)", 8, SAREK_EXACT(scaled_erfc(x))},
      {"normcdf$(x)", 16, SAREK_EXACT(std::erfc(-x / std::sqrt(2.L)) / 2)},
      {"normcdfinv$(x)", 8, SAREK_EXACT(0 - std::sqrt(2.L) * inverse_erfc(2 * x))},
      {"rcbrt$(x)", 3, SAREK_EXACT(1 / std::cbrt(x))},
      {"rhypot$(x, y)", 3, SAREK_EXACT(1 / std::hypot(x, y))},
      {"norm3d$(x, y, z)", 3, SAREK_EXACT(euclidean(x, y, z))},
      {"rnorm3d$(x, y, z)", 3, SAREK_EXACT(1 / euclidean(x, y, z))},
      {"norm4d$(x, y, z, 2 * y)", 3,
       SAREK_EXACT(euclidean(std::hypot(x, y), z, format.round(2 * y)))},
      {"rnorm4d$(x, y, y, z)", 3, SAREK_EXACT(1 / euclidean(std::hypot(x, y), y, z))},
      {"[=] { const T p[] = {x, y, z}; return norm$(3, p); }()", 3,
       SAREK_EXACT(euclidean(x, y, z))},
      {"[=] { const T p[] = {x, y, z}; return rnorm$(2, p); }()", 3,
       SAREK_EXACT(1 / std::hypot(x, y))},
      {"scalbln$(x, n * 9L)", 0, SAREK_EXACT(std::ldexp(x, 9 * std::clamp(n, -300, 300)))},
      {"pow(x, n)", 16, SAREK_EXACT(std::pow(x, Real{0} + n))},
      {"ilogb$(x)", 0, SAREK_EXACT(std::isnan(x) || x == 0 ? INT_MIN : std::ilogb(x))},
      {"__isnan$(x) + 2 * __isinf$(x) + 4 * __finite$(x) + 8 * __signbit$(x)", 0,
       SAREK_EXACT((std::isnan(x)   ? 1
                    : std::isinf(x) ? 2
                                    : 4) +
                   8 * std::signbit(x))},
      {"j0$(x)", 9, SAREK_EXACT(j0l(x)), 0.25},
      {"j1$(x)", 9, SAREK_EXACT(std::isinf(x) ? 1 / x : j1l(x)), 0.25},
      {"y0$(x)", 9, SAREK_EXACT(y0l(x)), 0.25},
      {"y1$(x)", 9, SAREK_EXACT(y1l(x)), 0.25},
      {"jn$(n % 13, x)", 32, SAREK_EXACT(n % 13 < 0 ? NAN : jnl(n % 13, x)), 0.25},
      {"yn$(n % 13, x)", 32, SAREK_EXACT(n % 13 < 0 ? NAN : ynl(n % 13, x)), 0.25},
      {"cyl_bessel_i0$(x)", 8, SAREK_EXACT(modified_bessel(0, x))},
      {"cyl_bessel_i1$(x)", 8, SAREK_EXACT(modified_bessel(1, x))}};
  for (Builtin& one : all) absl::StrReplaceAll({{"$", format.bytes == 4 ? "f" : ""}}, &one.call);
  if (format.bytes == 8) return all;
  all.insert(all.end(),
             {{"__frsqrt_rn(x)", 0, SAREK_EXACT(1 / std::sqrt(x))},
              {"__saturatef(x)", 0, SAREK_EXACT(x > 0 ? std::min<Real>(x, 1) : 0)},
              {"__fdividef(x, y)", 3,
               SAREK_EXACT(std::fabs(y) > 0x1p126 ? x * (0 / std::copysign(1, y)) : x / y)}});
  return all;
}

std::vector<Builtin> directed_functions(const Format& format) {
  const std::string letter = format.bytes == 4 ? "__f" : "__d";
  const std::string type = format.name;
  std::vector<Builtin> all;
  for (const auto& [name, rounding] : std::span(kCudaModes).subspan(1)) {
    const char* suffix = name;
    const int mode = rounding;
    const auto add = [&](const std::string& stem, const char* arguments, auto exact) {
      all.push_back({absl::StrCat(stem, suffix, arguments), 0, exact, 0, mode});
    };
    add(letter + "add", "(x, y)", SAREK_EXACT(x + y));
    add(letter + "sub", "(x, z)", SAREK_EXACT(x - z));
    add(letter + "mul", "(x, y)", SAREK_EXACT(x * y));
    add(letter + "div", "(x, y)", SAREK_EXACT(x / y));
    add(letter + "rcp", "(x)", SAREK_EXACT(1 / x));
    add(letter + "sqrt", "(x)", SAREK_EXACT(std::sqrt(x)));
    add(format.bytes == 4 ? "__fmaf" : "__fma", "(x, y, z)", SAREK_EXACT(std::fma(x, y, z)));
    add("__ll2" + type, "(n * 0xfffffffbL)", SAREK_EXACT(n * 0xfffffffbL));
    add("__" + type + "2int", "(x)",
        SAREK_EXACT(std::isnan(x)
                        ? 0
                        : static_cast<int>(std::clamp<Real>(nearbyintl(x), INT_MIN, INT_MAX))));
    all.back().call += " / 256";
    all.back().exact = [whole = all.back().exact](const Operands& given) {
      return static_cast<int>(whole(given)) / 256;
    };
    if (format.bytes == 8) continue;
    add("__ffma2", "({z, x}, float2{z, y}, float2{x, z}).y", SAREK_EXACT(std::fma(x, y, z)));
  }
  return all;
}

Real unit_range(Real x) { return x > 0 ? std::min<Real>(x, 1) : 0; }
Real larger_zero_last(Real x, Real y) { return x == y ? std::signbit(x) ? y : x : std::fmax(x, y); }

// '$' stands for the type's name in conversions.
std::vector<Builtin> small_float_functions(const Format& format) {
  const auto fused = [=](Real x, Real y, Real z) { return format.round(odd_fma(x, y, z)); };
  const int flushed = format.bias == kHalf.bias ? 0 : 1;  // A first step may be denormal.
  const auto whole = [](Real x, Real low, Real high) {
    return std::isnan(x) ? 0 : std::clamp(x, low, high) + 0;
  };
  std::vector<Builtin> all = {
      {"x + y", 0, SAREK_EXACT(x + y)},
      {"x * y", 0, SAREK_EXACT(x * y)},
      {"x / y", 1, SAREK_EXACT(x / y)},
      {"__hfma(x, y, z)", 0, SAREK_EXACT(odd_fma(x, y, z))},
      {"__hfma2_sat({z, x}, make_$2(x, y), {y, z}).y", 0, SAREK_EXACT(unit_range(fused(x, y, z)))},
      {"__hfma_relu(x, y, z)", 0, SAREK_EXACT(fused(x, y, z) <= 0 ? 0 : fused(x, y, z))},
      {"__hcmadd(make_$2(x, y), {z, x}, {y, z}).x", flushed,
       SAREK_EXACT(fused(-y, x, fused(x, z, y))), 0x1p-110},
      {"__hcmadd(make_$2(x, y), {z, x}, {y, z}).y", flushed,
       SAREK_EXACT(fused(y, z, fused(x, x, z))), 0x1p-110},
      {"__hadd2_sat(make_$2(x, z), {y, z}).x", 0, SAREK_EXACT(unit_range(x + y))},
      {"__hsub_sat(x, y)", 0, SAREK_EXACT(unit_range(x - y))},
      {"__hmul_sat(x, y)", 0, SAREK_EXACT(unit_range(x * y))},
      {"__hmax(x, y)", 0, SAREK_EXACT(larger_zero_last(x, y))},
      {"__hmin2_nan(make_$2(x, z), {y, z}).x", 0,
       SAREK_EXACT(std::isunordered(x, y) ? NAN : -larger_zero_last(-x, -y))},
      {"(__$_as_ushort(__hmax_nan(x, y)) == 0x7fff) + (__$_as_ushort(__hmin(x, y)) == 0x7fff)", 0,
       SAREK_EXACT(std::isnan(x) + std::isnan(y))},
      {"__habs(x)", 0, SAREK_EXACT(std::fabs(x))},
      {"__hneg(x)", 0, SAREK_EXACT(-x)},
      {"[=] { auto p = make_$2(y, x); return p--, p.y; }()", 0, SAREK_EXACT(x - 1)},
      {"__hisinf(x) + 4 * __hisnan(x)", 0,
       SAREK_EXACT(std::isnan(x)   ? 4
                   : std::isinf(x) ? std::copysign(1, x)
                                   : 0)},
      {"hrsqrt(x)", 1, SAREK_EXACT(1 / std::sqrt(x))},
      {"hlog(x)", 1, SAREK_EXACT(std::log(x))},
      {"hrint(x)", 0, SAREK_EXACT(std::rint(x))},
      {"__$2char_rz(x)", 0, SAREK_EXACT(whole(std::trunc(x), -128, 127))},
      {"__$2uchar_rz(x)", 0, SAREK_EXACT(whole(std::trunc(x), 0, 255))},
      {"__$2short_ru(x)", 0, SAREK_EXACT(whole(std::ceil(x), SHRT_MIN, SHRT_MAX))},
      {"__$2uint_rn(x)", 0, SAREK_EXACT(whole(std::rint(x), 0, UINT_MAX))},
      {"__$2ll_rd(x)", 0,
       SAREK_EXACT(std::isnan(x) ? LONG_MIN : whole(std::floor(x), LONG_MIN, LONG_MAX))},
      {"(long long)x", 0,
       SAREK_EXACT(std::isnan(x) ? LONG_MIN : whole(std::trunc(x), LONG_MIN, LONG_MAX))},
      {"__$2ull_rz(x) >> 56", 0,
       SAREK_EXACT(std::isnan(x) ? 128 : static_cast<uint64_t>(whole(x, 0, ULONG_MAX)) >> 56)},
      {"__hbneu2(make_$2(x, y), {y, z}) + 2 * __hbne2(make_$2(x, y), {y, z})", 0,
       SAREK_EXACT((x != y && y != z) +
                   2 * (std::islessgreater(x, y) && std::islessgreater(y, z)))},
      {"__hgeu2_mask(make_$2(x, y), {y, z}) >> 15 & 3", 0, SAREK_EXACT(!(x < y) + 2 * !(y < z))},
      {"__hltu2(make_$2(z, x), {z, y}).y", 0, SAREK_EXACT(!(x >= y))},
      {"__heq(x, y) + 2 * __hne(x, y) + 4 * __hlt(x, y) + 8 * __hle(x, y) + 16 * __hgt(x, y) + 32 "
       "* __hge(x, y)",
       0,
       SAREK_EXACT(x == y  ? 41
                   : x < y ? 14
                   : x > y ? 50
                           : 0)},
      {"__hequ(x, y) + 2 * __hneu(x, y) + 4 * __hltu(x, y) + 8 * __hleu(x, y) + 16 * __hgtu(x, y) "
       "+ 32 * __hgeu(x, y)",
       0,
       SAREK_EXACT(x == y  ? 41
                   : x < y ? 14
                   : x > y ? 50
                           : 63)},
      {"(T)__nv_fp8x2_e5m2(make_$2(y, x)).operator float2().y", 0,
       SAREK_EXACT(
           std::isnan(x) ? x : (Format{"", 1, 3, 15}).round(std::clamp<Real>(x, -57344, 57344)))},
      {"((float4)__nv_fp8x4_e4m3(make_$2(y, y), make_$2(x, z))).z", 0,
       SAREK_EXACT(std::isnan(x)
                       ? x
                       : (Format{"", 1, 4, 8}).round(std::clamp<Real>(x, -448, 448) / 2) * 2)},
      {"__nv_fp8_e8m0(x).__x", 0,
       SAREK_EXACT(std::isnan(x)
                       ? 255
                       : std::clamp<Real>(std::ceil(std::log2(std::fabs(x))) + 127, 0, 254))}};
  for (const auto& [suffix, mode] : kCudaModes) {
    all.push_back({absl::StrCat("__int2$", suffix, "(n)"), 0, SAREK_EXACT(n), 0, mode});
    all.push_back({absl::StrCat("__ull2$", suffix, "(n)"), 0, SAREK_EXACT(static_cast<uint64_t>(n)),
                   0, mode});
  }
  for (Builtin& one : all)
    absl::StrReplaceAll({{"$", format.bias == kHalf.bias ? "half" : "bfloat16"}}, &one.call);
  return all;
}

class Sdk : public AgainstReference {};

TEST_F(Sdk, SpecialFunctionsOfFloats) { check(Language::kCuda, kFloat, special_functions(kFloat)); }
TEST_F(Sdk, SpecialFunctionsOfDoubles) {
  check(Language::kCuda, kDouble, special_functions(kDouble));
}
TEST_F(Sdk, FloatsRoundInEachDirection) {
  check(Language::kCuda, kFloat, directed_functions(kFloat));
}
TEST_F(Sdk, DoublesRoundInEachDirection) {
  check(Language::kCuda, kDouble, directed_functions(kDouble));
}
TEST_F(Sdk, FunctionsOfHalves) { check(Language::kCuda, kHalf, small_float_functions(kHalf)); }
TEST_F(Sdk, FunctionsOfBfloats) { check(Language::kCuda, kBfloat, small_float_functions(kBfloat)); }

}  // namespace
}  // namespace sarek::test
