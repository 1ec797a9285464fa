// Faults that no double shows, since they lie in what NVIDIA's and AMD's compilers make of our
// code.
#include "absl/strings/str_cat.h"
#include "backends/cuda/cuda_device.h"
#include "backends/opencl/emit_opencl.h"
#include "runtime/tooling.h"
#include "tests/support/amd_code.h"
#include "tests/support/command.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

using ::testing::ContainsRegex;

class EmittedCode : public ::testing::Test {
 protected:
  // Of the one kernel that `first(x, y)` and `second(x, y)` become.
  std::string fused(const std::string& source, const char* format) {
    std::string text;
    tooling::on_fused_kernel(device, [&](std::string made) { text = std::move(made); });
    const Module module = device.load_source(source, Language::kCuda);
    const Buffer<std::byte> x = device.alloc<std::byte>(1024);
    const Buffer<std::byte> y = device.alloc<std::byte>(1024);
    Queue queue(device);
    const Batch batch = queue.batch();
    for (const char* name : {"first", "second"}) queue.launch(module[name], {1, 64}, x, y);
    queue.finish();
    tooling::on_fused_kernel(device, nullptr);
    EXPECT_EQ(queue.statistics().issued, 1U);
    const Module made = device.load_source(text, Language::kIr);
    return tooling::emit(made, made.kernel_names(), {format, "sm_90", false, true});
  }
  std::string alone(const std::string& source, const char* format) const {
    return emit(device.load_source(source, Language::kCuda), format);
  }
  static std::string emit(const Module& module, const char* format) {
    return tooling::emit(module, module.kernel_names(), {format, "sm_90"});
  }

  const Device device = Device::open("interpreter");
};

#if SAREK_HAS_CUDA
TEST_F(EmittedCode, NoZeroTurnsASelectionIntoAMinimum) {
  for (const char* zero : {"0", "(int)(threadIdx.x >> 31)"}) {
    const std::string ptx = fused(absl::StrCat(R"(
      __global__ void first(const float* x, float* low) { low[threadIdx.x] = )",
                                               zero, R"(; }
      __global__ void second(const float* x, float* low) {
        const int i = threadIdx.x;
        low[i] = x[i] < low[i] ? x[i] : low[i];
      })"),
                                  "ptx");
    EXPECT_THAT(ptx, AllOf(HasSubstr("selp"), Not(HasSubstr("min.f32")))) << zero;
  }
  EXPECT_THAT(alone("__global__ void k(float* x) { float v = *x; if (!(v < 0)) v = 0; *x = v; x[1] "
                    "= 0 < x[1] ? x[1] : 0; }",
                    "ptx"),
              Not(ContainsRegex("(min|max)\\.f32")));
}

TEST_F(EmittedCode, InlinePtxCannotBeContracted) {
  const std::string ptx = alone(R"(__global__ void k(float* x, unsigned* pairs) {
      asm("{mul.f32 %0, %0, %2; add.ftz.f32 %0, %0, %3;\n\tsub.rz.f32 %0, %0, %3; mul.f16x2 %1, %1, %1;"
          "fns.b32 %1, %1, 0, 1; add.s32 %1, %1, 1;}" : "+f"(x[0]), "+r"(*pairs) : "f"(x[1]), "f"(x[2]));
    })",
                                "ptx");
  EXPECT_THAT(ptx,
              AllOf(HasSubstr("mul.rn.f32"), HasSubstr("add.rn.ftz.f32"), HasSubstr("sub.rz.f32"),
                    HasSubstr("mul.rn.f16x2"), HasSubstr(" add.s32")));
}

TEST_F(EmittedCode, OptionsOfSpeedSelectWhatNvccSelects) {
  const auto with = [&](const char* options) {
    return emit(device.load_source(R"(__global__ void k(float* x) {
      x[0] = x[1] / x[2], x[3] = sqrtf(x[4]), x[5] = __expf(x[6]), x[7] = tanhf(x[8]);
      x[9] = __fdiv_rn(x[10], x[11]); })",
                                   Language::kCuda, {.build_options = options}),
                "ptx");
  };
  EXPECT_THAT(with(""), AllOf(HasSubstr("sqrt.rn.f32"), HasSubstr("ex2.approx.f32"),
                              Not(HasSubstr("div.approx"))));
  EXPECT_THAT(
      with("--use_fast_math"),
      AllOf(HasSubstr("div.approx.ftz"), HasSubstr("sqrt.approx.ftz"), HasSubstr("tanh.approx"),
            HasSubstr("div.rn.f32"), Not(HasSubstr("ex2.approx.f32"))));
  EXPECT_THAT(with("--use_fast_math --prec-sqrt=true"), HasSubstr("sqrt.rn.f32"));
  EXPECT_THAT(with("--prec-div=false --prec-sqrt=false"),
              AllOf(HasSubstr("div.full.f32"), HasSubstr("sqrt.approx.f32")));
}

TEST_F(EmittedCode, NvidiaGetsItsOwnInstructionsAndLibrary) {
  const char* source = R"(
    #include <cuda_bf16.h>
    __global__ void k(float* x, unsigned* n, nv_bfloat162* b) {
      x[0] = erfinvf(x[1]), x[2] = __fadd_rz(x[3], x[4]);
      n[0] = __reduce_max_sync(~0u, (int)n[1]) + __match_any_sync(~0u, n[2]) + __brev(n[3]);
      atomicAdd(b, b[1] * b[2]);
      __stcs(x + 5, __ldcg(x + 6));
    })";
  EXPECT_THAT(alone(source, "cuda"), HasSubstr("erfinvf("));
  EXPECT_THAT(alone(source, "ptx"),
              AllOf(HasSubstr("add.rz.f32"), HasSubstr("redux.sync.max.s32"),
                    HasSubstr("match.any"), HasSubstr("brev.b32"), HasSubstr("mul.rn.bf16x2"),
                    HasSubstr("atom.global.add.noftz.bf16x2"), HasSubstr("ld.global.cg"),
                    HasSubstr("st.global.cs")));
}

TEST_F(EmittedCode, FusionKeepsConstantMemoryAndDropsABrokenPromise) {
  const std::string ptx = fused(R"(
    __constant__ float weights[64];
    __global__ void first(float* x, float* y) { x[threadIdx.x] = y[threadIdx.x] * weights[3]; }
    __global__ void second(float* x, float* y) { y[threadIdx.x] = __ldg(x + 63 - threadIdx.x); })",
                                "ptx");
  EXPECT_THAT(ptx, AllOf(HasSubstr("ld.const"), Not(HasSubstr(".nc"))));
}

TEST_F(EmittedCode, AnAliasOfAStoreIsNeverReadByTheNonCoherentCache) {
  const ir::Kernel kernel = lower(R"(__global__ void k(float* a, const float* alias, float* out) {
    a[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = alias[3 - threadIdx.x]; })");
  backends::ParameterSet apart = backends::ParameterSet::all();
  for (const ir::VarId id : {0, 1}) apart.erase(id);
  EXPECT_THAT(
      backends::cuda::compile_to_ptx(std::array{&kernel}, {{.facts = {apart}}}, "sm_90").value(),
      AllOf(HasSubstr("ld.global"), Not(HasSubstr(".nc"))));
}

// The compiler would compute the function of a constant otherwise than the hardware.
TEST_F(EmittedCode, OnlyAnArgumentThatMayBeKnownIsHidden) {
  EXPECT_THAT(
      alone("__global__ void k(const float* x, float* y) { *y = __sinf(2 * *x + 1); }", "cuda"),
      Not(HasSubstr("hide")));
  for (const char* argument :
       {"y[1]", "0.f * *(const unsigned*)x + 1", "*x < 0 ? 1.f : 2.f", "(y[1] = x[1] == 1.7f, *x)"})
    EXPECT_THAT(alone(absl::StrCat("__global__ void k(const float* x, float* y) { *y = __sinf(",
                                   argument, "); }"),
                      "cuda"),
                HasSubstr("hide"))
        << argument;
}

TEST_F(EmittedCode, ScopesPollsAndAlignmentsReachThePtx) {
  const std::string ptx = alone(R"(
    __global__ void publish(float* data, unsigned* flag) {
      data[threadIdx.x] = 1;
      __threadfence_system();
      atomicAdd_system(flag, 1u);
    }
    __global__ void await(const int* flag) { while (__ldcg(flag) == 0) __nanosleep(20); }
    __global__ void aligned(float* out) {
      extern __shared__ __align__(256) float tile[];
      __shared__ __align__(128) float fixed[32];
      fixed[threadIdx.x] = tile[threadIdx.x] = *out;
      __syncthreads();
      out[threadIdx.x] = tile[31 - threadIdx.x] + fixed[31 - threadIdx.x];
    })",
                                "ptx");
  EXPECT_THAT(ptx, AllOf(ContainsRegex("membar\\.sys|fence\\.sc\\.sys"),
                         ContainsRegex("(atom|red)[a-z.]*\\.sys"), HasSubstr("ld.volatile.global"),
                         HasSubstr(".shared .align 256"), HasSubstr(".shared .align 128")));
}
#endif

TEST_F(EmittedCode, AFusedKernelIsShownWithTheOverlapsOfItsLaunch) {
  EXPECT_THAT(fused(R"(
    __global__ void first(float* __restrict__ x, float* in) { x[threadIdx.x] = in[threadIdx.x]; }
    __global__ void second(float* __restrict__ again, float*) { again[64 + threadIdx.x] = again[0]; })",
                    "cuda"),
              AllOf(HasSubstr("__restrict__ in"), Not(HasSubstr("__restrict__ x")),
                    Not(HasSubstr("__restrict__ again"))));
}

TEST_F(EmittedCode, VulkanOrdersALoadBeforeAnotherThreadsStore) {
  EXPECT_THAT(fused(R"(
    __global__ void first(float* x, float* y) { y[threadIdx.x] = x[63 - threadIdx.x]; }
    __global__ void second(float* x, float* y) { x[threadIdx.x] = y[threadIdx.x]; })",
                    "glsl"),
              AllOf(HasSubstr("coherent buffer"), HasSubstr("groupMemoryBarrier(); barrier();")));
  EXPECT_THAT(alone(R"(__global__ void k(float* x) {
      const float v = x[63 - threadIdx.x];
      __syncthreads();
      x[threadIdx.x] = v;
    })",
                    "glsl"),
              AllOf(HasSubstr("coherent buffer"), HasSubstr("groupMemoryBarrier(); barrier();")));
}

// No OpenCL driver here has both.
TEST_F(EmittedCode, OpenClGetsHalvesDotProductsAndVectors) {
  const ir::Kernel kernel = lower(R"(
    #include <cuda_fp16.h>
    __global__ void k(const int4* q, half2* h, int* out) {
      const int4 v = q[threadIdx.x];
      *out = __dp4a(v.x, v.y, v.z) + __dp4a((unsigned)v.w, 1u, 2u);
      h[0] = __hfma2(h[1], h[2], h[3] + h[4]);
      h[5].x = __hfma(h[6].x, h[7].x, h[8].x * h[9].y);
    })");
  const Workplace folder;
  folder.write("k.cl",
               backends::opencl::emit(std::array{&kernel}, {{.facts = {.aligned_views = true}}},
                                      {.has_exact_halves = true, .has_dot_product = true}));
  EXPECT_THAT(folder.read("k.cl"), HasSubstr("*(__global int4*)"));
  const Finished clang =
      folder.shell("clang-19 -cl-std=CL3.0 -target spir64 -O2 -S -emit-llvm -o - k.cl");
  EXPECT_THAT(clang.out,
              AllOf(HasSubstr("fadd <2 x half>"), HasSubstr("fmul half"),
                    HasSubstr("dot_4x8packed_ss_int"), HasSubstr("dot_4x8packed_uu_uint")))
      << clang.err;
}

TEST_F(EmittedCode, OpenClKeepsAFencesScopeAndARequiredSize) {
  const auto with = [&](const char* fence) {
    return alone(absl::StrCat("__global__ void k(int* x) { x[1 + blockIdx.x] = 1;", fence,
                              "atomicAdd(x, 1); }"),
                 "opencl");
  };
  EXPECT_THAT(with("__threadfence();"), HasSubstr("memory_scope_device"));
  EXPECT_THAT(with("__threadfence_block();"), Not(HasSubstr("memory_scope_device")));
  EXPECT_THAT(emit(device.load_source("__attribute__((reqd_work_group_size(1024, 1, 1))) kernel "
                                      "void k(global int* x) { *x = 1; }",
                                      Language::kOpenCl),
                   "opencl"),
              HasSubstr("reqd_work_group_size(1024, 1, 1)"));
}

#if SAREK_HAS_HIP
TEST_F(EmittedCode, AProductAndItsConversionToHalfStayApartOnAmd) {
  if (!has_newer_hiprtc()) GTEST_SKIP() << kWhyNoHiprtc;
  const std::string source = fused(R"(
    #include <cuda_fp16.h>
    __global__ void first(float* x, __half* y) { x[threadIdx.x] *= x[64 + threadIdx.x]; }
    __global__ void second(float* x, __half* y) { y[threadIdx.x] = __float2half(x[threadIdx.x]); })",
                                   "hip");
  EXPECT_THAT(
      inspect_for_amd(source, "llvm-objdump-19 -d"),
      AllOf(HasSubstr("v_mul_f32"), HasSubstr("v_cvt_f16_f32"), Not(HasSubstr("v_fma_mix"))));
}

TEST_F(EmittedCode, AGroupOf256HasAllOfAmdsRegisters) {
  if (!has_newer_hiprtc()) GTEST_SKIP() << kWhyNoHiprtc;
  const std::string source = alone(R"(__global__ void k(const float* a, float* out, int n) {
      float sums[144] = {};
      for (int step = 0; step < n; ++step) {
        const float* own = a + step * 24 * 256 + threadIdx.x;
        #pragma unroll
        for (int i = 0; i < 144; ++i) sums[i] += own[i / 12 * 256] * own[(12 + i % 12) * 256];
      }
      #pragma unroll
      for (int i = 0; i < 144; ++i) out[i * 256 + threadIdx.x] = sums[i];
    })",
                                   "hip");
  EXPECT_THAT(
      inspect_for_amd(source, "llvm-readelf-19 --notes"),
      AllOf(ContainsRegex("max_flat_workgroup_size: 256"), ContainsRegex("vgpr_spill_count: 0")));
}
#endif

}  // namespace
}  // namespace sarek::test
