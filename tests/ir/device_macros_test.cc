// What a source learns of its device, and what becomes of meaning that the IR lacks.
#include "absl/strings/str_cat.h"
#include "ir/frontend/build_options.h"
#include "ir/frontend/frontend.h"
#include "ir/text/text.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

// Each kernel's IR, or why it is native code.
std::string translated(const std::string& text, ir::Dialect dialect, const ir::DeviceTraits& device,
                       const std::string& options = "") {
  ir::Source source{.text = text, .path = "test", .dialect = dialect, .device = device};
  EXPECT_TRUE(ir::add_build_options(options, source).ok());
  const absl::StatusOr<ir::Translation> translation = ir::translate(source);
  if (!translation.ok()) return translation.status().ToString();
  std::string all;
  for (const ir::TranslatedKernel& translated : translation->kernels) {
    const absl::StatusOr<ir::Kernel>& kernel = translated.kernel;
    all += !kernel.ok()     ? kernel.status().ToString()
           : kernel->native ? absl::StrCat("native ", kernel->is_cooperative ? "cooperative " : "",
                                           kernel->why_native)
                            : ir::print(*kernel);
  }
  return all;
}

std::string from_opencl(const std::string& text, const std::string& options = "",
                        const ir::DeviceTraits& device = {}) {
  return translated(text, ir::Dialect::kOpenCl, device, options);
}
std::string for_hopper(const std::string& text, const std::string& options = "") {
  return translated(text, ir::Dialect::kCuda, {.architecture = 90}, options);
}

constexpr ir::DeviceTraits kSmallGpu = {.has_float64 = false,
                                        .has_float16 = false,
                                        .has_int64_atomics = false,
                                        .has_fma = false,
                                        .divides_exactly = false};

bool is_defined(const char* macro, const ir::DeviceTraits& device = {}) {
  const std::string text =
      from_opencl(absl::StrCat("kernel void k(global int* out) {\n#ifdef ", macro,
                               "\n*out = 1;\n#endif\n#if ", macro, "\n*out = 1;\n#endif\n}"),
                  "-cl-std=CL3.0", device);
  EXPECT_THAT(text, HasSubstr("kernel \"k\""));
  return text.find("store") != std::string::npos;
}

TEST(DeviceMacros, NameOnlyWhatTheDeviceGets) {
  for (const char* macro :
       {"cl_amd_media_ops", "cl_intel_subgroups", "cl_khr_mipmap_image", "__opencl_c_pipes"})
    EXPECT_FALSE(is_defined(macro)) << macro;
  for (const char* macro : {"cl_khr_subgroup_ballot", "__IMAGE_SUPPORT__", "__opencl_c_images"})
    EXPECT_TRUE(is_defined(macro, kSmallGpu)) << macro;
  for (const char* macro :
       {"cl_khr_fp64", "__opencl_c_fp64", "cl_khr_fp16", "cl_khr_int64_base_atomics"}) {
    EXPECT_TRUE(is_defined(macro)) << macro;
    EXPECT_FALSE(is_defined(macro, kSmallGpu)) << macro;
  }
  EXPECT_TRUE(is_defined("cl_khr_subgroups", kSmallGpu));
  EXPECT_THAT(from_opencl("#define cl_amd_media_ops 7\nkernel void k(global int* out) {\n#if "
                          "cl_amd_media_ops\n*out = cl_amd_media_ops;\n#endif\n}"),
              HasSubstr("i32(7)"));
}

TEST(DeviceMacros, WhatTheyPromiseIsLowered) {
  EXPECT_THAT(from_opencl(R"(
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    global int counter;
    kernel void k(global char* c, global half* h, global atomic_float* f, global atomic_long* l, global atomic_flag* flag) {
      *c = sub_group_shuffle_xor(*c, 1) + sub_group_shuffle_down((ushort)*c, 1);
      *h = sub_group_shuffle_up(*h, 1) + sub_group_reduce_add(*h) + work_group_reduce_max(*h);
      atomic_fetch_sub(f, 1.0f);
      atomic_fetch_max(l, counter);
      if (atomic_flag_test_and_set(flag)) atomic_flag_clear(flag);
    })",
                          "-cl-std=CL3.0"),
              AllOf(HasSubstr("atomic.max"), Not(HasSubstr("native"))));
}

TEST(DeviceMacros, WithoutDoublesALiteralIsAFloatAndOtherKernelsStayUsable) {
  const std::string text = R"(
    #ifdef cl_khr_fp64
    typedef double sum_t;
    #else
    typedef float sum_t;
    #endif
    kernel void k(global float* a) { sum_t x = *a * 0.1 + M_PI; *a = sqrt(x / 3); })";
  EXPECT_THAT(from_opencl(text), HasSubstr("f64"));
  EXPECT_THAT(from_opencl(text, "", kSmallGpu), AllOf(HasSubstr("sqrt"), Not(HasSubstr("f64"))));
  EXPECT_THAT(
      from_opencl(text + "kernel void wide(global double2* a) { *a = sqrt(*a); }", "", kSmallGpu),
      AllOf(HasSubstr("kernel \"k\""), HasSubstr("kernel \"wide\"")));
}

TEST(DeviceMacros, TheArchitectureIsTheDevicesUnlessAnOptionNamesOne) {
  const char* text =
      "__global__ void k(long* out) { out[0] = __CUDA_ARCH__; out[1] = __cplusplus; }";
  EXPECT_THAT(for_hopper(text), AllOf(HasSubstr("i64(900)"), HasSubstr("i64(202002)")));
  EXPECT_THAT(for_hopper(text, "-arch=sm_75 -std=c++14"),
              AllOf(HasSubstr("i64(750)"), HasSubstr("i64(201402)")));
}

// `older` is what the helper does below sm_80.
std::string with_newer_ptx(const char* older, const std::string& options = "") {
  return for_hopper(absl::StrCat(R"(
    __device__ void move(int* to, const int* from) {
    #if __CUDA_ARCH__ >= 800
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 16;" :: "l"(to), "l"(from));
    #else
    )",
                                 older, R"(
    #endif
    }
    __global__ void k(int* x) { __shared__ int s; move(&s, x); x[1] = s + __CUDA_ARCH__; }
    __global__ void other(int* x) { *x = __CUDA_ARCH__ + 1; })"),
                    options);
}

TEST(DeviceMacros, AKernelThatIsLoweredOnlyAt750IsTakenFromThereUnlessItIsAStub) {
  EXPECT_THAT(with_newer_ptx("*to = *from;"),
              AllOf(HasSubstr("i32(750)"), HasSubstr("i32(901)"), Not(HasSubstr("native"))));
  EXPECT_THAT(with_newer_ptx("*to = *from;", "-arch=sm_90"), HasSubstr("native"));
  for (const char* stub : {"", "(void)to; (void)from;", "*to = *from; __trap();"})
    EXPECT_THAT(with_newer_ptx(stub), AllOf(HasSubstr("native"), HasSubstr("i32(901)"))) << stub;
}

TEST(DeviceMacros, TheVersionFor750MayNeitherLackWorkNorHaveOtherConstants) {
  EXPECT_THAT(for_hopper(R"(__global__ void k(int* x) {
      x[threadIdx.x] = 1;
    #if __CUDA_ARCH__ >= 800
      asm volatile("discard.global.L2 [%0], 128;" :: "l"(x));
    #endif
    })"),
              HasSubstr("native"));
  for (const char* pitch : {"PITCH", "kPitch"}) {
    EXPECT_THAT(for_hopper(absl::StrCat(R"(
      #if __CUDA_ARCH__ >= 800
      #define PITCH 128
      #else
      #define PITCH 64
      #endif
      constexpr int kPitch = PITCH;
      __global__ void k(int* x) {
      #if __CUDA_ARCH__ >= 900
        asm volatile("wgmma.fence.sync.aligned;");
      #endif
        x[threadIdx.x * )",
                                        pitch, "] = 1; }")),
                HasSubstr("native"))
        << pitch;
  }
}

TEST(DeviceMacros, OptionsDefineWhatTheirCompilersDefine) {
  EXPECT_THAT(for_hopper("__global__ void k(int* x) { *x = __CUDACC_RELAXED_CONSTEXPR__ + "
                         "__CUDACC_EXTENDED_LAMBDA__ + __CUDA_ARCH_LIST__; }",
                         "--expt-relaxed-constexpr --extended-lambda"),
              HasSubstr("i32(902)"));
  EXPECT_THAT(from_opencl("kernel void k(global int* x) { *x = __FINITE_MATH_ONLY__; }",
                          "-cl-finite-math-only"),
              HasSubstr("i32(1)"));
}

TEST(DeviceMacros, OptionsAreTakenInAllOfNvccsSpellings) {
  const auto architecture = [](const char* options) {
    ir::Source source{.text = "", .path = "", .device = {.architecture = 86}};
    return ir::add_build_options(options, source).ok() ? source.architecture : -1;
  };
  EXPECT_EQ(architecture("-arch sm_90a -m64 -Xptxas -v -maxrregcount 64 --std c++17"), 90);
  EXPECT_EQ(architecture("--gpu-architecture=compute_80 --ftz=true --prec-div false"), 80);
  EXPECT_EQ(architecture("-arch=native"), 0);
  EXPECT_EQ(architecture("-gencode arch=compute_70,code=sm_70 -gencode=arch=compute_90,code=sm_90 "
                         "--generate-code arch=compute_80,code=sm_80"),
            80);
  for (const char* unknown : {"-arch=gfx90a", "-Xptxas -dlcm=cg", "--fmad=maybe", "-arch"})
    EXPECT_EQ(architecture(unknown), -1) << unknown;

  const char* text = "__global__ void k(float* x) {\n#ifndef OFF\n*x = x[1] * x[2] + N;\n#endif\n}";
  EXPECT_THAT(for_hopper(text, "--define-macro N=3 -DOFF -U OFF"), HasSubstr("fma"));
  EXPECT_THAT(for_hopper(text, "-DN=3 --fmad=false"),
              AllOf(HasSubstr("mul"), Not(HasSubstr("fma"))));
}

TEST(Meaning, ARoundingModeForAllArithmeticIsRefusedByName) {
  const auto with = [](const char* mode) {
    return from_opencl(absl::StrCat("#pragma OPENCL SELECT_ROUNDING_MODE ", mode,
                                    "\nkernel void k(global float* x) { *x /= 3; }"));
  };
  EXPECT_THAT(with("rtz"), HasSubstr("SELECT_ROUNDING_MODE"));
  EXPECT_THAT(with("rte"), HasSubstr("store"));
}

TEST(Meaning, ScopesReachTheIr) {
  const auto with = [](const char* statement) {
    return from_opencl(absl::StrCat("void add(global atomic_int* p, memory_scope s) { "
                                    "atomic_fetch_add_explicit(p, 1, memory_order_relaxed, s); }"
                                    "kernel void k(global atomic_int* p) {",
                                    statement, "}"),
                       "-cl-std=CL2.0");
  };
  EXPECT_THAT(with("add(p, memory_scope_all_svm_devices);"),
              AllOf(HasSubstr("atomic.add.system"), Not(HasSubstr("atomic.add("))));
  EXPECT_THAT(with("add(p, memory_scope_device);"),
              AllOf(HasSubstr("atomic.add("), Not(HasSubstr("system")), Not(HasSubstr("fence"))));
  EXPECT_THAT(
      with("atomic_store_explicit(p, 1, memory_order_release, memory_scope_all_svm_devices);"),
      HasSubstr("fence.system"));
  EXPECT_THAT(with("atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, "
                   "memory_scope_work_group);"),
              HasSubstr("fence.group"));
  EXPECT_THAT(with("work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);"),
              HasSubstr("fence.device"));
  EXPECT_THAT(with("sub_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);"),
              HasSubstr("fence.device"));
}

TEST(Meaning, WhatTheIrLacksIsRefusedByName) {
  EXPECT_THAT(for_hopper("__device__ void f(int* p) { *p = 1; } __device__ void g() { int a "
                         "__attribute__((cleanup(f))); }"
                         "__global__ void k() { g(); }"),
              HasSubstr("uses the attribute cleanup"));
  EXPECT_THAT(
      for_hopper("__global__ void __cluster_dims__(2, 1, 1) k() {} __global__ void next() {}"),
      AllOf(HasSubstr("uses the attribute __cluster_dims__"), HasSubstr("kernel \"next\"")));
  EXPECT_THAT(for_hopper(R"(__global__ void k(int* x) {
      asm volatile(".reg .pred p;");
      asm volatile("selp.s32 %0, 1, 2, p;" : "=r"(*x)); })"),
              HasSubstr("native"));
  EXPECT_THAT(for_hopper(R"(#include <cooperative_groups.h>
    __global__ void k() {
      const auto tile = cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block());
      if (threadIdx.x < 64) tile.sync(); })"),
              HasSubstr("a tile of over 32 threads"));
  const char* body = " kernel void k(global int* out) { *out = sub_group_reduce_add(1); }";
  EXPECT_THAT(from_opencl(absl::StrCat("__attribute__((intel_reqd_sub_group_size(64)))", body)),
              HasSubstr("required sub-group size of 64"));
  EXPECT_THAT(
      from_opencl(absl::StrCat("__attribute__((qcom_reqd_sub_group_size(\"full\")))", body)),
      HasSubstr("required sub-group size of 128"));
}

TEST(Meaning, AKernelThatNeedsTheDevicesRuntimeIsAnErrorAndNotNativeCode) {
  for (const char* body : {"child<<<1, 1>>>();", "void* p; cudaMalloc(&p, 4);"}) {
    EXPECT_THAT(
        for_hopper(absl::StrCat("__global__ void child() {} __global__ void k() {", body, "}")),
        HasSubstr("no launches or calls of the runtime in kernels"));
  }
}

TEST(Meaning, OnlyAKernelThatSynchronisesItsGridIsCooperative) {
  const auto with = [](const char* statement) {
    return for_hopper(
        absl::StrCat("#include <cooperative_groups.h>\n__global__ void k(long* out) {"
                     "auto grid = cooperative_groups::this_grid(); *out = (long)malloc(4);",
                     statement, "}"));
  };
  EXPECT_THAT(with("cooperative_groups::sync(grid);"), HasSubstr("native cooperative"));
  EXPECT_THAT(with("*out += grid.size();"),
              AllOf(HasSubstr("native"), Not(HasSubstr("native cooperative"))));
}

TEST(DeviceMacros, OnlyAWrittenFmaIsEmulated) {
  const auto with = [](const char* value) {
    return from_opencl(
        absl::StrCat("#pragma OPENCL FP_CONTRACT ON\nkernel void k(global float* x) { *x = ", value,
                     "; }"),
        "", kSmallGpu);
  };
  EXPECT_THAT(with("x[0] * x[1] + x[2]"), AllOf(HasSubstr("store"), Not(HasSubstr("fma"))));
  EXPECT_THAT(with("mad(x[0], x[1], x[2])"), AllOf(HasSubstr("store"), Not(HasSubstr("fma"))));
  EXPECT_THAT(with("fma(x[0], x[1], x[2])"), HasSubstr("fma"));
}

TEST(DeviceMacros, ExactDivisionGoesThroughDoublesOrIsRefusedByName) {
  constexpr const char* kOption = "-cl-fp32-correctly-rounded-divide-sqrt";
  constexpr const char* kSource = "kernel void k(global float* x) { *x = sqrt(x[0] / x[1]); }";
  EXPECT_THAT(from_opencl(kSource, kOption), Not(HasSubstr("f64")));
  EXPECT_THAT(from_opencl(kSource, "", {.divides_exactly = false}), Not(HasSubstr("f64")));
  EXPECT_THAT(from_opencl(kSource, kOption, {.divides_exactly = false}), HasSubstr("f64"));
  EXPECT_THAT(from_opencl(kSource, kOption, kSmallGpu),
              AllOf(HasSubstr("native"), HasSubstr(kOption)));
}

}  // namespace
}  // namespace sarek::test
