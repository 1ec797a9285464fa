// Kernels of the shapes that the CPU's code generator treats specially, at the edges of those
// shapes.
#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "backends/cpu/codegen/compile.h"
#include "tests/support/random_accesses.h"
#include "tests/support/random_runs.h"

namespace sarek::test {
namespace {

namespace cpu = backends::cpu;

class CpuShapes : public AgainstInterpreter {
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

// The first loop is split. The others are not: two sums meet, or one decides when it ends.
TEST_F(CpuShapes, ATileOfSumsBeyondTheRegistersKeepsEachSumsOrder) {
  for (const char* more : {"", "sum[5][5] += sum[0][0];", "if (sum[2][2] > 1) k = width;"}) {
    expect_same(absl::StrCat(R"(__shared__ float a[64][16];
        for (int i = threadIdx.y; i < 64; i += blockDim.y) a[i][threadIdx.x] = in[16 * i + x];
        __syncthreads();
        float sum[6][6] = {};
        int k = height;
        for (; k < width; ++k) {
          for (int i = 0; i < 6; ++i)
            for (int j = 0; j < 6; ++j) sum[i][j] += a[k][i + y] * a[k + j][x];)",
                             more, R"(}
        for (int i = 0; i < 6; ++i)
          for (int j = 0; j < 6; ++j) out[((6 * i + j) * 4 + y) * 16 + x] = sum[i][j] + k;)"),
                {{1, {16, 4}}}, {{50, 3}, {0, 0}});
  }
}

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
          // Rows are stored to: by a recurrence, backwards, in two widths, and beside other stores.
          R"(if (x < height) for (int j = 2; j < width; ++j) out[x * 101 + j] = out[x * 101 + j - 2] * 0.5f + in[x * 99 + j + 3] - in[x * 99 + j];)",
          R"(for (int j = width - 2; j >= 0; --j) out[x * 101 + j] -= out[x * 101 + j + 1] * in[x * 101 + 100 - j];)",
          R"(for (int j = 0; j < width - 2; ++j) out[x * 101 + (width - j - 1)] = out[x * 101 + (width - 2 - j)] + 1;)",
          R"(if (x % 7) for (unsigned j = width; j > 0; j--) ((short*)out)[x * 202 + j] += ((const char*)in)[x * 300 + j];)",
          R"(for (int j = 0; j < width; ++j) { out[x * 202 + j] += 1; out[x * 202 + j + height % 101] *= 0.5f; })",
          R"(for (int j = 0; j < width; ++j) { out[x * 102 + j] += in[x * 101 + j]; out[x * 102 + j + 1] = j; })",
          R"(for (int j = 0; j < width; ++j) { out[x * 101 + j] += 1; if (in[x * 101 + j] > 0) out[x * 101 + j / 2] = j; })",
          R"(for (int j = 0; j < width; ++j) { const float v = in[x * 101 + j]; if (v > 0) out[j * 128 + x] = v; })",
          R"(for (int j = 0; j < width; ++j) { out[x * 128 + j] *= 0.5f; out[x * 128 + j] += in[j]; out[x * 128 + j + 1] -= in[j]; })",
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

TEST_F(CpuShapes, RowsOfAGroupShareWhatIsTransposed) {
  for (const char* loop :
       {"for (int j = 0; j < width; ++j) out[y * 64 + x] += in[y * width + j] * in[x * width + j];",
        "for (int j = 0; j < width + y % height; ++j) out[y * 64 + x] += in[x * width + j];",
        "for (int j = y % height; j < width; ++j) out[y * 64 + x] += in[x * width + j];"})
    expect_same(loop, {{{2, 2}, {32, 8}}}, {{64, 1}, {37, 3}, {0, 1}});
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

TEST_F(CpuShapes, AShortLoopMayCountFromAThreadsOwnStart) {
  for (const char* body :
       {"const int first = 4 * x; for (int i = first; i < first + 4; ++i) out[i] += in[i];",
        "const int first = 4 * x, end = min(first + 4, width); for (int i = first; i < end; i++) "
        "out[i] = in[i + height];",
        "for (int i = 3 * x; i < 3 * x + 3 && i < width; ++i) { if (in[i] > 0.5f) break; out[i] = "
        "i; }",
        "int i = x, seen = 0; while ((seen = i + 1) < min(x + 3, width)) out[3 * x + i++] = seen; "
        "out[4 * x + 3] = seen;",
        // The limit wraps, the counter is read afterwards, and the body moves it or the limit.
        "const unsigned first = x - height; for (unsigned i = first; i < first + 5; ++i) out[x] += "
        "in[i & 255];",
        "int i = 4 * x; for (; i < 4 * x + 4 && i < width; ++i) out[i] = 1; out[1000 + x] = i;",
        "for (int i = 4 * x; i < 4 * x + 4; ++i) { out[i] = 1; i += in[i] > 0; }",
        "int first = 8 * x; for (int i = first; i < first + 4; ++i) { out[i] = 1; if (i == 8 * x) "
        "first += 2; }"})
    expect_same(body, {{3, 64}}, {{768, 0}, {301, 9}, {0, 3}});
}

TEST_F(CpuShapes, AFewLanesFinishALoopAlone) {
  for (const char* body : {
           R"(float sum = 0, own[4] = {1, 2}; int k = 8 * x; bool seen = false;
              for (; k < 8 * x + (x % height == 0 ? width : 3); ++k) {
                sum += in[k] * in[k * 37 % 1000] + own[k & 3] + threadIdx.x;
                if (in[k] > 0.5f) { own[k % 4] = sum; seen = !seen; } else for (int j = 0; j < k % 3; ++j) sum -= in[j];
              }
              out[x] = sum + k + seen + own[x & 3];)",
           R"(int j = 1; float last = -1;
              if (x % height == 1) { for (; j < width; j += 2) last = out[x * 101 + j] += in[x * width + j]; last += j; }
              out[20000 + x] = last;)"})
    expect_same(body, {{2, 64}, {3, 40}}, {{100, 32}, {57, 7}, {9, 2}, {0, 50}});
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

TEST_F(CpuShapes, ADivisionIsGuessedAndTested) {
  for (const char* index :
       {"(height + 2 * x) / 32", "(height + 2 * x) % 32 + 64", "(height + x) >> 2",
        "(height + 4 * x) & 15", "(height + 3 * x) / 128 + 9", "(height + x / 2) % 100 + 99",
        "(unsigned)(height + x) % width", "(height + x) / width + 99"}) {
    expect_same(
        absl::StrCat("out[x] = in[(", index, ") + 64] + ((const char*)in)[(", index, ") + 64];"),
        {{3, 64}}, {{64, 0}, {17, 256}, {1, 7}, {100, -40}, {2, 30}});
  }
}

TEST_F(CpuShapes, LanesRunAlongYWhereThatIsContiguous) {
  for (const char* body :
       {"if (x < width && y < height) out[x * 64 + y] -= in[x * height] * in[y + 3] + threadIdx.x;",
        R"(__shared__ float tile[16][16];
                              tile[threadIdx.x][threadIdx.y] = in[x * width + y];
                              __syncthreads();
                              out[x * 64 + y] = tile[threadIdx.x][(threadIdx.y + 1) % blockDim.y] + blockIdx.y;
                              if (x == width) out[x * 64 + y] += 1;
                              if (y == height) out[x * 64 + y] *= 3;)"})
    expect_same(body, {{{3, 4}, {16, 16}}, {{5, 3}, {3, 12}}, {{9, 2}, {1, 16}}},
                {{48, 64}, {7, 21}, {0, 0}});
}

TEST_F(CpuShapes, LanesShareAnAtomicOnOneAddress) {
  const Kernel kernel = cuda(R"(__global__ void k(int* counts, float* sum, int* tickets, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i % 3 == 0) return;
    tickets[atomicAdd(counts, 1)] += 1;
    atomicMin(counts + 1, -i);
    atomicMax((unsigned*)counts + 2, i);
    atomicAdd(sum, 1.0f);
    atomicAdd(sum + 1, 1.0f); })");
  constexpr int kThreads = 3 << 16;
  const Buffer<int> counts = device.alloc<int>(3);
  const Buffer<int> tickets = device.alloc<int>(size_t{kThreads} / 3 * 2);
  // Each addition to the second is rounded away, as a sum of several would not be.
  const Buffer<float> sums = device.upload(std::array{0.0F, 0x1p25F});
  queue.launch(kernel, cover(kThreads), counts, sums, tickets, kThreads);
  EXPECT_THAT(queue.read(counts), ElementsAre(kThreads / 3 * 2, 1 - kThreads, kThreads - 1));
  EXPECT_THAT(queue.read(sums), ElementsAre(kThreads / 3 * 2, 0x1p25F));
  EXPECT_THAT(queue.read(tickets), Each(1));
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
TEST_F(CpuShapes, WholeVectorsStayWithinTheirBuffer) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  auto* const pages = static_cast<std::byte*>(
      mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ASSERT_EQ(mprotect(pages + page, page, PROT_READ | PROT_WRITE), 0);
  const int words = static_cast<int>(page / sizeof(int));
  std::ranges::fill(std::span(reinterpret_cast<int*>(pages + page), words), 1);
  const Buffer<int> in = device.adopt<int>({pages + page}, words);
  const Buffer<int> out = device.alloc<int>(64);
  for (const char* value :
       {"in[4 * i] + in[4 * i + 3]", "in[4 * i + 3] * 2", "in[3 * i + 2] + in[3 * i + 1]",
        "in[(4 * i + 3) / 2 + 1] * 2", "in[4 * i + 3 * in[0]] * 2", "in[4 * i * in[0] + 3] * 2",
        "in[4 * (i * in[0]) + 3] + in[4 * (i * in[0]) + 1]"}) {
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
                   sum += __dp4a(__float_as_int(a.x), __float_as_int(a.y), j) % 1000 +
                          __dp4a(__float_as_uint(a.z), __float_as_uint(a.w), 5u) % 1000;
                 }
                 ((float2*)out)[x] = make_float2(sum, in[x ? x - 1 : height]);)",
              {{2, 64}}, {{256, 9}, {148, 2}});
}
#endif

// Each kernel runs with `twin` apart from `out`, and as the same buffer.
TEST_F(CpuShapes, RandomAccessesAgreeWithTheInterpreter) {
  setenv("SAREK_CPU_ISA", "avx2", 1);
  const std::array devices = {device, Device::open("cpu")};
  const std::vector<unsigned> inputs = random_values<unsigned>(kRandomAccessWords, 0, ~0U);
  for (unsigned seed = 0; seed < rounds(40); ++seed) {
    const std::string source = random_accesses(seed);
    const auto run = [&](const Device& on) {
      const Kernel kernel = on.load_source(source, Language::kCuda)["k"];
      const Buffer<unsigned> in = on.upload(inputs);
      Queue own(on);
      std::vector<unsigned> results;
      for (const int n : {kRandomAccessThreads, 77, 3}) {
        for (const bool is_same : {false, true}) {
          const Buffer<unsigned> out = on.upload(inputs);
          const Buffer<unsigned> twin = is_same ? out : on.upload(inputs);
          own.launch(kernel, {kRandomAccessThreads / 64, 64}, in, out, twin, n);
          for (const Buffer<unsigned>& each : {out, twin})
            std::ranges::copy(own.read(each), std::back_inserter(results));
        }
      }
      return results;
    };
    ASSERT_TRUE(same_bytes(run(devices[seed % 2]), run(reference))) << source;
  }
}

}  // namespace
}  // namespace sarek::test
