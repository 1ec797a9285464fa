// Which pointers are declared `restrict` for a launch whose views are apart.
#include "backends/source/restrict.h"

#include "absl/strings/str_cat.h"
#include "backends/vulkan/emit_glsl.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

using backends::ParameterSet;

ir::Kernel with_three_pointers(const std::string& body, const char* qualifier = "") {
  return lower(absl::StrCat("__global__ void k(const int* ", qualifier, " in, int* ", qualifier,
                            " out, int* more, int n) { const int t = threadIdx.x;", body, "}"));
}

// A letter for each pointer: r if it is restricted.
std::string restricted(const std::string& body, const char* qualifier = "",
                       ParameterSet apart = ParameterSet::all()) {
  const std::vector<bool> found =
      backends::source::find_restricted(with_three_pointers(body, qualifier), apart);
  return {found[0] ? 'r' : '-', found[1] ? 'r' : '-', found[2] ? 'r' : '-'};
}

TEST(Restrict, TheLaunchDecidesAndNotTheSource) {
  const char* body = "out[t] = in[t]; more[t] += in[t + 1];";
  ParameterSet some = ParameterSet::all();
  some.erase(1);
  EXPECT_EQ(restricted(body), "rrr");
  EXPECT_EQ(restricted(body, "__restrict__", some), "r-r");
  EXPECT_EQ(restricted(body, "__restrict__", {}), "---");
}

TEST(Restrict, ItEndsForMemoryThatIsWrittenAndAccessedOnBothSidesOfAMeeting) {
  for (const char* meeting : {"__syncthreads();", "__syncwarp();", "n = __shfl_sync(~0u, n, 0);"}) {
    EXPECT_EQ(restricted(absl::StrCat("out[t] = in[t];", meeting, "more[t] += out[n] + in[n];"),
                         "__restrict__"),
              "r-r")
        << meeting;
    EXPECT_EQ(restricted(absl::StrCat("more[t] = out[n];", meeting, "out[t] = in[t];")), "r-r")
        << meeting;
  }
}

TEST(Restrict, ALoopPutsItsMeetingBetweenAnyTwoOfItsAccesses) {
  EXPECT_EQ(restricted("for (int i = 0; i < n; ++i) { out[t] = out[i + 99] + in[i]; "
                       "__syncthreads(); } more[t] = 1;"),
            "r-r");
}

TEST(Restrict, AThreadThatEndsMayHaveWrittenWhatOthersReadAfterTheirBarrier) {
  EXPECT_EQ(restricted("more[t] = 1; if (t < n) __syncthreads(); if (t >= n) { out[t] = in[t]; "
                       "return; } out[t] = out[n];"),
            "r-r");
}

TEST(Restrict, FencesAtomicsAndVolatileAccessesOrderAnythingThatIsWritten) {
  for (const char* signal :
       {"__threadfence_block();", "atomicAdd(more, 1);", "__shared__ volatile int flag; flag = 1;"})
    EXPECT_EQ(restricted(absl::StrCat("out[t] = in[t];", signal), "__restrict__"), "r--") << signal;
}

TEST(Restrict, AKernelThatMayWaitForAnotherWriterNeedsTheSourcesWord) {
  for (const char* wait : {"while (*(volatile int*)more == 0) {}", "__threadfence();"}) {
    EXPECT_EQ(restricted(absl::StrCat(wait, "out[t] = in[t];")), "---") << wait;
    EXPECT_EQ(restricted(absl::StrCat(wait, "out[t] = in[t];"), "__restrict__"), "r--") << wait;
  }
}

TEST(Restrict, APointerFromMemoryMayBeAnyOfThem) {
  EXPECT_EQ(restricted("out[t] = in[t]; **(int**)more = 1;", "__restrict__"), "---");
}

TEST(Restrict, OnVulkanOnlyTheViewsThatOverlapBypassTheCaches) {
  const ir::Kernel kernel =
      lower(R"(__global__ void k(const double* in, int* out, const float* same) {
    out[threadIdx.x] = 1;
    __syncthreads();
    out[64 + threadIdx.x] = in[0] + same[0];
  })");
  ParameterSet apart = ParameterSet::all();
  for (const ir::VarId id : {1, 2}) apart.erase(id);
  EXPECT_THAT(backends::vulkan::emit(kernel, {{.facts = {apart}}}).value(),
              AllOf(HasSubstr("CoherentF32("), Not(HasSubstr("CoherentF64("))));
  EXPECT_THAT(backends::vulkan::emit(kernel, {}).value(), HasSubstr("CoherentF64("));
}

}  // namespace
}  // namespace sarek::test
