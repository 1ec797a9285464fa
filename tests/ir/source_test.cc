// Files as people have them: with host code, templates, options, and things that Sarek cannot
// lower.
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "runtime/tooling.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

class Sources : public ::testing::Test {
 protected:
  int result_of(const Kernel& kernel, const Geometry& geometry = {1, 1}) {
    const Buffer<int> out = device.alloc<int>(1);
    queue.launch(kernel, geometry, out);
    return queue.read(out)[0];
  }
  Module cuda(const std::string& text, const ModuleOptions& options = {}) const {
    return device.load_source(text, Language::kCuda, options);
  }
  static std::string statuses(const Module& module) {
    std::string all;
    for (const auto& [name, status, reason] : tooling::report(module, {}))
      absl::StrAppend(&all, name, " ", status, "; ");
    return all;
  }

  Device device = Device::open("interpreter");
  Queue queue{device};
  Scratch scratch;
};

TEST_F(Sources, HostCodeAndMissingLibrariesDoNotMatter) {
  const Module module = cuda(R"(
    #include <iostream>
    #include <map>
    #include <sys/time.h>
    #include <cublas_v2.h>
    #include "cuda_runtime.h"
    #define N 6
    #define T int
    #include <cuda_fp16.h>
    #include <algorithm>
    using namespace std;
    static cublasHandle_t handle;
    static std::map<std::string, std::vector<float>> weights;
    struct Layer {
      int width;
      static std::vector<int> all;
      friend std::ostream& operator<<(std::ostream& to, const Layer& layer) { return to << layer.width; }
      void describe(std::ostream& to) const { to << width << std::endl; }
      __host__ __device__ int doubled() const { return 2 * width; }
    };
    struct Model { std::vector<Layer> layers; cudaDeviceProp properties; };
    template <int kBy> __global__ void scaled(T* out) { *out = kBy * N; }
    __global__ void plain(int* out) { *out = std::max(Layer{N}.doubled(), (int)__half(3)); }
    int main(int argc, char** argv) try {
      int* out;
      CHECK(cudaMalloc(&out, 4));
      plain<<<dim3(1), 1, 0, stream>>>(out);
      scaled<7><<<1, 1>>>(out);
    } catch (...) { return 1; })");
  EXPECT_EQ(result_of(module["plain"]), 12);
  EXPECT_EQ(statuses(module), "scaled<7> ok; plain ok; ");
  EXPECT_EQ(result_of(module["scaled<7>"]), 42);
}

TEST_F(Sources, AnErrorReachesEveryKernelThatDependsOnItAndNoOther) {
  const Module module = cuda(R"(
    struct Broken { unknown_t first; int second; };
    __device__ int helper(int x) { return x + missing; }
    __global__ void by_type(Broken* out) { out->second = 1; }
    __global__ void by_call(int* out) { *out = helper(1); }
    __global__ void good(int* out) { *out = 1; }
    struct Sum { int x; };
    __device__ void operator+=(Sum& a, int b) { a.x += oops(b); }
    __global__ void by_operator(Sum* out) { *out += 1; }
    __global__ void by_hidden_name(int* out) { *out = helper(1); { int helper = 0; } })");
  EXPECT_EQ(statuses(module),
            "by_type error; by_call error; good ok; by_operator error; by_hidden_name error; ");
  EXPECT_THAT(error_of(ErrorCode::kCompile, [&] { module["by_call"]; }),
              HasSubstr("<source>:3:47: error: use of undeclared identifier 'missing'"));
  // Its macros could change any kernel.
  EXPECT_THAT(
      error_of(ErrorCode::kCompile, [&] { cuda("#include \"own.h\"\n__global__ void k() {}"); }),
      HasSubstr("'own.h' file not found"));
}

TEST_F(Sources, TemplatesAndOverloadsAreChosenByName) {
  scratch.write("by.h", "constexpr int kBy = 100;");
  const Module module = device.load(scratch.write("k.cu", R"(#include "by.h"
    enum class Mode { kAdd, kNegate };
    namespace ops {
    template <typename T, int N, Mode M = Mode::kAdd> __global__ void scale(int* out) {
      static_assert(N > 0, "N is positive");
      *out = (M == Mode::kAdd ? 1 : -1) * (sizeof(T) * kBy + N);
    }
    }
    __global__ void twin(int* out) { *out = 1; }
    __global__ void twin(unsigned* out) { *out = 2; })"));
  scratch.write("by.h", "constexpr int kBy = 0;");  // An instance is of the source that was loaded.
  EXPECT_EQ(result_of(module["ops::scale<float, 4>"]), 404);
  EXPECT_EQ(result_of(module["ops::scale<double,2*3,Mode::kNegate>"]), -806);
  EXPECT_EQ(result_of(module["twin(unsigned*)"]), 2);
  EXPECT_EQ(result_of(module["twin(int*)"]), 1);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["ops::scale"]; }),
              HasSubstr("is a template; name an instance"));
  EXPECT_THAT(error_of(ErrorCode::kCompile, [&] { module["ops::scale<int, 0>"]; }),
              HasSubstr("N is positive"));
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { module["ops::scale<real, 1>"]; }),
              HasSubstr("'real'"));
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { module["twin"]; }), HasSubstr("twin(int *)"));
}

TEST_F(Sources, MayUseWhatNvrtcAndTheSdkAllow) {
  EXPECT_EQ(result_of(cuda(R"(#include <cuda_bf16.h>
    #include <endian.h>
    typedef long long int64_t;
    __global__ void k(int* out) {
      __shared__ volatile half cells[2];
      half one = half(nv_bfloat16(0.f));
      cells[0] = ++one;
      cells[1] = __hadd(cells[0], one++);
      const half two = cells[1];
    #if __BYTE_ORDER != __BIG_ENDIAN && UINTPTR_MAX > 0xffffffff
      *out = __is_same(int64_t, long long) + 10 * __half2float(cells[1]) + 100 * (half2(one, two) == half2(two, two));
    #endif
    })")["k"]),
            121);
  EXPECT_EQ(result_of(device.load_source(R"(constant char a[] = {"xy"}, b[8] = "z";
    kernel void k(global int* out) { *out = a[*out + 1] + b[*out] + b[*out + 7]; })",
                                         Language::kOpenCl)["k"]),
            'y' + 'z');
}

TEST_F(Sources, ATemplateIsReportedByTheInstancesThatTheFileMakes) {
  const Module module = cuda(R"(
    template <typename T> __global__ void unused(T* out) { out->x = 1; }
    template <typename F> __global__ void each(int* out, F f) { *out = f(3); }
    template <int N> void host(int* out) { each<<<1, 1>>>(out, [] __device__(int x) { return N * x; }); }
    int main() { host<5>(nullptr); })");
  EXPECT_THAT(statuses(module), AllOf(HasSubstr("unused not instantiated; "), HasSubstr("> ok; "),
                                      Not(HasSubstr("error"))));
  const std::vector<std::string> names = module.kernel_names();
  const auto instance =
      std::ranges::find_if(names, [](const auto& name) { return name.starts_with("each<"); });
  ASSERT_NE(instance, names.end());
  const Buffer<int> out = device.alloc<int>(1);
  queue.launch(module[*instance], {1, 1}, out, ByValue(char{}));
  EXPECT_THAT(queue.read(out), ElementsAre(15));
}

TEST_F(Sources, TheMachinesLibraryIsReadOnlyIfItIsAllowed) {
  const char* source = R"(#include <bit>
    #include <optional>
    __global__ void k(int* out) { *out = std::optional<int>(*out + 4).value_or(1) + std::has_single_bit(8u); })";
  EXPECT_EQ(result_of(cuda(source)["k"]), 5);
  EXPECT_EQ(statuses(device.load_source(source, Language::kCuda, {.build_options = "-nostdinc"})),
            "k opaque; ");
}

TEST_F(Sources, FunctionsMayBeArguments) {
  const Module module = cuda(R"(#include <cuComplex.h>
    __device__ int doubled(int x) { return 2 * x; }
    __device__ int next(int x) { return x + 1; }
    template <typename F> __device__ int apply(F&& f, int x) { return f(x); }
    __device__ int both(int (*f)(int), int (&g)(int), int x) { return apply(g, (*f)(x)); }
    __device__ int changed(int (*f)(int)) { f = next; return f(1); }
    struct Sizes { enum { kOne = 1 }; };
    template <int (*F)(int)> __global__ void k(int* out) {
      __shared__ alignas(alignof(int4)) Sizes sizes;
      const cuComplex z = cuCdivf(make_cuComplex(-5, 10), make_cuComplex(1, 2));
      *out = F(both(&doubled, next, both(next, doubled, sizes.kOne))) + 100 * rintf(cuCabsf(z));
    }
    __global__ void other(int* out) { *out = changed(doubled); })");
  EXPECT_EQ(result_of(module["k<doubled>"]), 518);
  EXPECT_EQ(result_of(module["other"]), 2);
}

TEST_F(Sources, TakeHeadersFromMemoryAndBuildOptions) {
  scratch.write("some folder/disk.h", "#define DISK 300");
  const std::string body = R"(#include "lib/memory.h"
    #include <disk.h>
    KERNEL { *out = MEMORY + DISK + GIVEN + sizeof(1.0); })";
  const std::string options = "-D GIVEN=20 -w -I \"" + (scratch.path() / "some folder").string();
  ModuleOptions given = {
      .defines = {"KERNEL=kernel void k(global int* out)"},
      .headers = {{"lib/memory.h", "#define MEMORY 4000"}},
      .build_options = options + "\" -cl-mad-enable -cl-single-precision-constant"};
  EXPECT_EQ(result_of(device.load_source(body, Language::kOpenCl, given)["k"]), 4324);
  given.defines = {"KERNEL=__global__ void k(int* out)"};
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { cuda(body, given); }),
              HasSubstr("'-cl-single-precision-constant' is no build option"));
  given.build_options = options + "\" -arch=sm_86 -DMEMORY_=1 --use_fast_math";
  given.headers.begin()->second = "#define MEMORY __CUDA_ARCH__";
  EXPECT_EQ(result_of(cuda(body, given)["k"]), 1188);
}

TEST_F(Sources, LoadAlikeHoweverTheyWereSaved) {
  const std::string header = "// caf\xE9\n#define SUM(a) \\\n  (a + 2)";
  const std::string text = "#include \"h\xC3\xA9 1.h\" /* \xFC */\nKERNEL {\n  *out = SUM(5);\n}";
  const std::pair<const char*, const char*> dialects[] = {
      {"f\xC3\xBCr mich/k 1.cu", "KERNEL=__global__ void k(int* out)"},
      {"f\xC3\xBCr mich/k 1.cl", "KERNEL=kernel void k(global int* out)"}};
  for (const auto& [path, kernel] : dialects) {
    for (const char* mark : {"", "\xEF\xBB\xBF"}) {
      for (const char* line_end : {"\n", "\r\n"}) {
        const auto saved = [&](const std::string& plain) {
          return mark + absl::StrReplaceAll(plain, {{"\n", line_end}});
        };
        scratch.write("f\xC3\xBCr mich/h\xC3\xA9 1.h", saved(header));
        const Module module = device.load(scratch.write(path, saved(text)), {{kernel}});
        EXPECT_EQ(result_of(module["k"]), 7);
        EXPECT_EQ(result_of(device.load_source(module.ir_text(), Language::kIr)["k"]), 7);
      }
    }
  }
}

TEST_F(Sources, WhatCannotBeLoweredIsOpaqueAndFailsNoOtherKernel) {
  const std::pair<const char*, const char*> constructs[] = {
      {"if (*out) goto in; while (*out) { in: --*out; }", "goto"},
      {R"(asm volatile("wgmma.fence.sync.aligned;");)", "inline PTX with 'wgmma"},
      {"*out = __clusterDimIsSpecified();", "Sarek's headers lack"},
      {"*out = *(int*)malloc(4);", "malloc"},
      {"*out = missing(1);", "the function 'missing' without its definition"},
      {"*out = again(*out);", "recursion"}};
  for (const auto& [body, construct] : constructs) {
    const Module module = cuda(
        absl::StrCat("__device__ int missing(int); __global__ void good(int* out) { *out = 3; }\n"
                     "__device__ int again(int n) { return n ? again(n - 1) : 0; }",
                     "__global__ void odd(int* out) {", body, "}"));
    EXPECT_EQ(statuses(module), "good ok; odd opaque; ");
    EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["odd"]; }),
                AllOf(HasSubstr("<source>:2:"), HasSubstr(construct),
                      HasSubstr("'interpreter' has no compiler for CUDA C++")));
    EXPECT_EQ(result_of(module["good"]), 3);
  }
}

TEST_F(Sources, AGroupSizeThatIsRequiredIsCheckedOrChosen) {
  const Kernel kernel = device.load_source(
      "kernel __attribute__((reqd_work_group_size(3, 1, 1))) void k(global int* out) {"
      "  atomic_max(out, (int)get_local_size(0)); }",
      Language::kOpenCl)["k"];
  EXPECT_EQ(result_of(kernel, range(12)), 3);
  for (const Geometry& geometry : {Geometry{1, 4}, range(8)})
    EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { result_of(kernel, geometry); }),
                HasSubstr("requires groups of 3 x 1 x 1"));
}

TEST_F(Sources, ALaunchIsRefusedOnlyIfItCertainlyLeavesABuffer) {
  const Buffer<int> x = device.alloc<int>(10);
  const auto launch = [&](const std::string& body) {
    queue.launch(cuda("__global__ void k(int* x, int n) { int t = threadIdx.x; " + body + "}")["k"],
                 {1, 4}, x, 10);
    queue.finish();
  };
  const std::pair<const char*, const char*> certain[] = {
      {"x[t] = x[t - 1];", "read element -1"},
      {"((int4*)x)[t / 2 + 1] = {};", "write element 10"},
      {"for (int i = t; i <= n; i += blockDim.x) x[i] = 0;", "write element 10"},
      {"for (int j = 0; j < 3; ++j) atomicAdd(x + 3 * t + j, 1);", "write element 11"}};
  for (const auto& [body, message] : certain)
    EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { launch(body); }), HasSubstr(message));
  for (const char* body : {"if (x[0] == 77) x[t + n] = 1;", "if (x[0] == 0) return; x[t + n] = 1;",
                           "x[t / 4 * 99] = 0;",
                           "for (int i = 0; i < 99; ++i) { if (x[i] == 0) break; x[i + 1] = 0; }",
                           "for (int i = t; i < 99 && i > 5; ++i) x[i] = 0;",
                           "x[min(5 * t, n - 1)] = 0;", "x[t] = t > n ? x[n] : 0;"})
    EXPECT_NO_THROW(launch(body)) << body;
}

}  // namespace
}  // namespace sarek::test
