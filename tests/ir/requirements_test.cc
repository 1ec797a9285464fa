// The feature analysis, and what the emitters make of it.
#include "ir/analysis/requirements.h"

#include "backends/formats.h"
#include "backends/opencl/emit_opencl.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

ir::Kernel with_body(const std::string& body) {
  return lower(
      "__device__ float helper(float x) { double d = x; return d / 3; }\n"
      "__global__ void k(float* p, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x;" +
      body + "}");
}

std::string needs_of(const std::string& body) { return ir::describe_requirements(with_body(body)); }

std::string shown(const char* format, const ir::Kernel& kernel, bool may_contract = false) {
  return backends::show(std::array{&kernel}, format, "", may_contract).value();
}

TEST(Requirements, AWidthIsSeenWhereverItAppears) {
  EXPECT_EQ(needs_of("p[i] += 1;"), "");
  EXPECT_EQ(needs_of("p[i] = helper(p[i]);"), "float64");
  EXPECT_EQ(needs_of("__shared__ _Float16 s[2][4]; *(short*)s[n] = 1;"), "float16");
  EXPECT_EQ(needs_of("if (n) { while (p[(long)n * n] > 0) p[i] -= 1; }"), "int64");
  EXPECT_EQ(ir::describe_requirements(
                lower("__global__ void k(double (*rows)[4], _Float16 h, long n) {}")),
            "float64, float16, int64");
}

TEST(Requirements, AnIndexOfAStoreCanHideAFeature) {
  EXPECT_EQ(needs_of("p[i % n] = 1;"), "integer remainder");
  EXPECT_EQ(needs_of("p[(int)copysignf(n, *p)] = 1;"), "copysign");
  EXPECT_EQ(needs_of("p[atomicAdd((int*)p, 1)] = 1;"), "atomics");
  EXPECT_EQ(needs_of("p[i] = fmodf(p[i], 2);"), "");
}

TEST(Requirements, Float64IntrinsicsAndConstantsAreToldFromFloat32Ones) {
  EXPECT_EQ(needs_of("p[i] = sin((double)*p) + exp((double)*p) * sin(2.0 * n) + cosf(*p);"),
            "float64, float64 exp, float64 sin");
  EXPECT_EQ(needs_of("p[i] = fmin((double)*p, HUGE_VAL);"),
            "float64, non-finite float64 constants");
  EXPECT_EQ(needs_of("p[i] = INFINITY;"), "");
  for (const char* body : {"p[i] = fmodf(*p, 2);", "p[i] = fmod((double)*p, 2);"}) {
    EXPECT_TRUE(ir::uses_intrinsic(with_body(body), "fmod"));
    EXPECT_FALSE(ir::uses_intrinsic(with_body(body), "sin"));
  }
}

TEST(Requirements, QuestionsTakeAnyPartOfAKernel) {
  const ir::Kernel kernel = with_body("p[0] = 1; p[1] = helper(n % 3);");
  EXPECT_FALSE(ir::uses(kernel.body.front(), ir::Width::kFloat64) ||
               ir::uses_remainder(kernel.body.front()));
  EXPECT_TRUE(ir::uses(kernel.body, ir::Width::kFloat64) && ir::uses_remainder(kernel.body));
  EXPECT_TRUE(ir::uses(ir::float_constant(ir::kF64, 1), ir::Width::kFloat64));
}

TEST(Requirements, NativeCodeCountsForSomeFamiliesOnly) {
  const ir::Kernel kernel = ir::translate({.text = "#include <cuda_fp16.h>\n__global__ void "
                                                   "k(__half* h, float* p) { *p = sin(HUGE_VAL); }",
                                           .path = "test",
                                           .pass_through = {"k"}})
                                .value()
                                .kernels.at(0)
                                .kernel.value();
  EXPECT_EQ(ir::describe_requirements(kernel), "atomics, integer remainder, copysign");
  EXPECT_TRUE(ir::uses_intrinsic(kernel, "fmod"));
  EXPECT_EQ(kernel.parameters.at(0).pointee, ir::kU16);
}

TEST(Emitters, PragmasExtensionsAndHelpersAppearOnlyWhereTheyAreUsed) {
  const std::array<const char*, 3> uses[] = {
      {"opencl", "cl_khr_fp64", "p[i] = helper(*p);"},
      {"opencl", "cl_khr_int64_base_atomics", "atomicAdd((unsigned long long*)p, 1);"},
      {"opencl", "vload_half", "p[i] = *(_Float16*)p;"},
      {"opencl", "may_alias", "p[i] = *(int*)p;"},
      {"cuda", "cvt.f32.f16", "p[i] = *(_Float16*)p;"},
      {"cuda", "#pragma unroll 4", "_Pragma(\"unroll 4\") for (int j = 0; j < n; ++j) p[j] = 1;"},
      {"glsl", "GL_EXT_shader_8bit_storage", "p[i] = *(char*)p;"},
      {"glsl", "GL_EXT_shader_16bit_storage", "p[i] = *(_Float16*)p;"},
      {"glsl", "GL_EXT_shader_atomic_int64", "atomicAdd((unsigned long long*)p, 1);"},
      {"glsl", "coherent", "p[i] = 1; __syncthreads(); p[n] = p[i ^ 1];"},
      {"glsl", "sarek_rem_i32", "p[i] = n % 3;"},
      {"glsl", "sarek_copysign_f32", "p[i] = copysignf(2, *p);"},
      {"glsl", "sarek_fmod_f32", "p[i] = fmodf(*p, 2);"},
      {"glsl", "sarek_exp_f64", "p[i] = exp((double)*p);"},
      {"glsl", "uint64BitsToDouble(0x7ff0000000000000ul)", "*(double*)p = HUGE_VAL;"}};
  const ir::Kernel plain = with_body("__syncthreads(); p[i] += threadIdx.x % 3;");
  for (const auto& [format, sign, body] : uses) {
    EXPECT_THAT(shown(format, with_body(body)), HasSubstr(sign));
    EXPECT_THAT(shown(format, plain), Not(HasSubstr(sign)));
  }
}

TEST(Emitters, OpenClSuitsADeviceThatLacksThings) {
  const ir::Kernel kernel =
      with_body("__shared__ float s[4][4]; s[n][i] = p[i] / 3 + 2; p[i] = s[i][n];");
  const auto emitted = [&](const backends::opencl::Traits& traits) {
    const std::string text = backends::opencl::emit(std::array{&kernel}, {}, traits);
    EXPECT_TRUE(
        ir::translate({.text = text, .path = "emitted", .dialect = ir::Dialect::kOpenCl}).ok())
        << text;
    return text;
  };
  EXPECT_THAT(emitted({}), AllOf(HasSubstr("long"), Not(HasSubstr("sarek_hide"))));
  EXPECT_THAT(emitted({.has_int64 = false}), Not(HasSubstr("long")));
  EXPECT_THAT(emitted({.divides_exactly = false}),
              AllOf(HasSubstr("/ sarek_hide_f32(3.0f"), HasSubstr("+ 2.0f")));
  EXPECT_THAT(emitted({.keeps_denormals = false}), HasSubstr("+ sarek_hide_f32(2.0f"));
}

TEST(Emitters, OnlyDriverModeLetsTheDriverContract) {
  const ir::Kernel kernel =
      lower("__global__ void k(float* p) { *p = p[1] * p[2] + p[3]; }", ir::Dialect::kCuda, false);
  const std::array<const char*, 2> bans[] = {
      {"opencl", "FP_CONTRACT OFF"},
      {"glsl", "precise"},
#if SAREK_HAS_VULKAN
      {"spirv", "NoContraction"},
#endif
#if SAREK_HAS_CUDA
      {"ptx", "mul.rn.f32"},
#endif
  };
  for (const auto& [format, ban] : bans) {
    EXPECT_THAT(shown(format, kernel), HasSubstr(ban));
    EXPECT_THAT(shown(format, kernel, true), Not(HasSubstr(ban)));
  }
}

TEST(Emitters, AKernelReadsLikeItsSource) {
  EXPECT_EQ(
      shown(
          "cuda",
          lower(
              R"(__global__ void __launch_bounds__(256, 2) sum(const float* __restrict__ in, float* out, int n) {
    float total = 0;
    for (int half = threadIdx.x; half < n; half += 32) { if (in[half] < 1) break; total += in[half]; }
    out[threadIdx.x] = total; })")),
      R"(// sum.
extern "C" __global__ void __launch_bounds__(256, 2) sum_sarek(
    const float* __restrict__ in_1,
    float* __restrict__ out_1,
    int n_1,
    unsigned opaque_zero) {
  float total_1 = 0.0f;
  int half_1 = (int)threadIdx.x;
  while (half_1 < n_1) {
    float t_1 = in_1[half_1];
    if (t_1 < 1.0f) {
      break;
    }
    float t_2 = in_1[half_1];
    total_1 = total_1 + t_2;
    half_1 = half_1 + 32;
  }
  out_1[threadIdx.x] = total_1;
}
)");
}

}  // namespace
}  // namespace sarek::test
