// The helpers that all four languages can share. printer.h explains the notation.
#include "backends/source/printer.h"

namespace sarek::backends::source {
namespace {

constexpr Function kFunctions[] = {
    // A double gets both halves hidden. With a known one, LLVM 15 can hang on AMD's GPUs.
    {"hide", "f32 f64", R"(
// The compiler cannot know that `zero` is 0, so it leaves what follows to the hardware.
$T @hide($T x, $u32 zero) { return @from_bits(@bits(x) ^ $[zero|$U(zero) << 32 ^ $U(zero)]); })"},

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

}  // namespace

std::span<const Function> common_functions() { return kFunctions; }

}  // namespace sarek::backends::source
