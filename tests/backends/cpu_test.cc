// What only the CPU device does.
#include <sys/mman.h>
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <thread>

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/compile.h"
#include "backends/cpu/cpu_quota.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/plan/shape_analysis.h"
#include "backends/cpu/thread_pool.h"
#include "ir/fold.h"
#include "tests/support/lower.h"
#include "tests/support/random_runs.h"
#include "tests/support/scratch.h"

namespace sarek::test {
namespace {

namespace cpu = backends::cpu;

class Cpu : public AgainstInterpreter {};

TEST_F(Cpu, ManyGroupSizesShareOneGeneralVariant) {
  std::vector<Geometry> geometries;
  for (int size = 1; size <= 40; size += 3)
    geometries.push_back({{2, 2}, {size, 1 + size % 2, 1 + size % 5 / 4}});
  for (unsigned seed = 0; seed < 3; ++seed) expect_agreement(seed, geometries, 45);
  EXPECT_EQ(builds(), 3U * 9);
}

#ifdef __x86_64__
TEST_F(Cpu, CodeForTheOldestX86AgreesToo) {
  const cpu::Machine oldest{cpu::host_machine().triple, "x86-64", "", backends::VectorIsa::kSse2};
  const ir::Geometry geometry{{3, 1, 1}, {40, 1, 1}};
  for (unsigned seed = 0; seed < 8; ++seed) {
    const std::string source = random_kernel(seed);
    const auto loaded =
        cpu::load_object(cpu::compile(lower(source), {geometry.threads, false}, oldest).value());
    ASSERT_TRUE(loaded.ok()) << loaded.status();
    const std::vector<int> in = random_values(kRandomKernelInputs, -1000, 1000);
    std::vector<int> out(size_t{120} * kRandomKernelOutputsPerThread);
    std::vector<std::byte> scratch(loaded->needs.scratch_bytes);
    const struct {
      const int* in;
      int* out;
      int n;
    } parameters{in.data(), out.data(), 77};
    loaded->entry(reinterpret_cast<const std::byte*>(&parameters), &geometry, 0, 3, scratch.data(),
                  0);
    EXPECT_EQ(out, run_random(reference, reference.load_source(source, Language::kCuda)["k"],
                              {3, 40}, 77))
        << source;
  }
}
#endif

TEST_F(Cpu, MathGivesTheSameBitsInLanesTailsAndUniformValues) {
  const std::string source = R"(__global__ void k(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = __sinf(x[i]) + expf(x[i]) * powf(x[i], 0.3f) + (float)log(3.0 + x[i]); })";
  const std::vector<float> inputs = random_values(333, 0.0F, 9.0F);
  const auto run = [&](const Device& on, size_t threads) {
    Queue own(on);
    const Buffer<float> data = on.upload(inputs);
    own.launch(on.load_source(source, Language::kCuda)["k"], cover(inputs.size(), threads), data,
               inputs.size());
    return own.read(data);
  };
  for (const size_t threads : {1, 3, 50, 256})
    EXPECT_TRUE(same_bytes(run(device, threads), run(reference, 64))) << threads;
}

TEST_F(Cpu, TheCallersRoundingModeDoesNotReachKernels) {
  const Buffer<float> data = device.upload(std::array{1.0F});
  std::fesetround(FE_UPWARD);
  queue.launch(
      device.load_source("__global__ void k(float* x) { *x += 1e-10f; }", Language::kCuda)["k"],
      {1, 1}, data);
  const float result = queue.read(data)[0];
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(result, 1.0F);
}

TEST_F(Cpu, IdsBeyond32BitsDoNotWrap) {
  const Buffer<uint64_t> out = device.alloc<uint64_t>(3);
  const Kernel kernel = device.load_source(R"(kernel void k(global ulong* out, ulong first) {
    size_t i = get_global_id(0);
    if (get_group_id(0) + 1 == get_num_groups(0) && i >= first) out[i - first] = i; })",
                                           Language::kOpenCl)["k"];
  constexpr uint64_t kEnd = (uint64_t{1} << 32) + 1024;
  queue.launch(kernel, cover(kEnd, 1024), out, kEnd - 3);
  EXPECT_THAT(queue.read(out), ElementsAre(kEnd - 3, kEnd - 2, kEnd - 1));
}

// Kernels of the shapes that the code generator treats specially, at the edges of those shapes.
class CpuShapes : public Cpu {
 protected:
  // The body has `in`, `out`, `width`, `height`, and the thread's `x` and `y`.
  void expect_same(const std::string& body, const std::vector<Geometry>& geometries,
                   const std::vector<std::pair<int, int>>& sizes) {
    const std::string source =
        "__device__ int within(int i, int n) { return min(max(i, 0), n - 1); }\n"
        "__global__ void k(const float* in, float* out, int width, int height) {\n"
        "const int x = blockIdx.x * blockDim.x + threadIdx.x;\n"
        "const int y = blockIdx.y * blockDim.y + threadIdx.y;\n" +
        body + "}";
    const std::vector<float> inputs = random_values(1 << 15, -1.0F, 1.0F);
    const auto run = [&](const Device& on) {
      const Kernel kernel = on.load_source(source, Language::kCuda)["k"];
      const Buffer<float> in = on.upload(inputs);
      Queue own(on);
      std::vector<std::vector<float>> results;
      for (const Geometry& geometry : geometries) {
        for (const auto& [width, height] : sizes) {
          const Buffer<float> out = on.upload(inputs);
          own.launch(kernel, geometry, in, out, width, height);
          results.push_back(own.read(out));
        }
      }
      return results;
    };
    const auto got = run(device);
    const auto wanted = run(reference);
    for (size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(same_bytes(got[i], wanted[i])) << "launch " << i << " of\n" << body;
  }
};

TEST_F(CpuShapes, StencilsShareTheirNeighbours) {
  for (const char* body : {
           R"(if (x >= width || y >= height) return;
              float sum = 0;
              for (int dy = -1; dy <= 1; ++dy)
                for (int dx = -1; dx <= 1; ++dx)
                  sum += in[within(y + dy, height) * width + within(x + dx, width)] * 1.5f + 0.25f;
              out[y * width + x] = sum;)",
           R"(if (x >= width || y >= height) return;
              const unsigned char* bytes = (const unsigned char*)in + 8;
              float sum = 0;
              for (int dx = -3; dx <= 2; ++dx) sum += sqrtf(bytes[y * width + x + dx] * 0.5f) * dx;
              out[y * width + x] = sum;)",
           // Neighbours that get different sums, and a store between their loads.
           R"(const int i = (y * width + x) + 1;
              if (x >= width || y >= height) return;
              const float left = in[i - 1] * 2 + 1, own = in[i] * 2 + x;
              out[i] = left;
              out[i] += own + (in[i + 1] * 2 + 1) + (in[i + 2] * 3 + 1);)"}) {
    expect_same(body, {{{5, 3}, {32, 8}}, {{3, 6}, {64, 4}}, {{10, 2}, {16, 16}}},
                {{160, 24}, {131, 19}, {33, 9}, {1, 1}});
  }
}

TEST_F(CpuShapes, RowLoopsAreTransposed) {
  for (
      const char* body : {
          R"(float sum = 0;
              if (x < height) for (int j = 0; j < width; ++j) sum += in[j] * in[x * width + j];
              out[x] = sum;)",
          R"(float sum = 1;
              int j = 3;
              if (x % 3 != 1) for (; j <= width; ++j) sum = sum * in[x * 97 + j] - in[x * 5 + j + 1];
              out[x] = sum + j;)",
          // The sum is kept in memory: apart from the rows, and then within them.
          R"(if (x < height) for (int j = 0; j < width; ++j) out[x] += in[j] * in[x * width + j];)",
          R"(for (int j = 0; j < width; ++j) out[x * 101 + 5] += out[x * 101 + j] * 0.125f;)",
          R"(for (int j = 1; j < width; ++j) out[x * 101 + j] -= out[x * 101 + j - 1] * in[j];)",
          // Here the index wraps within a row, and there the threads stop apart.
          R"(float sum = 0;
              for (int j = 0; j < width; ++j) sum += in[(unsigned char)(x * 37 + j)];
              out[x] = sum;)",
          R"(float sum = 0;
              for (int j = x % 4; j < width + x % 5; ++j) sum += in[x * 101 + j];
              out[x] = sum;)"}) {
    expect_same(body, {{2, 64}, {3, 40}}, {{64, 128}, {100, 77}, {17, 5}, {15, 128}, {0, 128}});
  }
}

TEST_F(CpuShapes, AChoiceIsNotMadeAnewFromWhatTheOtherArmHasOverwritten) {
  expect_same(R"(int a = 0;
                 for (int t = 0; t < width; ++t) a += in[t] < 2;
                 const int j = x % 3 == height ? x + a : x;
                 out[512 + x] = j;
                 if (x & 1) {
                   for (int t = 0; t < width; ++t) a += in[t] < 2;
                   out[x] = a;
                 } else {
                   out[512 + x] = in[j];
                 })",
              {{4, 64}}, {{1, 0}, {3, 2}});
}

TEST_F(CpuShapes, LanesThatRunMayBeBetterAlignedThanTheOthers) {
  for (const char* body : {"if (x % 2 == 0) out[x] = s[9 * x] + 3 * s[9 * x + 1];",
                           "if (x % 2 == 0 && x < 13) out[x] = s[5 * x] + 3 * s[5 * x + 1];"}) {
    expect_same(
        absl::StrCat("const short* s = (const short*)in; { const int x = threadIdx.x; ", body, "}"),
        {{1, 16}, {1, 32}}, {{0, 0}});
  }
}

TEST_F(CpuShapes, ShufflesAreNotKeptOnTheWordOfRestrict) {
  const auto run = [](const Device& on) {
    const Kernel kernel = on.load_source(R"(
        __global__ void k(const int* __restrict__ in, int* __restrict__ next, int n) {
          const int t = threadIdx.x;
          for (int round = 0; round < n; ++round) {
            const int sum = in[4 * t] + 2 * in[4 * t + 1] + 3 * in[4 * t + 2] + 5 * in[4 * t + 3];
            __syncthreads();
            next[(4 * t + 5) % 256] = sum & 1023;
            __syncthreads();
          }
        })",
                                         Language::kCuda)["k"];
    const Buffer<int> both = on.upload(random_values(256, 0, 1000));
    Queue own(on);
    own.launch(kernel, {1, 64}, both, both, 3);
    return own.read(both);
  };
  EXPECT_EQ(run(device), run(reference));
}

TEST_F(CpuShapes, FlatGroupsBecomeTiles) {
  expect_same(R"(__shared__ float tile[16][17];
                 const int column = threadIdx.x % 16, row = threadIdx.x >> 4;
                 tile[column][row] = in[x] + blockDim.x;
                 __syncthreads();
                 if (x < width) out[x] = tile[row][(column + height) % 16 % (blockDim.x / 16)] * threadIdx.x + threadIdx.y + threadIdx.z;)",
              {{3, 256}}, {{768, 1}, {700, 5}});
}

TEST_F(CpuShapes, TilesAreStoredTransposed) {
  expect_same(R"(__shared__ float tile[32][33];
                 for (int r = threadIdx.y; r < 32; r += 4 * blockDim.y)
                   for (int e = 0; e < 4; ++e) tile[threadIdx.x][r + e * blockDim.y] = in[(r + e) * width + x] + in[y + e];
                 __syncthreads();
                 out[y * 64 + x] = tile[threadIdx.y][threadIdx.x];)",
              {{{2, 2}, {32, 8}}}, {{64, 0}});
  expect_same(R"(__shared__ float tile[16][64];
                 for (int e = 0; e < 4; ++e) tile[threadIdx.x][threadIdx.y + 16 * e] = in[x + 99 * e] * in[y + e * width];
                 __syncthreads();
                 out[y * 64 + x] = tile[threadIdx.y][threadIdx.x * 4 + height];)",
              {{{2, 2}, {16, 16}}}, {{64, 0}, {3, 3}});
}

TEST_F(CpuShapes, LanesAtKnownDistancesNeedNoGather) {
  for (const char* index : {"(x + 3) / 2", "(x - height) / 4 + 9", "(x - height) % 4 + 9", "x ^ 5",
                            "999 - x", "3 * x + 1", "x / 16 * 500 + x % 16",
                            "(x >> 1) * 9 + (x & 1)", "(unsigned char)(2 * x + height)",
                            "(x & ~7) + 7 - x % 8", "(x | 3) * 5", "min(x / 2, height)"}) {
    expect_same(absl::StrCat("if (x < width && x != height) out[y * 256 + x] = in[", index,
                             "] + ((const short*)in)[", index,
                             "] + __shfl_sync(1u << (threadIdx.y * blockDim.x + threadIdx.x) % 32, "
                             "y, threadIdx.y * blockDim.x + threadIdx.x);"),
                {{2, 64}, {{3, 2}, {8, 8}}}, {{128, 2}, {77, 21}});
    expect_same(absl::StrCat("if (x < width) out[x] = in[", index, "];"), {{4, 48}},
                {{192, 7}, {77, 16}});
  }
}

TEST_F(CpuShapes, AThreadsVectorsAreShuffled) {
  for (const char* body : {"if (x < width) { float4 v = ((const float4*)in)[x]; ((float4*)out)[x] "
                           "= make_float4(v.w, v.x * v.y, v.z, x); }",
                           "if (x < width && x % 7 != height) { float3 v = ((const float3*)in)[x]; "
                           "((float3*)out)[x] = make_float3(v.z, v.x, v.y); }",
                           "if (x < width) { uchar4 v = ((const uchar4*)in)[x]; ((uchar4*)out)[x] "
                           "= make_uchar4(v.w, v.z, v.x + v.y, 1); }",
                           "if (x < width) { float a = in[5 * x + 3], b = in[5 * x + 1]; out[6 * x "
                           "+ 1] = a; out[6 * x] = b; }",
                           "if (x < width) { float4 v = ((const float4*)in)[x * 20 + height]; "
                           "out[x] = v.x - v.y * v.z + v.w; }",
                           // The second index wraps, and a store comes between two loads.
                           "if (x < 100) out[x] = in[(unsigned char)(2 * x + height)] - "
                           "in[(unsigned char)(2 * x + height + 1)];",
                           "if (x < width) { float a = out[2 * x]; out[2 * x + 1] = a * 2; out[2 * "
                           "x] = out[2 * x + 1] + 1; }",
                           // All warps load the same vector, and in the second kernel change it.
                           R"(float sum = 0;
              for (int j = threadIdx.x % 32 * 4; j < width; j += 128) {
                const float4 a = *(const float4*)(in + x / 32 * 2048 + j), b = *(const float4*)(in + 20000 + j);
                sum += a.x * b.x; sum += a.y * b.y; sum -= a.z * b.w; sum += a.w * b.z;
              }
              out[x] = sum;)",
                           R"(for (int round = 0; round < height && blockIdx.x == 0; ++round) {
                const float4 v = ((const float4*)out)[threadIdx.x % 32];
                __syncthreads();
                out[threadIdx.x] = v.x + v.y - v.z * v.w * 0.25f;
                __syncthreads();
              })"}) {
    expect_same(body, {{3, 128}}, {{384, 9}, {300, 3}, {148, 2}, {4, 1}});
  }
}

TEST_F(CpuShapes, AChoiceOfIndicesNeedsNoGather) {
  for (const char* body :
       {"if (x < width) out[x] = in[x == 0 ? width - 1 : x - 1];",
        "if (x < width) out[x] = in[in[x] > 0 ? x + 1 : x + 2] + in[(x > 3 ? x - 1 : x) + (height "
        "> x ? width : 0)];",
        "int left = x - 1; if (left < 0) left = width - 1; if (x < width) out[x] = in[left];",
        // What the choice was made of changes before the load.
        "int at = x; const int own = at % 3 ? at : at + 1; at += height; for (int r = 0; r < "
        "height; ++r, ++at) out[x] += in[own] * in[at];"})
    expect_same(body, {{3, 64}}, {{192, 5}, {77, 100}, {1, 0}});
}

TEST_F(CpuShapes, AnIndexMayTurnOutToCountByOne) {
  for (const char* body :
       {"if (x < width) out[x * height] = in[x * (3 - height) + 1];",
        "if (x < width && x % 5 != 0) out[x] = in[(unsigned char)(x * height + 250)];",
        "int at = x; const int own = at % width; at /= width; if (own > 1) at += height; out[x] = "
        "in[at * width + own];"})
    expect_same(body, {{3, 64}}, {{192, 1}, {77, 1}, {100, 2}});
}

TEST_F(CpuShapes, SharedAtomicsNeedNoLock) {
  expect_same(R"(__shared__ int counts[64];
                 counts[threadIdx.x] = 0;
                 __syncthreads();
                 if (threadIdx.x < width) atomicAdd(&counts[threadIdx.x], x);
                 atomicAdd(&counts[x * x % height], 3);
                 atomicAdd(&counts[5], 1);
                 __syncthreads();
                 out[x] = counts[threadIdx.x];)",
              {{3, 64}}, {{64, 7}, {21, 64}});
}

TEST_F(CpuShapes, DivisionByAnArgumentIsExact) {
  constexpr int kLeast = std::numeric_limits<int>::min();
  expect_same(
      R"(const int v = x < 64 ? (int)(0x80000000u + x * 0x7fffffffu / 63) : x < 128 ? (x - 96) * width : x * 0x61c88647u;
                 int* own = (int*)out + 6 * x;
                 own[0] = v / width; own[1] = v % width; own[2] = (unsigned)v / width; own[3] = (unsigned)v % width;
                 own[4] = (x + height) / width; own[5] = (short)v % (short)width;)",
      {{4, 64}},
      {{1, 0},
       {-1, kLeast},
       {0, 5},
       {3, -100},
       {49, 0},
       {kLeast, 1},
       {-7, 9},
       {0x7fffffff, 0x7fffff00},
       {65537, 65500}});
}

TEST_F(CpuShapes, WorkAtAnEdgeRunsOnceAndLast) {
  expect_same(R"(out[y * 64 + x] = in[y * 64 + x] + 1;
                 if (x == width) out[y * 64 + x] *= 3 + y;
                 if (y == height && x < 50) out[y * 64 + x] += threadIdx.x;
                 if (x == 5 && y == height) out[y * 64 + x] -= 7;)",
              {{{2, 3}, {32, 8}}, {{3, 2}, {20, 3}}}, {{0, 0}, {33, 5}, {59, 23}, {64, -1}});
}

// The buffer ends where the memory does.
TEST_F(Cpu, WholeVectorsStayWithinTheirBuffer) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages = static_cast<std::byte*>(
      mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  const int words = static_cast<int>(page / sizeof(int));
  std::ranges::fill(std::span(reinterpret_cast<int*>(pages + page), words), 1);
  const Buffer<int> in = device.adopt<int>({pages + page}, words);
  const Buffer<int> out = device.alloc<int>(64);
  for (const char* value : {"in[4 * i] + in[4 * i + 3]", "in[4 * i + 3] * 2",
                            "in[3 * i + 2] + in[3 * i + 1]", "in[(4 * i + 3) / 2 + 1] * 2"}) {
    const Kernel kernel = cuda(absl::StrCat(
        "__global__ void k(const int* in, int* out, int first, int count) {"
        "const int i = first + (int)threadIdx.x; if (i >= 0 && i < count) out[threadIdx.x] = ",
        value, "; }"));
    const int end = value[3] == '4' ? words / 4 : value[3] == '3' ? words / 3 : words / 2 - 1;
    for (const int first : {-5, end - 64, end - 21}) {
      queue.launch(kernel, {1, 64}, in, out, first, end);
      EXPECT_EQ(queue.read(out)[20], 2) << value;
    }
  }
  munmap(pages, 3 * page);
}

#ifdef __x86_64__
TEST_F(CpuShapes, TheVectorsCanBeKeptTo256Bits) {
  if (cpu::host_machine().isa != backends::VectorIsa::kAvx512)
    GTEST_SKIP() << "this processor has no wider ones";
  setenv("SAREK_CPU_ISA", "avx2", 1);
  device = Device::open("cpu");
  EXPECT_TRUE(is_described_as("256-bit vectors"));
  expect_same(R"(float sum = 0;
                 for (int j = threadIdx.x % 32 * 4; j < width; j += 128) {
                   const float4 a = *(const float4*)(in + j);
                   sum += a.x * expf(a.y) + a.z * a.w + in[j / 8];
                 }
                 ((float2*)out)[x] = make_float2(sum, in[x ? x - 1 : height]);)",
              {{2, 64}}, {{256, 9}, {148, 2}});
}
#endif

TEST_F(Cpu, RefusesAKernelThatSpins) {
  const Module module = device.load_source(
      "__global__ void k(int* lock) {\nwhile (atomicCAS(lock, 0, 1)) {} }", Language::kCuda);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["k"]; }),
              HasSubstr("<source>:2: kernel 'k' spins"));
}

// What makes the device fast, checked without a clock.
TEST(CpuPlan, KeepsRowsUniformLoopsLinearAndInteriorsUnguarded) {
  const cpu::Plan plan =
      cpu::make_plan(lower(R"(__global__ void k(const float* w, float* y, int rows, int columns) {
    int row = blockIdx.x * 8 + threadIdx.x / 32;
    if (row >= rows) return;
    float sum = 0;
    for (int j = threadIdx.x % 32; j < columns; j += 32) sum += w[row * columns + j];
    y[blockIdx.x * 256 + threadIdx.x] = sum; })"),
                     {ir::Extents{256, 1, 1}, true});
  EXPECT_EQ(plan.layout.lanes, 32);
  const ir::Kernel& general = plan.general.kernel;
  const cpu::ShapeAnalysis shapes(plan.general, plan.layout);
  const auto shape_of = [&](const char* name) {
    return shapes.of_variable(std::ranges::find(general.variables, name, &ir::Variable::name) -
                              general.variables.begin());
  };
  EXPECT_TRUE(shape_of("row").is_uniform());
  EXPECT_EQ(shape_of("j").kind, cpu::Shape::Kind::kCertain);
  EXPECT_EQ(shape_of("j").stride, 1);
  EXPECT_TRUE(shape_of("sum").is_varying());
  EXPECT_TRUE(ir::contains<ir::If>(general));
  EXPECT_TRUE(plan.interior && !ir::contains<ir::If>(plan.interior->kernel));
}

TEST(CpuPlan, KnowsTheLanesOfAFlatTileAndOfPackedBlocks) {
  const auto plan_of = [](const std::string& body) {
    return cpu::make_plan(
        lower("__global__ void k(const float* w, float* y, int n) { int at = " + body + "; }"),
        {ir::Extents{256, 1, 1}, true});
  };
  const auto shape_in = [](const cpu::Plan& plan) {
    const std::vector<ir::Variable>& variables = plan.general.kernel.variables;
    return cpu::ShapeAnalysis(plan.general, plan.layout)
        .of_variable(std::ranges::find(variables, "at", &ir::Variable::name) - variables.begin());
  };
  const cpu::Plan tile = plan_of("threadIdx.x / 16 * n + threadIdx.x % 16; y[at] = w[at]");
  EXPECT_EQ(tile.layout.variant.group_size, (ir::Extents{16, 16, 1}));
  EXPECT_TRUE(shape_in(tile).steps_by(1));
  const cpu::Shape blocks = shape_in(plan_of(
      "threadIdx.x % 32 / 16 * 18 + threadIdx.x % 16; y[at] = __shfl_xor_sync(~0u, w[at], 1)"));
  EXPECT_EQ(blocks.kind, cpu::Shape::Kind::kCertain);
  EXPECT_EQ(blocks.offset(17), 19);
}

TEST(CpuAllowance, IsTheTightestQuotaOfAnyGroupAbove) {
  const Scratch root;
  const int all = cpu::available_cpus(root.path());
  if (all == 1) GTEST_SKIP() << "one CPU cannot show a quota";
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/old\n0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/cpuset/other/cpu.max", "1 100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), all);
  root.write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 1);
  root.write("sys/fs/cgroup/outer/cpu.max", "150000 100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 2);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 1);
}

TEST(ThreadPool, CoversEachIndexOnceForConcurrentCallers) {
  cpu::ThreadPool pool(4);
  const auto call_repeatedly = [&] {
    const std::thread::id caller = std::this_thread::get_id();
    for (uint64_t count = 1; count < 400; ++count) {
      std::vector<int> visits(count);
      pool.run(
          count, 3,
          [&](uint64_t first, uint64_t last) {
            for (uint64_t i = first; i < last; ++i) ++visits[i];
            if (count % 2 == 0) {
              EXPECT_EQ(std::this_thread::get_id(), caller);
            }
          },
          [&] { return count % 2 != 0; });
      ASSERT_THAT(visits, Each(1));
    }
  };
  const std::jthread other(call_repeatedly);
  call_repeatedly();
}

}  // namespace
}  // namespace sarek::test
