#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ir/analysis/features.h"
#include "ir/text/text.h"
#include "tests/support/lower.h"
#include "tests/support/scratch.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

int count_of(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

class Frontend : public ::testing::Test {
 protected:
  int first_result(const Kernel& kernel) {
    const Buffer<int> out = device.alloc<int>(1);
    queue.launch(kernel, {1, 1}, out);
    return queue.read(out)[0];
  }

  Device device = Device::open("interpreter");
  Queue queue{device};
  Scratch scratch;
};

TEST_F(Frontend, ContractsWithinOneExpressionOnly) {
  const auto fmas = [](const std::string& body, bool contract = true) {
    const std::string source =
        "__global__ void k(float* out, float a, float b, float c) {" + body + "}";
    return count_of(ir::print(lower(source, ir::Dialect::kCuda, contract)), "fma(");
  };
  for (const char* body : {"*out = a * b + c;", "*out = c - (a * b);", "*out = -(a * b) + c;",
                           "*out += a * b;", "*out = a * b + b * c;"}) {
    EXPECT_EQ(fmas(body), 1) << body;
    EXPECT_EQ(fmas(body, false), 0) << body;
  }
  for (const char* body :
       {"float p = a * b; *out = p + c;", "*out = __fmul_rn(a, b) + c;", "*out = a * b + 1.0;",
        "*out = (out[1] = a * b) + c;", "\n#pragma clang fp contract(off)\n*out = a * b + c;"}) {
    EXPECT_EQ(fmas(body), 0) << body;
  }
  EXPECT_EQ(fmas("*out = fmaf(a, b, c);", false), 1);
}

TEST_F(Frontend, TakesMacrosIncludesAndOptions) {
  scratch.write("src/beside.h", "#define BESIDE 20\n");
  scratch.write("include/searched.h", "#define SEARCHED 300\n");
  const std::string body =
      "#include \"beside.h\"\n#include <searched.h>\n KERNEL { *out = BESIDE + SEARCHED + GIVEN + "
      "FLAG; }";
  const std::pair<const char*, const char*> dialects[] = {
      {"src/k.cu", "KERNEL=__global__ void k(int* out)"},
      {"src/k.cl", "KERNEL=kernel void k(global int* out)"}};
  for (const auto& [file, header] : dialects) {
    const Module module = device.load(
        scratch.write(file, body), {{header, "GIVEN=4000", "FLAG"}, {scratch.path() / "include"}});
    EXPECT_EQ(first_result(module["k"]), 4321);
  }
}

TEST_F(Frontend, FindsKernelsInNamespacesAndLinkageBlocks) {
  const Module module = device.load_source(R"(
    #include <cuda_runtime.h>
    #include <cstdint>
    namespace ops { constexpr std::int32_t kSeven = 7; __global__ void a(int* out) { *out = kSeven; } }
    extern "C" { __global__ void __launch_bounds__(256) b(int* out) { *out = 8; } })",
                                           Language::kCuda);
  EXPECT_THAT(module.kernel_names(), ElementsAre("ops::a", "b"));
  EXPECT_EQ(first_result(module["ops::a"]), 7);
}

TEST_F(Frontend, IrTextLoadsAsAModule) {
  const std::string text =
      device.load_source("__global__ void k(int* out) { *out = 42; }", Language::kCuda).ir_text();
  EXPECT_EQ(first_result(device.load(scratch.write("k.sir", text))["k"]), 42);
  EXPECT_THAT(error_of(ErrorCode::kCompile, [&] { device.load_source(text + "}", Language::kIr); }),
              HasSubstr("expected 'kernel'"));
}

TEST_F(Frontend, ASyntaxErrorNamesItsPlace) {
  const auto file = scratch.write("bad.cl", "kernel void k(global int* out) {\n  *out = 1 +;\n}\n");
  EXPECT_THAT(error_of(ErrorCode::kCompile, [&] { device.load(file); }),
              HasSubstr("bad.cl:2:13: error: expected expression"));
  EXPECT_EQ(first_result(device.load_source("kernel void k(global int* out) { *out = 5; }",
                                            Language::kOpenCl)["k"]),
            5);
}

TEST_F(Frontend, RefusesExponentialInlining) {
  std::string source = "__device__ int f0(int x) { return x + 1; }\n";
  for (int i = 1; i <= 40; ++i) {
    absl::StrAppend(&source, "__device__ int f", i, "(int x) { return f", i - 1, "(f", i - 1,
                    "(x)); }\n");
  }
  const Module module = device.load_source(
      source + "__global__ void k(int* out) { *out = f40(*out); }", Language::kCuda);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["k"]; }),
              HasSubstr("statements after inlining"));
}

TEST_F(Frontend, ArraysGetTheAlignmentsOfTypesAndAttributes) {
  const std::string cuda = ir::print(lower(R"(
    struct Member { char c; alignas(32) float x; };
    typedef float Wide[4] __attribute__((aligned(64)));
    __global__ void k(float* out, int i) {
      extern __shared__ __align__(128) float dynamic[];
      __shared__ Member members[2];
      __shared__ float plain[2];
      Wide wide = {1, 2};
      alignas(256) char bytes[3] = {3};
      *out = dynamic[i] + members[i].x + plain[i] + wide[i] + bytes[i];
    })"));
  EXPECT_THAT(cuda,
              AllOf(HasSubstr("\"dynamic\" f32 0 align 128"),
                    HasSubstr("\"members\" u32 32 align 32"), HasSubstr("\"plain\" f32 2\n"),
                    HasSubstr("\"wide\" f32 4 align 64"), HasSubstr("\"bytes\" i8 3 align 256")));
  EXPECT_THAT(
      ir::print(lower("kernel void k(local float16* tile) { *tile = 1; }", ir::Dialect::kOpenCl)),
      AllOf(HasSubstr("shared_offset align 64"), HasSubstr("\"tile\" f32 0 align 64")));
}

TEST_F(Frontend, PointersKeepTheirBasesBesideIndexedMembersAndInConstants) {
  const ir::Kernel kernel = lower(R"(
    struct Views { float* in; int strides[4]; float* out; };
    __device__ float first[4], second[4];
    __device__ float* const kTables[] = {first, second};
    __global__ void k(Views given, int i) {
      Views own;
      memcpy(&own, &given, sizeof own);
      own.out[own.strides[i]] = *own.in + *kTables[i];
    })");
  EXPECT_FALSE(ir::Features(kernel).unknown_pointer);
  const std::string text = ir::print(kernel);
  EXPECT_THAT(text, HasSubstr("address 8 \"second\" 0"));
  EXPECT_EQ(ir::print(ir::parse(text, "")->front()), text);
  for (const auto& [wrong, problem] : {std::pair{"address 9 \"second\"", "outside its variable"},
                                       {"address 8 \"third\"", "no parameter"}}) {
    EXPECT_THAT(ir::parse(absl::StrReplaceAll(text, {{"address 8 \"second\"", wrong}}), "")
                    .status()
                    .ToString(),
                HasSubstr(problem));
  }
}

TEST_F(Frontend, ACopyKeepsTheAlignmentThatNothingSpeaksAgainst) {
  const auto ir_of = [](const std::string& from) {
    return ir::print(
        lower("__global__ void k(int* out, const int* in, const char* raw, int i) { memcpy(out, " +
              from + ", 4); }"));
  };
  EXPECT_THAT(ir_of("in + i"), Not(HasSubstr("align 1")));
  EXPECT_THAT(ir_of("(const int*)((const char*)in + 4 * i)"), Not(HasSubstr("align 1")));
  EXPECT_THAT(ir_of("(const int*)(raw + i)"), HasSubstr("align 1"));
}

TEST_F(Frontend, RefusesInitialisersThatWouldHaveToRun) {
  for (const std::string declarations :
       {"__device__ int other; __device__ int x = other;",
        "struct S { int v; __device__ S() : v(3) {} }; __device__ S s;\n#define x s.v\n",
        "int on_host; __device__ int* p = &on_host;\n#define x *p\n"}) {
    const Module module = device.load_source(
        declarations + "__global__ void k(int* out) { *out = x; }", Language::kCuda);
    EXPECT_THAT(
        error_of(ErrorCode::kUnsupported, [&] { module["k"]; }),
        ::testing::ContainsRegex("initialiser is no constant|not in the device's global memory"));
  }
}

TEST_F(Frontend, ASourceMayHaveItsOwnMemcmp) {
  EXPECT_EQ(first_result(device.load_source(R"(
    static __device__ int memcmp(const void*, const void*, size_t) { return 42; }
    __global__ void k(int* out) { *out = memcmp(out, out, 4); })",
                                            Language::kCuda)["k"]),
            42);
}

TEST_F(Frontend, UnknownNamesAreListedAgainstTheKnownOnes) {
  const Module module =
      device.load(scratch.write("two.cu", "__global__ void a() {} __global__ void b() {}"));
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { module["c"]; }),
              HasSubstr("two.cu has no kernel 'c'; it has a, b"));
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [&] { device.load("absent.cu"); }),
              HasSubstr("cannot read absent.cu: No such file"));
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { device.load("k.txt"); }),
              HasSubstr("the extension must be"));
  EXPECT_THAT(error_of(ErrorCode::kNotFound, [] { Device::open("gpu"); }),
              HasSubstr("no back end 'gpu'; there are cuda, hip, opencl, vulkan, cpu"));
}

}  // namespace
}  // namespace sarek::test
