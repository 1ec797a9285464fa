// The uniformity analysis, through the questions that passes and rules ask of it.
#include "absl/strings/str_cat.h"
#include "ir/analysis/convergence.h"
#include "ir/passes/returned_threads.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

ir::Kernel kernel_around(const std::string& body) {
  return lower(absl::StrCat("__global__ void k(int* p, int n) { int t = threadIdx.x; ", body, "}"));
}

bool syncs_in_part(const std::string& body, ir::Extents threads = {64, 1, 1}) {
  return ir::Convergence(kernel_around(body), threads).partial.has_value();
}

TEST(Uniformity, FollowsDataWithinAWarp) {
  EXPECT_FALSE(syncs_in_part("if (p[n] > 0) __syncwarp();"));
  EXPECT_TRUE(syncs_in_part("if (p[t] > 0) __syncwarp();"));
  EXPECT_TRUE(syncs_in_part("if (*(volatile int*)p > 0) __syncwarp();"));
  EXPECT_FALSE(syncs_in_part("if (t / 32 == n) __syncwarp();"));
  EXPECT_TRUE(syncs_in_part("if (t / 32 == n) __syncwarp();", {48, 2, 1}));
  EXPECT_FALSE(syncs_in_part("if (t < 32) __syncwarp();"));
  EXPECT_TRUE(syncs_in_part("if (t < 16) __syncwarp();"));
  EXPECT_FALSE(syncs_in_part("if (__shfl_sync(~0u, t, 0) > n) __syncwarp();"));
}

TEST(Uniformity, FollowsBranchesAndLoops) {
  EXPECT_TRUE(syncs_in_part("int x = 0; if (t & 1) x = p[0]; if (x) __syncwarp();"));
  EXPECT_FALSE(syncs_in_part("int x = 0; if (n & 1) x = p[0]; if (x) __syncwarp();"));
  EXPECT_TRUE(syncs_in_part("int i = 0; while (i < t) p[i++] = 0; if (i > n) __syncwarp();"));
  EXPECT_FALSE(syncs_in_part("int i = 0; while (i < t) p[i++] = 0; if (n > 0) __syncwarp();"));
  // It takes two iterations to reach the condition.
  EXPECT_TRUE(syncs_in_part("for (int a = 0, b = 0; a < n; a += b, b = t) __syncwarp();"));
}

TEST(Uniformity, FollowsJumps) {
  const auto loop = [](const char* rest) {
    return absl::StrCat("for (int i = 0; i < n; ++i) { __syncwarp(); ", rest, " p[i] = t; }");
  };
  EXPECT_TRUE(syncs_in_part(loop("if (p[t]) break;")));
  EXPECT_TRUE(syncs_in_part(loop("if (p[t]) return;")));
  EXPECT_FALSE(syncs_in_part(loop("if (p[t]) continue;")));
  EXPECT_FALSE(syncs_in_part(loop("if (p[i]) break; if (p[t]) continue;")));
  EXPECT_TRUE(syncs_in_part(loop("if (p[t]) continue; if (p[i]) break;")));
  EXPECT_FALSE(syncs_in_part("if (n) { if (p[t]) return; p[0] = 1; } else { __syncwarp(); }"));
  EXPECT_TRUE(syncs_in_part("if (n) { if (p[t]) return; p[0] = 1; } __syncwarp();"));
}

TEST(Uniformity, AThreadThatHasReturnedSplitsNoWarp) {
  const auto splits = [](const char* condition) {
    const std::string body =
        absl::StrCat("if (t >= n) return; int x = p[0]; if (", condition,
                     ") p[t] = __shfl_sync(~0u, t, 1); else p[t + 1] = __shfl_sync(~0u, n, 2);");
    return ir::Convergence(kernel_around(body), {32, 1, 1}).split.has_value();
  };
  EXPECT_FALSE(splits("x > 0"));
  EXPECT_TRUE(splits("x > t"));
}

TEST(Uniformity, TellsWhetherAGroupMeetsItsBarriersTogether) {
  const auto may_miss = [](const char* body) {
    return ir::may_miss_a_barrier(kernel_around(body));
  };
  EXPECT_FALSE(may_miss("for (int i = 0; i < p[0]; ++i) { if (t) p[t] = i; __syncthreads(); }"));
  EXPECT_FALSE(may_miss("if (blockIdx.x > n) return; __syncthreads(); if (t) return; *p = 1;"));
  EXPECT_TRUE(may_miss("if (t / 32 > n) return; __syncthreads();"));
  EXPECT_TRUE(may_miss("for (int i = 0; i < n; ++i) { if (p[t]) break; __syncthreads(); }"));
  EXPECT_TRUE(may_miss("int x = 0; if (t) x = *p; if (x) __syncthreads();"));
}

}  // namespace
}  // namespace sarek::test
