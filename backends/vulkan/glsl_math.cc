// Each function reduces its argument to a short interval, and sums a Taylor series there. Those
// that magnify errors, such as pow, work on pairs. None needs a fused multiply-add.
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "backends/vulkan/glsl_functions.h"

namespace sarek::backends::vulkan {
namespace {

using Real = long double;

Real factorial(int n) { return std::tgamma(Real{1} + n); }
Real alternating(int k) { return k % 2 == 0 ? 1 : -1; }

struct Series {
  const char* name;
  int terms_for_f32;  // Enough to keep the next term below the rounding error.
  int terms_for_f64;
  Real (*coefficient)(int k);
};

// Each leaves out the leading terms, which its user adds with more care.
constexpr Series kSeries[] = {
    {"exp", 6, 12, [](int k) { return 1 / factorial(k + 2); }},
    {"sin", 4, 8, [](int k) { return -alternating(k) / factorial(2 * k + 3); }},
    {"cos", 4, 7, [](int k) { return alternating(k) / factorial(2 * k + 4); }},
    {"atanh", 5, 11, [](int k) { return Real{2} / (2 * k + 5); }},
    {"atan", 6, 14, [](int k) { return -alternating(k) / (2 * k + 3); }},
    {"erf", 9, 15,
     [](int k) {
       return alternating(k) * 2 / std::sqrt(M_PIl) / factorial(k) / (2 * k + 1) - (k == 0 ? 1 : 0);
     }},
    {"stirling", 3, 8,
     [](int k) {
       constexpr Real kBernoulli[] = {1.L / 6,  -1.L / 30,     1.L / 42, -1.L / 30,
                                      5.L / 66, -691.L / 2730, 7.L / 6,  -3617.L / 510};
       return kBernoulli[k] / ((2 * k + 2) * (2 * k + 1));
     }},
};

std::string literal(Real value, bool is_wide) {
  return is_wide ? absl::StrFormat("%#.17glf", static_cast<double>(value))
                 : absl::StrFormat("%#.9g", static_cast<float>(value));
}

std::string pair(Real value, bool is_wide) {
  const Real high = is_wide ? Real{static_cast<double>(value)} : Real{static_cast<float>(value)};
  return absl::StrCat("$V(", literal(high, is_wide), ", ", literal(value - high, is_wide), ")");
}

// In Horner's form.
std::string sum_of(const Series& series, const std::string& x, bool is_wide) {
  const int terms = is_wide ? series.terms_for_f64 : series.terms_for_f32;
  std::string text;
  for (int k = 0; k < terms; ++k) {
    absl::StrAppend(&text, k == 0 ? "" : absl::StrCat(" + ", x, " * "), k + 1 < terms ? "(" : "",
                    k % 3 == 0 ? "\n      " : "", literal(series.coefficient(k), is_wide));
  }
  return text + std::string(terms - 1, ')');
}

constexpr source::Function kMathFunctions[] = {
    // Not copysign, which picks bits by a constant mask. For AVX-512, LLVM up to 22 joins that with
    // a selection of one of its operands into a vpternlog with the wrong truth table.
    {"with_sign", "f32 f64", R"(
// The size is not negative.
$T @with_sign($T size, $T x) { return @from_bits(@bits(size) | @bits(x) & $U(1) << $[31|63]); })"},
    {"two_product", "f32 f64", R"(
// The rounded product, and what the rounding lost.
$V @two_product($T a, $T b) {
  $T a_high = @from_bits(@bits(a) >> $[12|27] << $[12|27]), a_low = a - a_high;
  $T b_high = @from_bits(@bits(b) >> $[12|27] << $[12|27]), b_low = b - b_high;
  precise $T product = a * b, lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
  return $V(product, lost);
})"},
    {"pair_sum", "f32 f64", R"(
$V @pair_sum($V a, $V b) {
  $V sum = @two_sum(a.x, b.x);
  return @two_sum(sum.x, sum.y + (a.y + b.y));
})"},
    {"pair_product", "f32 f64", R"(
$V @pair_product($V a, $V b) {
  $V product = @two_product(a.x, b.x);
  return @two_sum(product.x, product.y + (a.x * b.y + a.y * b.x));
})"},

    {"expm1_parts", "f32 f64", R"(
// e^x is (1 + the result) * 2^k.
$T @expm1_parts($V x, out int k) {
  if (abs(x.x) > $[110.0|760.0lf]) x = $V(sign(x.x) * $[110.0|760.0lf], 0);
  $T whole = @rint(x.x * 1.4426950408889634$L);
  $T r = x.x - whole * $[0.693145752|0.6931471805601177lf] + (x.y - whole * $[1.42860677e-6|-1.7239444525614835e-13lf]);
  k = int(whole);
  return r + r * r * #exp(r);
})"},
    {"exp_pair", "f32 f64", R"(
// e^x * 2^more.
$T @exp_pair($V x, int more) {
  int k;
  $T near_one = 1.0$L + @expm1_parts(x, k);
  return isnan(x.x) ? x.x : @scale(near_one, k + more);
})"},
    {"exp", "f32 f64", "$T @exp($T x) { return @exp_pair($V(x, 0), 0); }"},
    {"exp_times", "f32 f64", R"(
// e^(x * factor), also where that product overflows.
$T @exp_times($T x, $V factor) {
  $T rough = x * factor.x;
  return @exp_pair(abs(rough) < 1000.0$L ? @pair_product($V(x, 0), factor) : $V(rough, 0), 0);
})"},
    {"exp2", "f32 f64", "$T @exp2($T x) { return @exp_times(x, $ln2); }"},
    {"exp10", "f32 f64", "$T @exp10($T x) { return @exp_times(x, $ln10); }"},
    {"expm1", "f32 f64", R"(
$T @expm1($T x) {
  if (x == 0.0$L || isnan(x)) return x;
  int k;
  $T part = @expm1_parts($V(x, 0), k), power = @scale(1.0$L, k);
  return k > 60 ? @scale(1.0$L + part, k) : part * power + (power - 1.0$L);
})"},

    {"near_one", "f32 f64", R"(
// A positive x is the result, which lies between the roots of 1/2 and of 2, times 2^exponent.
$T @near_one($T x, out $T exponent) {
  bool is_tiny = x < $[1e-30|1e-300lf];
  $U root = $[0x3f3504f3u|0x3fe6a09e667f3bcdul];
  $U bits = @bits(is_tiny ? x * 18014398509481984.0$L : x) - root;
  exponent = $T(int($I(bits) >> $[23|52]) - (is_tiny ? 54 : 0));
  return @from_bits((bits << $[9|12] >> $[9|12]) + root);
})"},
    {"or_log_limit", "f32 f64", R"(
// `usual`, unless x is at or beyond an end of the logarithm's domain.
$T @or_log_limit($T usual, $T x) {
  return isnan(x) || x < 0.0$L ? $nan : x == 0.0$L ? -$inf : isinf(x) ? x : usual;
})"},
    {"log", "f32 f64", R"(
$T @log($T x) {
  $T exponent, f = @near_one(x, exponent) - 1.0$L, s = f / (2.0$L + f), z = s * s;
  $T rest = f - s * (f - z * (0.66666666666666667$L + z * #atanh(z)));
  return @or_log_limit(exponent * $[0.693145752|0.6931471805601177lf] + (rest + exponent * $[1.42860677e-6|-1.7239444525614835e-13lf]), x);
})"},
    {"log_pair", "f32 f64", R"(
// Of a positive, finite x: twice the inverse hyperbolic tangent of (m - 1) / (m + 1).
$V @log_pair($T x) {
  $T exponent, m = @near_one(x, exponent);
  $V below = @two_sum(m, 1.0$L), s = $V((m - 1.0$L) / below.x, 0), back = @pair_product(s, below);
  s.y = (m - 1.0$L - back.x - back.y) / below.x;
  $V square = @pair_product(s, s);
  $T z = square.x;
  $V series = @pair_sum($two_thirds, $V(z * #atanh(z), 0));
  $V of_m = @pair_sum(2.0$L * s, @pair_product(@pair_product(square, s), series));
  return @pair_sum(@pair_product($V(exponent, 0), $ln2), of_m);
})"},
    {"log2", "f32 f64",
     "$T @log2($T x) { return @or_log_limit(@pair_product(@log_pair(x), $log2e).x, x); }"},
    {"log10", "f32 f64",
     "$T @log10($T x) { return @or_log_limit(@pair_product(@log_pair(x), $log10e).x, x); }"},
    {"log1p", "f32 f64", R"(
$T @log1p($T x) {
  $V sum = @two_sum(1.0$L, x);
  return sum.x == 1.0$L ? x : @or_log_limit(@log(sum.x) + sum.y / sum.x, sum.x);
})"},
    {"pow", "f32 f64", R"(
$T @pow($T x, $T y) {
  if (y == 0.0$L || x == 1.0$L || (x == -1.0$L && isinf(y))) return 1.0$L;
  bool is_whole = @trunc(y) == y, is_odd = is_whole && @trunc(0.5$L * y) != 0.5$L * y;
  if (isnan(x) || isnan(y) || (x < 0.0$L && !isinf(x) && !is_whole)) return $nan;
  $T size = abs(x);
  size = @exp_times(y, size == 0.0$L || isinf(size) ? $V(@or_log_limit(size, size), 0) : @log_pair(size));
  return is_odd ? @with_sign(size, x) : size;
})"},
    {"cbrt", "f32 f64", R"(
$T @cbrt($T x) {
  if (x == 0.0$L || isnan(x) || isinf(x)) return x;
  return @with_sign(@exp_pair(@pair_product(@log_pair(abs(x)), 0.5$L * $two_thirds), 0), x);
})"},
    {"rsqrt", "f32 f64", "$T @rsqrt($T x) { return 1.0$L / sqrt(x); }"},
    {"hypot", "f32 f64", R"(
$T @hypot($T x, $T y) {
  if (isinf(x) || isinf(y)) return $inf;
  int exponent;
  @significand(max(abs(x), abs(y)), exponent);
  x = @scale(x, -exponent);
  y = @scale(y, -exponent);
  return @scale(sqrt(x * x + y * y), exponent);
})"},

    {"reduce_large", "f32 f64", R"(
// Multiplies by the 192 bits of 2 / pi that matter at this exponent (Payne and Hanek).
$T @reduce_large($T x, out int quarters) {
  const $u64 kBits[20] = $u64[](0ul,
      0xa2f9836e4e441529ul, 0xfc2757d1f534ddc0ul, 0xdb6295993c439041ul, 0xfe5163abdebbc561ul,
      0xb7246e3a424dd2e0ul, 0x06492eea09d1921cul, 0xfe1deb1cb129a73eul, 0xe88235f52ebb4484ul,
      0xe99c7026b45f7e41ul, 0x3991d639835339f4ul, 0x9c845f8bbdf9283bul, 0x1ff897ffde05980ful,
      0xef2f118b5a0a6d1ful, 0x6d367ecf27cb09b7ul, 0x4f463f669e5fea2dul, 0x7527bac7ebe5f17bul,
      0x3d0739f78a5292eaul, 0x6bfb5fb11f8d5d08ul, 0x56033046fc7b6babul);
  int exponent;
  $u64 m = @significand(x, exponent);
  int word = clamp(exponent + 62 >> 6, 0, 16), shift = exponent + 62 & 63;
  u64vec3 window = u64vec3(kBits[word], kBits[word + 1], kBits[word + 2]) << shift |
                   u64vec3(kBits[word + 1], kBits[word + 2], kBits[word + 3]) >> 1 >> 63 - shift;
  $u64 carried = @mul_high.u64(m, window.z), middle = m * window.y + carried;
  $u64 high = m * window.x + @mul_high.u64(m, window.y) + (middle < carried ? 1ul : 0ul);
  quarters = int(high + (1ul << 61) >> 62);
  $T unit = 5.42101086242752217e-20$L;  // 2^-64
  $T turn = $T($i64(high << 2 | middle >> 62)) + $T(middle << 2) * unit;
  return turn * unit * 1.5707963267948966$L;
})"},
    {"reduce", "f32 f64", R"(
// |x| is the result plus `quarters` times pi / 2.
$T @reduce($T x, out int quarters) {
  x = abs(x);
  if (x > $[400.0|1e6lf]) return @reduce_large(x, quarters) + (x - x);
  $T k = @rint(x * 0.63661977236758134$L);
  quarters = int(k);
  x = x - k * $[1.57080078|1.5707963267341256lf] - k * $[-4.45439946e-6|6.077100506303966e-11lf];
  return x - (k * $[-5.5644378e-11|2.0222662487111665e-21lf] + k * $[6.12323426e-17|8.4784276603689e-32lf]);
})"},
    {"sin_turned", "f32 f64", R"(
// The sine of a small r plus `quarters` times pi / 2.
$T @sin_turned($T r, int quarters) {
  $T z = r * r;
  $T sine = r + r * z * #sin(z);
  $T cosine = 1.0$L + z * (-0.5$L + z * #cos(z));
  $T value = (quarters & 1) == 0 ? sine : cosine;
  return (quarters & 2) == 0 ? value : -value;
})"},
    {"sin", "f32 f64", R"(
$T @sin($T x) {
  int quarters;
  $T r = @reduce(x, quarters);
  return @sin_turned(r, quarters) * @with_sign(1.0$L, x);
})"},
    {"cos", "f32 f64", R"(
$T @cos($T x) {
  int quarters;
  $T r = @reduce(x, quarters);
  return @sin_turned(r, quarters + 1);
})"},
    {"tan", "f32 f64", R"(
$T @tan($T x) {
  int quarters;
  $T r = @reduce(x, quarters);
  return @sin_turned(r, quarters) / @sin_turned(r, quarters + 1) * @with_sign(1.0$L, x);
})"},
    {"sinpi_turned", "f32 f64", R"(
$T @sinpi_turned($T x, int quarters) {
  x -= 2.0$L * @rint(0.5$L * x);
  $T k = @rint(2.0$L * x);
  return @sin_turned((x - 0.5$L * k) * 3.1415926535897932$L, int(k) + quarters);
})"},
    {"sinpi", "f32 f64", R"(
$T @sinpi($T x) {
  $T value = @sinpi_turned(x, 0);
  return value == 0.0$L ? @with_sign(0.0$L, x) : value;
})"},
    {"cospi", "f32 f64", R"(
$T @cospi($T x) {
  $T value = @sinpi_turned(x, 1);
  return value == 0.0$L ? abs(value) : value;
})"},

    {"atan2", "f32 f64", R"(
$T @atan2($T y, $T x) {
  if (isnan(x) || isnan(y)) return $nan;
  $T small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  $T t = small == 0.0$L ? 0.0$L : small == large ? 1.0$L : small / large;
  $T centre = t > 0.72$L ? 1.0$L : t > 0.3$L ? 0.5$L : 0.0$L;
  $T r = (t - centre) / (1.0$L + t * centre), z = r * r;
  $V angle = centre == 1.0$L ? 0.25$L * $pi : 2.0$L * centre * $atan_half;
  angle = @pair_sum(angle, $V(r, r * z * #atan(z)));
  if (abs(y) > abs(x)) angle = @pair_sum(0.5$L * $pi, -angle);
  if ($I(@bits(x)) < $I(0)) angle = @pair_sum($pi, -angle);
  return @with_sign(angle.x, y);
})"},
    {"atan", "f32 f64", "$T @atan($T x) { return @atan2(x, 1.0$L); }"},
    {"leg", "f32 f64",
     "$T @leg($T x) { return abs(x) > 1.0$L ? $nan : sqrt((1.0$L - x) * (1.0$L + x)); }"},
    {"asin", "f32 f64", "$T @asin($T x) { return @atan2(x, @leg(x)); }"},
    {"acos", "f32 f64", "$T @acos($T x) { return @atan2(@leg(x), x); }"},

    {"sinh", "f32 f64", R"(
$T @sinh($T x) {
  if (abs(x) > 22.0$L) return @with_sign(@exp_pair($V(abs(x), 0), -1), x);
  $T t = @expm1(abs(x));
  return @with_sign(0.5$L * (t + t / (t + 1.0$L)), x);
})"},
    {"cosh", "f32 f64", R"(
$T @cosh($T x) {
  $T larger = @exp_pair($V(abs(x), 0), -1);
  return larger + 0.25$L / larger;
})"},
    {"tanh", "f32 f64", R"(
$T @tanh($T x) {
  $T t = @expm1(2.0$L * abs(x));
  return @with_sign(abs(x) > 20.0$L ? 1.0$L : t / (t + 2.0$L), x);
})"},
    {"asinh", "f32 f64", R"(
$T @asinh($T x) {
  $T a = abs(x);
  if (a > 1e9$L) return @with_sign(@log(a) + 0.69314718055994531$L, x);
  return @with_sign(@log1p(a + a * a / (1.0$L + sqrt(1.0$L + a * a))), x);
})"},
    {"acosh", "f32 f64", R"(
$T @acosh($T x) {
  if (x > 1e9$L) return @log(x) + 0.69314718055994531$L;
  $T t = x - 1.0$L;
  return t < 0.0$L ? $nan : @log1p(t + sqrt(2.0$L * t + t * t));
})"},
    {"atanh", "f32 f64", R"(
$T @atanh($T x) {
  $T a = abs(x);
  return a > 1.0$L ? $nan : @with_sign(0.5$L * @log1p(2.0$L * a / (1.0$L - a)), x);
})"},

    {"erf_small", "f32 f64", R"(
// Near 0 the second term would be denormal.
$T @erf_small($T x) {
  $T z = x * x;
  return z < 1e-30$L ? x * 1.1283791670955126$L : x + x * #erf(z);
})"},
    {"erfc_large", "f32 f64", R"(
// The trapezoid rule, in steps of 1/2, on erfc's integral over the whole line, less its pole's part.
$T @erfc_large($T x) {
  if (x > 30.0$L) return 0.0$L;
  $V square = @two_product(x, x);
  $T z = square.x, sum = #trapezoids + 0.5$L / z;
  $T value = x * sum * 0.31830988618379067$L * @exp_pair(-square, 0);
  return x < 6.2$L ? value - 2.0$L / @expm1(12.566370614359173$L * x) : value;
})"},
    {"erf", "f32 f64", R"(
$T @erf($T x) {
  return abs(x) < 0.75$L ? @erf_small(x) : @with_sign(1.0$L - @erfc_large(abs(x)), x);
})"},
    {"erfc", "f32 f64", R"(
$T @erfc($T x) {
  if (abs(x) < 0.5$L) return 1.0$L - @erf_small(x);
  $T tail = @erfc_large(abs(x));
  return x < 0.0$L ? 2.0$L - tail : tail;
})"},

    {"log_gamma_pair", "f32 f64", R"(
// The logarithm of |gamma(x)|, from Stirling's series at 10 or more, and the reflection formula.
$V @log_gamma_pair($T x) {
  if (abs(x) < 1e-18$L) return -@log_pair(abs(x));
  $V y = $V(abs(x), 0), product = $V(1, 0);
  #ten_times(if (y.x < 10.0$L) { product = @pair_product(product, y); y = @pair_sum(y, $V(1, 0)); })
  $T z = 1.0$L / (y.x * y.x);
  $V sum = @pair_product(@pair_sum(y, $V(-0.5, 0)), @pair_sum(@log_pair(y.x), $V(y.y / y.x, 0)));
  sum = @pair_sum(@pair_sum(sum, -y), @pair_sum($half_log_2pi, $V(#stirling(z) / y.x, 0)));
  sum = @pair_sum(sum, -@pair_sum(@log_pair(product.x), $V(product.y / product.x, 0)));
  if (x > 0.0$L) return sum;
  return @pair_sum(@pair_sum($log_pi, -@log_pair(abs(x * @sinpi(x)))), -sum);
})"},
    {"lgamma", "f32 f64", R"(
$T @lgamma($T x) {
  if (isinf(x) || (x <= 0.0$L && @trunc(x) == x)) return $inf;
  if (x == 1.0$L || x == 2.0$L) return 0.0$L;
  return x > 1e18$L ? x * (@log(x) - 1.0$L) : isnan(x) ? x : @log_gamma_pair(x).x;
})"},
    {"tgamma", "f32 f64", R"(
$T @tgamma($T x) {
  if (x == 0.0$L) return @with_sign($inf, x);
  if (isnan(x) || (x < 0.0$L && @trunc(x) == x)) return $nan;
  if (x > 200.0$L) return $inf;
  return @with_sign(@exp_pair(@log_gamma_pair(x), 0), x > 0.0$L ? x : @sinpi(x));
})"},
};

// Replaces each `#name(argument)` by what `expand` makes of the argument.
template <typename Expand>
void replace_calls(std::string& text, const std::string& name, const Expand& expand) {
  const std::string opening = absl::StrCat("#", name, "(");
  for (size_t at = text.find(opening); at != std::string::npos; at = text.find(opening)) {
    const size_t first = at + opening.size();
    size_t end = first;
    for (int depth = 1; depth > 0; ++end) depth += text[end] == '(' ? 1 : text[end] == ')' ? -1 : 0;
    text.replace(at, end - at, expand(text.substr(first, end - 1 - first)));
  }
}

}  // namespace

std::span<const source::Function> glsl_math_functions() { return kMathFunctions; }

std::string expand_glsl(std::string text, ir::Type type) {
  const bool is_wide = type.size() == 8;
  for (const Series& series : kSeries)
    replace_calls(text, series.name,
                  [&](const std::string& x) { return sum_of(series, x, is_wide); });
  // A loop would count against the limit of a driver that has one.
  replace_calls(text, "ten_times", [](const std::string& step) {
    return absl::StrJoin(std::vector(10, step), "\n  ");
  });
  std::vector<std::string> trapezoids;
  for (int k = is_wide ? 12 : 8; k > 0; --k)
    trapezoids.push_back(absl::StrCat(literal(std::exp(-Real{0.25} * k * k), is_wide), " / (z + ",
                                      literal(Real{0.25} * k * k, is_wide), ")"));

  // The second halves of the wide ones are beyond even a long double.
  const auto constant = [&](double high, double low) {
    return is_wide ? absl::StrCat("$V(", literal(high, true), ", ", literal(low, true), ")")
                   : pair(high, false);
  };
  text = absl::StrReplaceAll(
      text, {{"#trapezoids", absl::StrJoin(trapezoids, "\n      + ")},
             {"$inf", is_wide ? "@from_bits(0x7ff0000000000000ul)" : "@from_bits(0x7f800000u)"},
             {"$nan", is_wide ? "@from_bits(0x7ff8000000000000ul)" : "@from_bits(0x7fc00000u)"},
             {"$ln2", constant(0.6931471805599453, 2.3190468138462996e-17)},
             {"$ln10", constant(2.302585092994046, -2.1707562233822494e-16)},
             {"$log2e", constant(1.4426950408889634, 2.0355273740931033e-17)},
             {"$log10e", constant(0.4342944819032518, 1.098319650216765e-17)},
             {"$pi", constant(3.141592653589793, 1.2246467991473532e-16)},
             {"$log_pi", constant(1.1447298858494002, 1.0265951162707826e-17)},
             {"$half_log_2pi", constant(0.9189385332046728, -3.8782941580672414e-17)},
             {"$atan_half", constant(0.4636476090008061, 2.2698777452961687e-17)},
             {"$two_thirds", constant(0.6666666666666666, 3.700743415417188e-17)}});
  return absl::StrReplaceAll(text, {{"$V", is_wide ? "dvec2" : "vec2"}});
}

}  // namespace sarek::backends::vulkan
