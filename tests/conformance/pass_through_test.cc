#include "tests/support/device_test.h"
#include "tests/support/scratch.h"

namespace sarek::test {
namespace {

constexpr const char* kCuda = R"(
#include <stdint.h>
#include "factor.h"
struct Pair { int a, b; };
namespace space { __global__ void raw(int* x, short by) { Pair p = {x[threadIdx.x], by}; x[threadIdx.x] = FACTOR * p.a + p.b + EXTRA; } }
__global__ void bump(int* x) { x[threadIdx.x] += 1; })";

constexpr const char* kOpenCl = R"(
#include "factor.h"
kernel void raw(global int* x, short by) { int2 p = (int2)(x[get_global_id(0)], by); x[get_global_id(0)] = FACTOR * p.x + p.y + EXTRA; }
kernel void bump(global int* x) { x[get_global_id(0)] += 1; })";

class PassThrough : public DeviceTest {
 protected:
  void SetUp() override {
    if (is_host() || backend() == "vulkan")
      GTEST_SKIP() << "this back end has no compiler for either language";
    if (std::getenv("SAREK_TEST_IR") != nullptr) GTEST_SKIP() << "reading a signature takes Clang";
  }

  bool is_cuda() const { return backend() != "opencl"; }
  std::string raw_name() const { return is_cuda() ? "space::raw" : "raw"; }

  Module load_with(int factor) const {
    folder.write("factor.h", "#define FACTOR " + std::to_string(factor));
    return device.load(is_cuda() ? folder.write("k.cu", kCuda) : folder.write("k.cl", kOpenCl),
                       {.defines = {"EXTRA=100"}, .pass_through = {raw_name()}});
  }

  const Scratch folder;
  const Buffer<int> x = device.upload(std::array{1, 2});
};

TEST_F(PassThrough, AKernelRunsUntouchedAndNeverFuses) {
  std::string decisions;
  device.on_decision([&](const Decision& made) { decisions += made.reason + "\n"; });
  const Module module = load_with(2);
  const Batch batch = queue.batch();
  queue.launch(module["bump"], {1, 2}, x);
  queue.launch(module["bump"], {1, 2}, x);
  queue.launch(module[raw_name()], {1, 2}, x, -3);
  queue.launch(module["bump"], {1, 2}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(104, 106));
  EXPECT_EQ(queue.statistics().issued, 3U);
  EXPECT_THAT(decisions, HasSubstr("raw is passed through untouched"));
}

TEST_F(PassThrough, WhatCannotBeLoweredRunsAsNativeCode) {
  const std::string body = R"(
    #include "by.h"
    typedef struct { short times; int by; } Step;
    KERNEL jump(GLOBAL int* x, Step step) { if (step.times) goto in; while (--step.times > 0) { in: x[0] += step.by; } }
    KERNEL twice(GLOBAL int* x) { x[0] *= BY; })";
  const Module module = device.load_source(
      is_cuda() ? "#include <unistd.h>\n#define KERNEL __global__ void\n#define GLOBAL\n" + body +
                      "int main() { std::cout << getpid(); jump<<<1, 1>>>(nullptr, {}); }"
                : "#define KERNEL kernel void\n#define GLOBAL global\n" + body,
      is_cuda() ? Language::kCuda : Language::kOpenCl, {.headers = {{"by.h", "#define BY 2"}}});
  std::string decisions;
  device.on_decision([&](const Decision& made) { decisions += made.reason + "\n"; });
  const Batch batch = queue.batch();
  queue.launch(module["twice"], {1, 1}, x);
  queue.launch(module["jump"], {1, 1}, x, Fields{{3, 10}});
  queue.launch(module["twice"], {1, 1}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(64, 2));
  EXPECT_EQ(queue.statistics().issued, 3U);
  EXPECT_THAT(decisions, HasSubstr("goto"));
}

TEST_F(PassThrough, TheCacheSeesAChangedInclude) {
  const auto compilations_for = [&](int factor) {
    const uint64_t before = device.statistics().compilations;
    queue.launch(load_with(factor)[raw_name()], {1, 2}, x, -100);
    queue.finish();
    return device.statistics().compilations - before;
  };
  EXPECT_EQ(compilations_for(2), 1U);
  EXPECT_EQ(compilations_for(3), 1U);
  EXPECT_EQ(compilations_for(3), cache_info().max_bytes != 0 ? 0U : 1U);
  EXPECT_THAT(queue.read(x), ElementsAre(18, 36));
}

TEST_F(PassThrough, KernelsOfOneSourceShareItsVariables) {
  if (!is_cuda()) GTEST_SKIP() << "OpenCL C 1.2 has no such variables";
  const Module module = device.load_source(R"(__device__ int kept;
    __global__ void put(const int* x) { kept = x[1]; }
    __global__ void get(int* x) { x[0] = kept; })",
                                           Language::kCuda, {.pass_through = {"*"}});
  queue.launch(module["put"], {1, 1}, x);
  queue.launch(module["get"], {1, 1}, x);
  EXPECT_THAT(queue.read(x), ElementsAre(2, 2));
}

TEST_F(PassThrough, TheDevicesCompilerReportsAnError) {
  const Module module =
      device.load_source(is_cuda() ? "__global__ void k(int* x) { *x = unknown(); }"
                                   : "kernel void k(global int* x) { *x = unknown; }",
                         is_cuda() ? Language::kCuda : Language::kOpenCl, {.pass_through = {"k"}});
  queue.launch(module["k"], {1, 1}, x);
  EXPECT_THAT(error_of(ErrorCode::kCompile, [&] { queue.finish(); }),
              AllOf(HasSubstr("'k' did not run"), HasSubstr("unknown")));
}

TEST_F(PassThrough, AViewIsPassedWhereTheDriverCanExpressIt) {
  const Buffer<int> data = device.alloc<int>(2048);
  const Kernel raw = load_with(2)[raw_name()];
  queue.launch(raw, {1, 1}, data.view(1024), 5);
  EXPECT_THAT(queue.read(data.view(1023, 2)), ElementsAre(0, 105));
  queue.launch(raw, {1, 1}, data.view(1), 6);
  if (is_cuda() || is_described_as("rusticl")) {
    EXPECT_THAT(queue.read(data.view(0, 2)), ElementsAre(0, 106));
  } else {
    EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { queue.finish(); }),
                HasSubstr("argument 1, at byte 4, must be a sub-buffer"));
  }
}

}  // namespace
}  // namespace sarek::test
