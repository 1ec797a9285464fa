// The helpers that all four languages can share. printer.h explains the notation.
#include "backends/source/printer.h"

namespace sarek::backends::source {
namespace {

constexpr Function kFunctions[] = {
    // A double gets both halves hidden. With a known one, LLVM 15 can hang on AMD's GPUs.
    {"hide", "f32 f64", R"(
// The compiler cannot know that `zero` is 0, so it leaves what follows to the hardware.
$T @hide($T x, $u32 zero) { return @from_bits(@bits(x) + $[zero|($U(zero) << 32) + $U(zero)]); })"},

    {"div", "u32 u64", "$T @div($T a, $T b) { return b == 0$L ? 0$L : a / b; }"},
    {"rem", "u32 u64", "$T @rem($T a, $T b) { return b == 0$L ? a : a % b; }"},
    {"div", "i32 i64", R"(
$T @div($T a, $T b) {
  bool traps = b == 0$L || b == -1$L;
  $T quotient = a / (traps ? 1$L : b);
  return traps ? $T($U(a) * $U(b)) : quotient;
})"},
    {"rem", "i32 i64", R"(
$T @rem($T a, $T b) {
  $T remainder = a % (b == 0$L || b == -1$L ? 1$L : b);
  return b == 0$L ? a : remainder;
})"},
    {"abs", "i32 i64", "$T @abs($T x) { return x < 0$L ? $T(-$U(x)) : x; }"},
    {"abs", "u32 u64", "$T @abs($T x) { return x; }"},

    {"min", "f32 f64", R"(
// -0 is less than +0.
$T @min($T a, $T b) { return a == b ? @from_bits(@bits(a) | @bits(b)) : @fmin(a, b); })"},
    {"max", "f32 f64", R"(
// -0 is less than +0.
$T @max($T a, $T b) { return a == b ? @from_bits(@bits(a) & @bits(b)) : @fmax(a, b); })"},
    // These equal min and max. What is done to `bound` leaves a processor's loop over threads, so
    // two instructions remain of five.
    {"at_most", "f32 f64", R"(
// A NaN bounds nothing, and +0 exceeds -0.
$T @at_most($T x, $T bound) {
  $U bits = @bits(bound), sign = $U(1) << $[31|63], infinity = $U($[0xff|0x7ff]) << $[23|52];
  $U last_kept = bound != bound ? infinity : bits | $U(bits == sign);
  return x <= @from_bits(last_kept) ? x : bound;
})"},
    {"at_least", "f32 f64", R"(
// A NaN bounds nothing, and +0 exceeds -0.
$T @at_least($T x, $T bound) {
  $U bits = @bits(bound), minus_infinity = $U($[0x1ff|0xfff]) << $[23|52];
  $U first_kept = bound != bound ? minus_infinity : bits | $U(bits == $U(0));
  return x >= @from_bits(first_kept) ? x : bound;
})"},

    {"to_i32", "f32 f64", R"(
$i32 @to_i32($T x) {
  if (@abs(x) < 2147483648.0$L) return $i32(x);
  return x > 0.0$L ? 2147483647 : x < 0.0$L ? -2147483647 - 1 : 0;
})"},
    {"to_u32", "f32 f64", R"(
$u32 @to_u32($T x) {
  return x >= 4294967296.0$L ? ~0u : x > 0.0$L ? $u32(x) : 0u;
})"},
    {"to_i64", "f32 f64", R"(
$i64 @to_i64($T x) {
  if (@abs(x) < 9223372036854775808.0$L) return $i64(x);
  $u64 limit = ~$u64(0) >> 1;
  return $i64(x > 0.0$L ? limit : x < 0.0$L ? ~limit : $u64(0));
})"},
    {"to_u64", "f32 f64", R"(
$u64 @to_u64($T x) {
  return x >= 18446744073709551616.0$L ? ~$u64(0) : x > 0.0$L ? $u64(x) : $u64(0);
})"},
    {"to_f16", "f64", R"(
// The first step rounds to odd, so that the two round as one.
$f16 @to_f16($T x) {
  $f32 near = $f32(x);
  $u32 bits = @bits.f32(near);
  if (@abs($T(near)) > @abs(x)) bits -= 1u;
  return @to_f16.f32(@from_bits.f32($T(near) == x ? bits : bits | 1u));
})"},
};

constexpr Function kIntegerFma[] = {
    {"sticky_shift", "u64", R"(
// Shifts a number below 2^63 down. The last bit says whether any were lost.
$T @sticky_shift($T n, $i32 by) {
  $T kept = n >> min(by, 63);
  return kept | $T(kept << min(by, 63) != n);
})"},
    {"fma", "f32", R"(
// This driver's fma rounds twice, so the sum is formed in 64-bit integers.
$T @fma($T a, $T b, $T c) {
  $U x = @bits(a) & 0x7fffffffu, y = @bits(b) & 0x7fffffffu, z = @bits(c) & 0x7fffffffu;
  if (x - 1u >= 0x7f7fffffu || y - 1u >= 0x7f7fffffu) return a * b + c;
  if (z >= 0x7f800000u) return c;
  if (z == 0u) return a * b;

  // Both terms get their leading one at bit 61, and then the larger one's exponent.
  $U of_x = max(x >> 23, 1u) - 1u, of_y = max(y >> 23, 1u) - 1u, of_z = max(z >> 23, 1u) - 1u;
  $u64 p = $u64(x - (of_x << 23)) * $u64(y - (of_y << 23)), q = $u64(z - (of_z << 23));
  $I p_up = $I(@leading_zeros.u64(p)) - 2, q_up = $I(@leading_zeros.u64(q)) - 2;
  $I of_p = $I(of_x + of_y) - 298 - p_up, of_q = $I(of_z) - 149 - q_up, exponent = max(of_p, of_q);
  p = @sticky_shift.u64(p << p_up, exponent - of_p);
  q = @sticky_shift.u64(q << q_up, exponent - of_q);
  $U p_sign = (@bits(a) ^ @bits(b)) & 0x80000000u, q_sign = @bits(c) & 0x80000000u;
  $u64 sum = p_sign == q_sign ? p + q : p > q ? p - q : q - p;
  if (sum == $u64(0)) return 0.0$L;

  // This keeps the result's bits, a rounding bit and one for all that lie below.
  $I drop = max(38 - $I(@leading_zeros.u64(sum)), -151 - exponent);
  $U kept = $U(drop > 0 ? @sticky_shift.u64(sum, drop) : sum << -drop);
  $U magnitude = ($U(exponent + drop + 151) << 23) + ((kept + 1u + (kept >> 2 & 1u)) >> 2);
  return @from_bits(min(magnitude, 0x7f800000u) | (p > q ? p_sign : q_sign));
})"},
};

}  // namespace

std::span<const Function> common_functions() { return kFunctions; }
std::span<const Function> integer_fma_functions() { return kIntegerFma; }

}  // namespace sarek::backends::source
