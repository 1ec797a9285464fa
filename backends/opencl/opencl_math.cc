#include "backends/opencl/opencl_math.h"

namespace sarek::backends::opencl {
namespace {

constexpr source::Function kMathFunctions[] = {
    {"fast_exp", "f32", "native_exp"},     {"fast_exp2", "f32", "native_exp2"},
    {"fast_exp10", "f32", "native_exp10"}, {"fast_log", "f32", "native_log"},
    {"fast_log2", "f32", "native_log2"},   {"fast_log10", "f32", "native_log10"},
    {"fast_sin", "f32", "native_sin"},     {"fast_cos", "f32", "native_cos"},
    {"fast_tan", "f32", "native_tan"},     {"fast_pow", "f32", "native_powr"},
    {"fast_rsqrt", "f32", "native_rsqrt"},
};

}  // namespace

std::span<const source::Function> math_functions() { return kMathFunctions; }

}  // namespace sarek::backends::opencl
