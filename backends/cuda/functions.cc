#include "backends/cuda/functions.h"

namespace sarek::backends::cuda {
namespace {

using source::Function;

constexpr Function kShared[] = {
    {"bits", "f32", "__float_as_uint"},
    {"bits", "f64", "($U)__double_as_longlong"},
    {"from_bits", "f32", "__uint_as_float"},
    {"from_bits", "f64", "__longlong_as_double"},
    {"abs", "f32 f64", "fabs$[f|]"},
    {"mul_high", "i32 i64", "__mul$[|64]hi"},
    {"mul_high", "u32 u64", "__umul$[|64]hi"},
    {"popcount", "i32 u32 i64 u64", "($T)__popc$[|ll]"},
    {"leading_zeros", "i32 u32 i64 u64", "($T)__clz$[|ll]"},
    {"approx_exp", "f32", "__expf"},
    {"approx_exp10", "f32", "__exp10f"},
    {"approx_log", "f32", "__logf"},
    {"approx_log2", "f32", "__log2f"},
    {"approx_log10", "f32", "__log10f"},
    {"approx_sin", "f32", "__sinf"},
    {"approx_cos", "f32", "__cosf"},
    {"approx_tan", "f32", "__tanf"},
    {"approx_pow", "f32", "__powf"},
};

// PTX defines these as the IR does, which C++ does not.
constexpr Function kCudaOnly[] = {
    {"opaque", "f32 f64", R"(
$T @opaque($T x) {
  asm("" : "+$[f|d]"(x));
  return x;
})"},
    {"min", "f32 f64", R"(
$T @min($T a, $T b) {
  asm("min.$[f32|f64] %0, %1, %2;" : "=$[f|d]"(a) : "$[f|d]"(a), "$[f|d]"(b));
  return a;
})"},
    {"max", "f32 f64", R"(
$T @max($T a, $T b) {
  asm("max.$[f32|f64] %0, %1, %2;" : "=$[f|d]"(a) : "$[f|d]"(a), "$[f|d]"(b));
  return a;
})"},
    {"to_i32", "f32", "__float2int_rz"},
    {"to_u32", "f32", "__float2uint_rz"},
    {"from_f16", "f32", R"(
$T @from_f16($f16 bits) {
  $T x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
})"},
    {"to_f16", "f32", R"(
$f16 @to_f16($T x) {
  $f16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
})"},
};

// What nvcc selects for its options of speed.
constexpr Function kCudaVariants[] = {
    {"approx_div", "f32", "__fdividef"},
    {"flushing_div", "f32", R"(
$T @flushing_div($T a, $T b) {
  asm("div.approx.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
})"},
    {"relaxed_div", "f32", R"(
$T @relaxed_div($T a, $T b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
})"},
    {"approx_sqrt", "f32", R"(
$T @approx_sqrt($T x) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"relaxed_sqrt", "f32", "@approx_sqrt"},
    {"flushing_sqrt", "f32", R"(
$T @flushing_sqrt($T x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_rsqrt", "f32", R"(
$T @flushing_rsqrt($T x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_exp2", "f32", R"(
$T @flushing_exp2($T x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_log2", "f32", R"(
$T @flushing_log2($T x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_sin", "f32", R"(
$T @flushing_sin($T x) {
  asm("sin.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_cos", "f32", R"(
$T @flushing_cos($T x) {
  asm("cos.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
})"},
    {"flushing_exp", "f32", "$T @flushing_exp($T x) { return @flushing_exp2(x * 1.44269502f); }"},
    {"flushing_exp10", "f32",
     "$T @flushing_exp10($T x) { return @flushing_exp2(x * 3.32192802f); }"},
    {"flushing_log", "f32", "$T @flushing_log($T x) { return @flushing_log2(x) * 0.693147182f; }"},
    {"flushing_log10", "f32",
     "$T @flushing_log10($T x) { return @flushing_log2(x) * 0.301030010f; }"},
    {"flushing_tan", "f32", R"(
$T @flushing_tan($T x) { return @flushing_div(@flushing_sin(x), @flushing_cos(x)); })"},
    {"flushing_pow", "f32", R"(
$T @flushing_pow($T x, $T y) { return @flushing_exp2(y * @flushing_log2(x)); })"},
};

constexpr Function kSinceTuring[] = {
    {"approx_tanh", "f32", R"(
$T @approx_tanh($T x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
})"},
};

constexpr Function kHipOnly[] = {
    {"opaque", "f32 f64", R"(
$T @opaque($T x) {
  asm("" : "+v"(x));
  return x;
})"},
    {"flushing_div", "f32",
     "$T @flushing_div($T a, $T b) { return a * __builtin_amdgcn_rcpf(b); }"},
    {"flushing_sqrt", "f32", "__builtin_amdgcn_sqrtf"},
    // A wavefront runs in lockstep, and is one warp or two.
    {"shuffle", "u32",
     "$T @shuffle($T, $T value, $T lane, $T) { return __shfl(value, lane, 32); }"},
    {"ballot", "u32",
     "$T @ballot($T mask, bool vote) { return mask & __ballot(vote) >> (__lane_id() & 32); }"},
    {"active", "u32", "$T @active() { return @ballot(~0u, true); }"},
    {"sync", "u32", R"(
void @sync($T) {
  __threadfence_block();
  __builtin_amdgcn_wave_barrier();
  __threadfence_block();
})"},
    // Older headers compare 64-bit numbers as ints.
    {"min", "i32 u32 i64 u64", "$T @min($T a, $T b) { return b < a ? b : a; }"},
    {"max", "i32 u32 i64 u64", "$T @max($T a, $T b) { return a < b ? b : a; }"},
    {"from_f16", "f32", "$T @from_f16($f16 bits) { return __builtin_bit_cast(_Float16, bits); }"},
    {"to_f16", "f32", R"(
// Merged with the operation before it, as v_fma_mixlo_f16, this would round once and lose -0.
$f16 @to_f16($T x) { return __builtin_bit_cast($f16, (_Float16)@opaque(x)); })"},
};

}  // namespace

std::vector<std::span<const Function>> functions_of(const Architecture& architecture) {
  if (architecture.is_hip()) return {kHipOnly, kShared};
  std::vector<std::span<const Function>> tables = {kCudaOnly, kCudaVariants, kShared};
  if (architecture.sm >= 75) tables.emplace_back(kSinceTuring);
  return tables;
}

}  // namespace sarek::backends::cuda
