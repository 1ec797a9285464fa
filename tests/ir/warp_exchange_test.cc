// Which kernels get lockstep. One that is missed gives a wrong result, and one too many is slow.
#include "ir/analysis/warp_exchange.h"

#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

bool exchanges(const std::string& body, const ir::Extents& threads = {128, 1, 1},
               ir::Bits n = 128) {
  const ir::Kernel kernel = lower(R"(
    __global__ void k(int* x, int n, int mode) {
      __shared__ int s[2048], other[128];
      extern __shared__ int rest[];
      volatile int* const v = s;
      const int t = threadIdx.y * blockDim.x + threadIdx.x, i = blockIdx.x * blockDim.x + t;)" +
                                  body + "__syncthreads(); x[i] = s[t] + rest[t]; }");
  return ir::WarpExchanges(kernel).occur({{32, 1, 1}, threads}, std::array<ir::Bits, 3>{0, n, 0});
}

TEST(WarpExchange, IsFoundHoweverItIsGuarded) {
  for (const char* body :
       {"s[t] = x[i]; x[i] = s[t ^ 1];",
        "x[i] = s[t ^ 1]; s[t] = 0;",
        "s[t] = 0; if (t == 0) s[5] = 1;",
        "if (t % 32 == 0) s[t / 32] = 0; atomicAdd(&s[t / 32], 1);",
        "if (t < 32) for (int d = 32; d > 0; d /= 2) s[t] += s[t + d];",
        "for (int d = n / 2; d > 0; d /= 2) { if (d >= 32) __syncthreads(); if (t < d) rest[t] += "
        "rest[t + d]; }",
        "if (t < 16 && s[t] < s[t + 8]) s[t] = s[t + 8];",
        "if (t / 32 == 2) { s[t] = 1; x[i] = s[t ^ 1]; }",
        "if (mode == 3) { s[t] = 1; x[i] = s[t ^ 1]; }",
        "if (mode != 3) return; s[t] = 1; x[i] = s[t ^ 1];",
        "if (blockIdx.x == 7) s[t] = 1; if (mode < 0) x[i] = s[t ^ 1];",
        "for (int j = x[0]; j < x[1]; ++j) { s[t] = x[j]; x[i] += s[t ^ 1]; }",
        "for (int j = 0; j < n; ++j) { s[t] = x[j]; __syncthreads(); x[i] += s[t ^ 1]; }",
        "int* p = mode ? s : other; p[t] = 1; x[i] = p[t ^ 1];",
        "rest[t] = 1; x[i] = ((char*)rest)[t];",
        "for (int d = gridDim.x / 2; d > 0; d /= 2) if (t < d) s[t] += s[t + d];",
        "for (int d = x[0] / 2; d > 0; d /= 2) if (t < d) s[t] += s[t + d];",
        "for (int j = 0; j < 5; ++j) if (t < x[j]) s[t] += s[t + x[j]];",
        "const int by[] = {16, 8, 4, 2, 1}; for (int j = 0; j < n; ++j) if (t < by[j]) s[t] += s[t "
        "+ by[j]];",
        "for (int j = 4; j >= 0; --j) { const int d = exp2f(j); if (t < d) s[t] += s[t + d]; }",
        "s[t] = 1; x[i] = s[t - (t & 31) + x[i] % 32];",
        "volatile int* y = x; y[i] = 1; y[i] += y[i ^ 1];",
        "s[t] = 1; x[i] = s[x[i]];",
        "const int bin = x[i]; v[bin] = t; x[i] = v[bin];"}) {
    EXPECT_TRUE(exchanges(body)) << body;
  }
}

TEST(WarpExchange, IsNotFoundInKernelsThatHaveTheirBarriers) {
  for (const char* body :
       {"s[t] = x[i]; s[t] *= 2; other[t ^ 1] = s[t];", "s[t] = 1; __syncwarp(); x[i] = s[t ^ 1];",
        "atomicAdd(&s[0], 1); atomicMax(&s[0], t);",
        "for (int d = blockDim.x / 2; d > 0; d /= 2) { __syncthreads(); if (t < d) v[t] += v[t + "
        "d]; }",
        "for (int d = n / 2; d > 0; d /= 2) { __syncthreads(); for (int j = t; j < d; j += "
        "blockDim.x) rest[j] += rest[j + d]; }",
        "for (int d = 1; d < n; d *= 2) { __syncthreads(); if (t % (2 * d) == 0) s[t] += s[t + d]; "
        "}",
        "int o = 1; for (int d = n >> 1; d > 0; d >>= 1) { __syncthreads(); if (t < d) s[o * (2 * "
        "t + 2) - 1] += s[o * (2 * t + 1) - 1]; o *= 2; }",
        "for (int k = 2; k <= n; k *= 2) for (int j = k / 2; j > 0; j /= 2) { __syncthreads(); "
        "const int u = t ^ j;"
        "  if (u > t && ((t & k) == 0) == (s[t] > s[u])) { const int kept = s[t]; s[t] = s[u]; "
        "s[u] = kept; } }",
        "s[t + 1] = x[i]; if (t == 0 && i > 0) s[0] = x[i - 1]; if (t == blockDim.x - 1 && i + 1 < "
        "n) s[t + 2] = x[i + 1];",
        "for (int j = i; j < n; j += 999) ++s[t + 128 * (x[j] & 15)];",
        "int* more = rest + n; for (int j = t; j < n; j += blockDim.x) { rest[j] = x[j]; more[j] = "
        "2 * rest[j]; }",
        "for (int j = 0; j < 4; ++j) s[x[4 * i + j]] = j;",
        "const int j = (t + blockIdx.x) % 128; v[j] = 1; v[j] += x[i];",
        "volatile int* y = x; y[i] = y[y[i]];", "const int j = x[i]; s[j] = 1; s[j] += x[0];",
        "if (blockDim.x == 64) { s[t] = 1; x[i] = s[t ^ 1]; }"}) {
    EXPECT_FALSE(exchanges(body)) << body;
  }
}

TEST(WarpExchange, DependsOnTheArguments) {
  const char* swap = "const int kept = s[t ^ n]; s[t] = kept;";
  EXPECT_TRUE(exchanges(swap, {128, 1, 1}, 4));
  EXPECT_FALSE(exchanges(swap, {128, 1, 1}, 0));
  const char* halves = "if (t < n / 2) s[t] += s[t + n / 2]; if (t < n / 4) s[t] += s[t + n / 4];";
  EXPECT_TRUE(exchanges(halves, {32, 1, 1}, 32));
  EXPECT_FALSE(exchanges("const int j = t / n + t % n * (128 / n); s[j] = 1; s[j] += x[i];",
                         {128, 1, 1}, 16));
}

TEST(WarpExchange, DependsOnTheShapeOfTheGroup) {
  const char* by_rows = "s[t] = 1; x[i] = s[threadIdx.x];";
  EXPECT_FALSE(exchanges(by_rows, {64, 1, 1}));
  EXPECT_TRUE(exchanges(by_rows, {16, 4, 1}));
}

}  // namespace
}  // namespace sarek::test
