#include "ir/affine/digit_prover.h"
#include "ir/affine/enumerator.h"
#include "ir/affine/prover.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::ir::affine {
namespace {

using test::HasSubstr;

// A kernel's stores to `out`, under one launch.
class Stores {
 public:
  Stores(const std::string& body, Geometry geometry, Bits n = 0, Bits m = 0)
      : kernel_(test::lower("__global__ void k(float* out, int* in, int n, int m) {"
                            "int tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;" +
                            body + "}")),
        accesses_(accesses_of(kernel_)),
        scalars_{0, 0, n, m},
        launch_(geometry, scalars_, &tracker) {
    for (const Access& access : accesses_) {
      if (access.parameter == 0) targets_.push_back({&access});
    }
  }

  Answer<Runs> by_digits() { return DigitProver().coverage(Slice(kernel_, targets_), launch_); }
  Answer<Runs> by_enumeration() { return Enumerator().coverage(Slice(kernel_, targets_), launch_); }
  Answer<Threads> threads_by_digits() {
    return DigitProver().threads(Slice(kernel_, targets_), launch_);
  }
  Answer<Runs> by_any() { return Prover(kernel_, launch_).coverage(targets_); }

  Tracker tracker;

 private:
  Kernel kernel_;
  std::vector<Access> accesses_;
  std::vector<Target> targets_;
  std::vector<Bits> scalars_;
  Launch launch_;
};

Geometry line(uint32_t groups, uint32_t threads) { return {{groups, 1, 1}, {threads, 1, 1}}; }

MATCHER_P2(covers_run, begin, end, "") { return arg.settled && arg.value == Runs{{begin, end}}; }
MATCHER_P(is_refused, reason, "") { return arg.settled && !arg.value && arg.reason == reason; }
MATCHER(is_unknown, "") { return !arg.settled && !arg.value; }

TEST(DigitProver, CoversAGuardedLaunchOfAnySize) {
  EXPECT_THAT(Stores("if (i < n) out[i] = 1;", line(17, 256), 4099).by_digits(),
              covers_run(0, 4099));
  EXPECT_THAT(Stores("if (i >= n) return; out[i] = 1;", line(1 << 22, 256), 1 << 30).by_digits(),
              covers_run(0, 1 << 30));
  EXPECT_THAT(Stores("if (i > 2 && 2 * i <= n) out[i + m] = 1;", line(2, 64), 101, 7).by_digits(),
              covers_run(10, 58));
  EXPECT_THAT(Stores("if (i < n) out[n - 1 - i] = 1;", line(2, 64), 100).by_digits(),
              covers_run(0, 100));
}

TEST(DigitProver, SplitsDigitsByDivisionModuloMaskAndShift) {
  for (const char* body :
       {"int row = blockIdx.x * 8 + tid / 32; if (tid % 32 == 0 && row < n) out[row] = 1;",
        "int row = i >> 5; if ((tid & 31) != 0 || row >= n) return; out[row] = 1;",
        "if (i % 32 == 5 && i < 32 * n) out[i / 32] = 1;"}) {
    EXPECT_THAT(Stores(body, line(13, 256), 100).by_digits(), covers_run(0, 100)) << body;
  }
  EXPECT_THAT(Stores("out[i % n * 4 + i / n] = 1;", line(12, 256), 768).by_digits(),
              covers_run(0, 3072));
}

TEST(DigitProver, CombinesCompositesOfTwoAxes) {
  const char* transposed =
      "int y = blockIdx.y * blockDim.y + threadIdx.y; if (i < n && y < m) out[i * m + y] = 1;";
  EXPECT_THAT(Stores(transposed, {{5, 4, 1}, {16, 16, 1}}, 67, 61).by_digits(),
              covers_run(0, 67 * 61));
}

TEST(DigitProver, FindsElementsThatAreStoredTwice) {
  for (const char* body : {"out[tid] = 1;", "out[i / 2] = 1;", "out[blockIdx.x * 63 + tid] = 1;",
                           "out[i] = 1; out[i + 100] = 2;"}) {
    EXPECT_THAT(Stores(body, line(2, 64)).by_digits(), is_refused(kStoredTwice)) << body;
  }
  EXPECT_THAT(Stores("out[i] = 1;", {{2, 1, 1}, {64, 2, 1}}).by_digits(), is_refused(kStoredTwice));
}

TEST(DigitProver, AnEmptyLaunchOrGuardStoresNothing) {
  EXPECT_EQ(Stores("out[0] = 1;", line(0, 64)).by_digits().value, Runs{});
  EXPECT_EQ(Stores("if (i < n) out[0] = 1;", line(2, 64), 0).by_digits().value, Runs{});
}

TEST(DigitProver, CountsLoopsAndRollsUpStoresThatAreWrittenOut) {
  for (const char* body :
       {"for (int j = i; j < 1000; j += 128) out[j] = 1;",
        "for (int j = 0; j < 8; ++j) if (8 * i + j < 1000) out[8 * i + j] = 1;",
        "if (i < 125) for (int j = 0; j < 8; j += 2) out[8 * i + j] = 1, out[8 * i + j + 1] = 2;"})
    EXPECT_THAT(Stores(body, line(2, 64)).by_digits(), covers_run(0, 1000)) << body;
  EXPECT_THAT(Stores("for (int j = 0; j < 2; ++j) out[i] = j;", line(2, 64)).by_digits(),
              is_refused(kStoredTwice));
  for (const char* body :
       {"out[3 * i] = 1; out[3 * i + 1] = 2;",
        "out[4 * i] = 1; out[4 * i + 1] = 2; if (i < 9) out[4 * i + 2] = 3; out[4 * i + 3] = 4;",
        "for (int j = 0; j < 2; ++j) { out[2 * i + j] = 1; if (i == 7) break; }",
        "for (int j = 0; j < 4 && j + i > 0; ++j) out[4 * i + j] = 1;"})
    EXPECT_THAT(Stores(body, line(2, 64)).by_digits(), is_unknown()) << body;
}

TEST(DigitProver, IsUnknownOutsideItsFormAndEnumerationTakesOver) {
  const std::pair<const char*, int> cases[] = {
      {"if (tid > 0 && tid % 2 == 1 && blockIdx.x == 0) out[(tid - 1) / 2] = 1;", 32},
      {"for (int j = 1; j < 8; j *= 2) out[i + j / 2 * 128] = 1;", 384},
      {"out[i ^ 5] = 1;", 128},
      {"if (i * i < 50) out[i] = 1;", 8}};
  for (const auto& [body, end] : cases) {
    EXPECT_THAT(Stores(body, line(2, 64)).by_digits(), is_unknown()) << body;
    EXPECT_THAT(Stores(body, line(2, 64)).by_any(), covers_run(0, end)) << body;
  }
}

TEST(DigitProver, DoesNotTrustAValueThatWraps) {
  EXPECT_THAT(Stores("out[i] = 1;", line(1 << 23, 256)).by_digits(),
              covers_run(0, int64_t{1} << 31));
  EXPECT_THAT(Stores("out[i] = 1;", line((1 << 23) + 1, 256)).by_digits(), is_unknown());
  EXPECT_THAT(Stores("if (i * n < 100) out[i] = 1;", line(2, 64), 1 << 26).by_digits(),
              is_unknown());
  EXPECT_THAT(Stores("out[(unsigned char)i] = 1;", line(5, 64)).by_any(), is_refused(kStoredTwice));
  EXPECT_THAT(Stores("if (i - 1u < 10) out[i] = 1;", line(2, 64)).by_any(), covers_run(1, 11));
}

TEST(DigitProver, AnAnswerHoldsForOtherValuesWithinItsCondition) {
  Stores stores(
      "int sum = 0; for (int j = 0; j < m; ++j) sum += in[j]; if (i < n) out[i] = sum * m;",
      line(2, 64), 9, 9);
  const Answer<Runs> answer = stores.by_digits();
  const Guard condition = stores.tracker.guard();
  EXPECT_THAT(answer, covers_run(0, 9));
  const auto holds_for = [&](int64_t groups, int64_t n, int64_t m) {
    return check(condition, [&](Input input) {
      return input.kind == Input::Kind::kGroups ? groups : input.index == 2 ? n : m;
    });
  };
  EXPECT_TRUE(holds_for(2, 9, 1 << 20));
  EXPECT_TRUE(holds_for(1000, 50, 9));
  EXPECT_FALSE(holds_for(2, 129, 9));
  EXPECT_FALSE(holds_for(2, 0, 9));
  EXPECT_FALSE(holds_for(1 << 26, 9, 9));  // The index would wrap.
}

TEST(DigitProver, KeepsABoundThatStandsBesideData) {
  for (const char* body :
       {"if (i < n && in[i] > 0) out[i] = 1;", "if (i >= n || in[i] > 0) return; out[i] = 1;"}) {
    Stores stores(body, line(1 << 20, 256), 1000);
    const Answer<Threads> threads = stores.threads_by_digits();
    EXPECT_TRUE(threads.settled && threads.value->possible == (Stretch{0, 1000})) << body;
    EXPECT_TRUE(threads.value->certain.empty()) << body;
  }
}

TEST(DigitProver, RepeatedGuardsDoNotPileUp) {
  std::string body = "bool inside = i < n;";
  for (int i = 0; i < 60; ++i) body += "inside = inside && inside;";
  EXPECT_THAT(Stores(body + "if (inside) out[i] = 1;", line(2, 64), 100).by_digits(),
              covers_run(0, 100));
}

TEST(Provers, DataInAnIndexOrAGuardMeansNo) {
  const std::pair<const char*, const char*> cases[] = {
      {"out[in[i]] = 1;", kIndexIsData},
      {"if (in[i] > 0) out[i] = 1;", kGuardIsData},
      {"if (in[i] > 0) return; out[i] = 1;", kGuardIsData},
      {"for (int j = 0; j < 4; ++j) { if (in[j]) return; } out[i] = 1;", kGuardIsData},
      {"int j = i; if (in[i]) j = 0; out[j] = 1;", kIndexIsData}};
  for (const auto& [body, reason] : cases) {
    EXPECT_THAT(Stores(body, line(2, 64)).by_any(), is_refused(reason)) << body;
    EXPECT_THAT(Stores(body, line(2, 64)).by_enumeration(), is_refused(reason)) << body;
  }
}

TEST(Enumerator, StopsAtItsLimits) {
  EXPECT_THAT(Stores("out[i ^ 1] = 1;", line(1 << 12, 256)).by_any(), covers_run(0, 1 << 20));
  EXPECT_THAT(Stores("out[i ^ 1] = 1;", line((1 << 12) + 1, 256)).by_any().reason,
              HasSubstr("too large to enumerate"));
  const char* loop = "for (int j = 0; j < n; ++j) out[j ^ 1] = 1;";
  EXPECT_THAT(Stores(loop, line(1, 1), 1 << 20).by_any(), covers_run(0, 1 << 20));
  EXPECT_THAT(Stores(loop, line(1, 1), (1 << 20) + 1).by_any(), is_unknown());
}

}  // namespace
}  // namespace sarek::ir::affine
