#include "backends/vulkan/glsl_functions.h"

namespace sarek::backends::vulkan {
namespace {

constexpr source::Function kFunctions[] = {
    {"bits", "f32 f64", "$[floatBitsToUint|doubleBitsToUint64]"},
    {"from_bits", "f32 f64", "$[uintBitsToFloat|uint64BitsToDouble]"},
    {"rint", "f32", "roundEven"},
    {"trunc", "f32", "trunc"},
    {"trunc", "f64", R"(
// Without AVX-512, lavapipe 22 does not round doubles above 2^24, and loses the sign of 0.
double @trunc(double x) {
  $u64 bits = @bits(x);
  int exponent = int(bits >> 52 & 0x7fful) - 1023;
  return @from_bits(bits & ~(exponent < 0 ? 0x7ffffffffffffffful : 0xffffffffffffful >> min(exponent, 52)));
})"},
    {"floor", "f64",
     "double @floor(double x) { double t = @trunc(x); return t > x ? t - 1.0lf : t; }"},
    {"ceil", "f64",
     "double @ceil(double x) { double t = @trunc(x); return t < x ? t + 1.0lf : t; }"},
    {"rint", "f64", R"(
double @rint(double x) {
  double whole = @trunc(x), rest = abs(x - whole);
  bool goes_up = rest > 0.5lf || (rest == 0.5lf && @trunc(0.5lf * whole) != 0.5lf * whole);
  return @copysign(abs(whole) + (goes_up ? 1.0lf : 0.0lf), x);
})"},
    {"popcount", "i32 u32", "$T @popcount($T x) { return $T(bitCount(x)); }"},
    {"popcount", "i64 u64",
     "$T @popcount($T x) { return $T(bitCount(uint(x)) + bitCount(uint(x >> 32))); }"},
    {"leading_zeros", "i32 u32", "$T @leading_zeros($T x) { return $T(31 - findMSB(uint(x))); }"},
    {"leading_zeros", "i64 u64", R"(
$T @leading_zeros($T x) {
  uint high = uint(x >> 32);
  return $T(high != 0u ? 31 - findMSB(high) : 63 - findMSB(uint(x)));
})"},
    {"mul_high", "i32", "int @mul_high(int a, int b) { return int($i64(a) * $i64(b) >> 32); }"},
    {"mul_high", "u32", "uint @mul_high(uint a, uint b) { return uint($u64(a) * $u64(b) >> 32); }"},
    {"mul_high", "u64", R"(
$T @mul_high($T a, $T b) {
  $T a_low = a & 0xfffffffful, a_high = a >> 32, b_low = b & 0xfffffffful, b_high = b >> 32;
  $T cross = a_high * b_low + (a_low * b_low >> 32);
  return a_high * b_high + (cross >> 32) + ((cross & 0xfffffffful) + a_low * b_high >> 32);
})"},
    {"mul_high", "i64",
     "$T @mul_high($T a, $T b) { return $T(@mul_high.u64($U(a), $U(b))) - (a >> 63 & b) - (b >> 63 "
     "& a); }"},
    {"rem", "i32 i64", R"(
// GLSL leaves % undefined for negative numbers.
$T @rem($T a, $T b) { return a - @div(a, b) * b; })"},

    {"abs", "f32 f64", R"(
// Mesa drops abs() of what it takes for positive, such as the root of -0.
$T @abs($T x) { return @from_bits(@bits(x) & $[0x7fffffffu|0x7ffffffffffffffful]); })"},
    {"copysign", "f32 f64", R"(
$T @copysign($T x, $T y) {
  $U sign = $U(1) << $[31|63];
  return @from_bits(@bits(x) & ~sign | @bits(y) & sign);
})"},
    {"fmin", "f32 f64", "$T @fmin($T a, $T b) { return b < a || isnan(a) ? b : a; }"},
    {"fmax", "f32 f64", "$T @fmax($T a, $T b) { return b > a || isnan(a) ? b : a; }"},
    {"round", "f32 f64", R"(
// Halves go away from zero.
$T @round($T x) {
  $T whole = @trunc(x);
  return @copysign(abs(whole) + (abs(x - whole) >= 0.5$L ? 1.0$L : 0.0$L), x);
})"},

    // packHalf2x16 may round as it likes, and flush denormals.
    {"from_f16", "f32", R"(
float @from_f16(uint bits) {
  uint rest = bits & 0x7fffu;
  uint wide = rest < 0x400u ? @bits(float(rest) * 5.96046448e-8)
                            : (rest << 13) + (rest >= 0x7c00u ? 0x70000000u : 0x38000000u);
  return @from_bits(wide | (bits & 0x8000u) << 16);
})"},
    {"to_f16", "f32", R"(
uint @to_f16(float x) {
  uint rest = @bits(x) & 0x7fffffffu;
  uint bits = rest > 0x7f800000u ? 0x7e00u
            : rest >= 0x477ff000u ? 0x7c00u
            : rest < 0x38800000u ? uint(roundEven(abs(x) * 16777216.0))
            : rest - 0x38000000u + 0xfffu + (rest >> 13 & 1u) >> 13;
  return bits | @bits(x) >> 16 & 0x8000u;
})"},

    {"scale", "f32 f64", R"(
// x * 2^n, for an n of up to twice the exponent's range.
$T @scale($T x, int n) {
  int first = n >> 1;
  x *= @from_bits($U(first + $[127|1023]) << $[23|52]);
  return x * @from_bits($U(n - first + $[127|1023]) << $[23|52]);
})"},
    {"significand", "f32 f64", R"(
// |x| is the result times 2^exponent.
$u64 @significand($T x, out int exponent) {
  $u64 bits = $u64(@bits(abs(x)));
  int biased = max(int(bits >> $[23|52]), 1);
  exponent = biased - $[150|1075];
  return bits - ($u64(biased - 1) << $[23|52]);
})"},
    {"fmod", "f32 f64", R"(
// Long division of the significands, which is exact. GLSL's mod rounds, and floors.
$T @fmod($T x, $T y) {
  if (isnan(x) || isnan(y) || isinf(x) || y == 0.0$L) return $nan;
  if (abs(x) < abs(y)) return x;
  int from, to;
  $u64 divisor = @significand(y, to);
  $u64 rest = @significand(x, from) % divisor;
  for (; from > to; from -= $[39|10]) rest = (rest << min(from - to, $[39|10])) % divisor;
  return @copysign(@scale($T(rest), to), x);
})"},
    {"two_sum", "f32 f64", R"(
// The rounded sum, and exactly what the rounding lost.
$V @two_sum($T a, $T b) {
  precise $T sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);
  return $V(sum, lost);
})"},

    {"approx_exp", "f32", "exp"},
    {"approx_exp2", "f32", "exp2"},
    {"approx_log", "f32", "log"},
    {"approx_log2", "f32", "log2"},
    {"approx_sin", "f32", "sin"},
    {"approx_cos", "f32", "cos"},
    {"approx_tan", "f32", "tan"},
    {"approx_pow", "f32", "pow"},
    {"approx_rsqrt", "f32", "inversesqrt"},
};

constexpr source::Function kExactFma[] = {
    {"fma", "f32", R"(
// This driver's fma rounds twice. Here the product is exact, and the sum rounds to odd.
float @fma(float a, float b, float c) {
  dvec2 sum = @two_sum.f64(double(a) * double(b), double(c));
  $u64 bits = @bits.f64(sum.x);
  if (abs(sum.y) > 0.0lf) bits = bits - ((sum.y < 0.0lf) != (sum.x < 0.0lf) ? 1ul : 0ul) | 1ul;
  return float(@from_bits.f64(bits));
})"},
    {"normalised", "f64", R"(
// The significand of a number that is not 0, with its leading one at bit 62.
$u64 @normalised(double x, out int exponent) {
  $u64 bits = @significand(x, exponent);
  int shift = int(@leading_zeros.u64(bits)) - 1;
  exponent -= shift;
  return bits << shift;
})"},
    {"shift_down", "u64", R"(
// Shifts 128 bits, of which x has the low ones. The last says whether any were lost.
u64vec2 @shift_down(u64vec2 n, int by) {
  if (by >= 64) n = u64vec2(n.y | (n.x != 0ul ? 1ul : 0ul), 0ul);
  if (by >= 128) return u64vec2(n.x != 0ul ? 1ul : 0ul, 0ul);
  by &= 63;
  if (by == 0) return n;
  return u64vec2(n.x >> by | n.y << 64 - by | (n.x << 64 - by != 0ul ? 1ul : 0ul), n.y >> by);
})"},
    {"fma", "f64", R"(
// This driver's fma rounds twice, so the sum is formed in 128-bit integers.
double @fma(double a, double b, double c) {
  if (isnan(a) || isinf(a) || isnan(b) || isinf(b) || a == 0.0lf || b == 0.0lf) return a * b + c;
  if (isnan(c) || isinf(c)) return c;
  if (c == 0.0lf) return a * b;
  int of_a, of_b, of_c;
  $u64 left = @normalised(a, of_a), right = @normalised(b, of_b), last = @normalised(c, of_c);
  int exponent = max(of_a + of_b, of_c - 62);
  u64vec2 p = @shift_down.u64(u64vec2(left * right, @mul_high.u64(left, right)), exponent - (of_a + of_b));
  u64vec2 q = @shift_down.u64(u64vec2(0ul, last >> 2), exponent - (of_c - 62));

  bool is_negative = (a < 0.0lf) != (b < 0.0lf);
  bool subtracts = is_negative != (c < 0.0lf);
  if (subtracts) q = u64vec2(-q.x, ~q.y + (q.x == 0ul ? 1ul : 0ul));
  u64vec2 sum = u64vec2(p.x + q.x, p.y + q.y + (p.x + q.x < p.x ? 1ul : 0ul));
  if ($i64(sum.y) < 0l) {
    sum = u64vec2(-sum.x, ~sum.y + (sum.x == 0ul ? 1ul : 0ul));
    is_negative = !is_negative;
  }
  if (sum.x == 0ul && sum.y == 0ul) return 0.0lf;

  // This keeps the result's bits, a rounding bit and one for all that lie below.
  int size = 128 - int(sum.y != 0ul ? @leading_zeros.u64(sum.y) : 64ul + @leading_zeros.u64(sum.x));
  int drop = max(size - 55, -1076 - exponent);
  $u64 kept = drop > 0 ? @shift_down.u64(sum, drop).x : sum.x << -drop;
  kept = kept + 1ul + (kept >> 2 & 1ul) >> 2;
  double magnitude = @scale(double(kept), min(exponent + drop + 2, 1100));
  return @copysign(magnitude, is_negative ? -1.0lf : 1.0lf);
})"},
};

// A single half has a zero beside it, which stays one.
constexpr source::Function kHalfFunctions[] = {
    {"add_f16", "u16 u32", R"(
uint @add_f16(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) + unpackFloat2x16(b)); })"},
    {"sub_f16", "u16 u32", R"(
uint @sub_f16(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) - unpackFloat2x16(b)); })"},
    {"mul_f16", "u16 u32", R"(
uint @mul_f16(uint a, uint b) { return packFloat2x16(unpackFloat2x16(a) * unpackFloat2x16(b)); })"},
};

constexpr source::Function kDotProductFunctions[] = {
    {"dot_i8", "u32", R"(
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int sarek_int_dot(uint a, uint b, spirv_literal int format);
uint @dot_i8(uint a, uint b, uint c) { return c + uint(sarek_int_dot(a, b, 0)); })"},
    {"dot_u8", "u32", R"(
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4451)
uint sarek_uint_dot(uint a, uint b, spirv_literal int format);
uint @dot_u8(uint a, uint b, uint c) { return c + uint(sarek_uint_dot(a, b, 0)); })"},
};

}  // namespace

std::span<const source::Function> half_functions() { return kHalfFunctions; }
std::span<const source::Function> dot_product_functions() { return kDotProductFunctions; }

std::span<const source::Function> glsl_functions() { return kFunctions; }
std::span<const source::Function> exact_fma_functions() { return kExactFma; }

}  // namespace sarek::backends::vulkan
