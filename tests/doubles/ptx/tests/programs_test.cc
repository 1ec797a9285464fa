// Memory, calls, threads that work together, and all that is a violation.
#include "tests/doubles/ptx/tests/running.h"

namespace sarek::doubles::ptx {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(PtxPrograms, WhatIsUnknownIsNamedEvenIfItNeverRuns) {
  const auto refusal = [](const std::string& text) { return Snippet{"ret;" + text}.violation(); };
  EXPECT_THAT(refusal("\n\nfrob.u32 %r0;"),
              HasSubstr("line 13, frob.u32: the instruction is unknown"));
  EXPECT_THAT(refusal("add.wild.u32 %r0, 1, 2;"), HasSubstr("the modifier .wild is unknown"));
  EXPECT_THAT(refusal("add.rz.f16 %h0, %h0, %h0;"), HasSubstr("the modifier .rz is unknown"));
  EXPECT_THAT(refusal("add.u128 %r0, 1, 2;"), HasSubstr("add.u128: a type is missing or unknown"));
  EXPECT_THAT(refusal("add.u32 %r0, 1, 2, 3;"), HasSubstr("too many operands"));
  EXPECT_THAT(refusal("mov.u32 %r10, 1;"), HasSubstr("%r10 is unknown"));
  EXPECT_THAT(refusal("{ .reg .b32 x; } mov.u32 %r0, x;"), HasSubstr("x is unknown"));
  EXPECT_THAT(refusal("call malloc;"), HasSubstr("the function malloc is unknown"));
  EXPECT_THAT(refusal(".texref t;"), HasSubstr("'.texref': the directive is unknown"));
}

TEST(PtxPrograms, SpacesHaveGenericAddresses) {
  Snippet snippet = {.body = R"(
    .local .align 8 .b8 mine[8];
    .shared .align 4 .b8 ours[8];
    ld.const.s16 %r2, [table+2];
    ld.global.u64 %d0, [pointer];
    ld.u16 %r3, [%d0];
    st.local.v2.u32 [mine], {%r2, %r3};
    mov.u64 %d0, mine; cvta.local.u64 %d0, %d0;
    ld.v2.u32 {%r4, %r5}, [%d0];
    mov.u64 %d1, ours; cvta.shared.u64 %d1, %d1;
    st.u32 [%d1+4], %r4;
    st.shared.u32 [more+12], %r5;
    ld.shared.u32 %r6, [ours+4];
    mov.u32 %r7, more; add.u32 %r7, %r7, 16; ld.shared.u32 %r7, [%r7+-4];
    isspacep.shared %p0, %d1; isspacep.global %p1, %d1;
    mul.lo.s32 %r0, %r6, %r7;
    @!%p0 trap; @%p1 trap;)",
                     .head = R"(
    .const .align 2 .u16 table[3] = {1, -2, 30};
    .global .u64 pointer = generic(table)+4;
    .extern .shared .align 16 .b8 more[];)",
                     .dynamic_bytes = 16};
  EXPECT_THAT(snippet.results(), ElementsAre(static_cast<uint32_t>(-60)));
}

TEST(PtxPrograms, BadAccessesAreViolations) {
  const auto fault = [](const char* text) {
    return Snippet{.body = text,
                   .head = ".const .u32 c; .shared .u32 s; .extern .shared .align 4 .b8 more[];",
                   .dynamic_bytes = 8}
        .violation();
  };
  EXPECT_THAT(fault("ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%all+8];"),
              AllOf(HasSubstr("k, group (0, 0, 0), thread (0, 0, 0)"),
                    HasSubstr("ld.global.v4.u32"), HasSubstr("is misaligned")));
  EXPECT_THAT(fault("st.u8 [%all+4096], 0;"), HasSubstr("outside all device memory"));
  EXPECT_THAT(fault("st.u8 [%all+-1], 0;"), HasSubstr("outside all device memory"));
  EXPECT_THAT(fault("ld.shared.u32 %r0, [s+4];"), HasSubstr("outside shared memory"));
  EXPECT_THAT(fault("ld.shared.u32 %r0, [more+8];"), HasSubstr("outside shared memory"));
  EXPECT_THAT(fault(".local .u32 l; st.local.u32 [l+4], 0;"), HasSubstr("outside local memory"));
  EXPECT_THAT(fault("ld.param.u32 %r0, [cells+8];"), HasSubstr("outside the parameters"));
  EXPECT_THAT(fault("cvta.shared.u64 %d0, s; ld.global.u32 %r0, [%d0];"), HasSubstr("outside all"));
  EXPECT_THAT(fault("ld.const.u32 %r0, [%all];"), HasSubstr("in another space"));
  EXPECT_THAT(fault("st.u32 [c], 0;"), HasSubstr("writes constant memory"));
  EXPECT_THAT(fault(".local .u32 l; red.add.u32 [l], 1;"), HasSubstr("neither global nor shared"));
  EXPECT_THAT(fault("st.u8 [%all+3], 0; ld.global.nc.u32 %r0, [%all];"),
              HasSubstr("may miss what this launch has written"));
  EXPECT_EQ(fault("st.u8 [%all+4], 0; ld.global.nc.u32 %r0, [%all];"), "no violation");
}

TEST(PtxPrograms, FunctionsRecurseAndTablesBranch) {
  const auto call = [](const std::string& with) {
    return "{ .param .b32 a; .param .b32 b; st.param.b32 [a], " + with +
           "; call.uni (b), factorial, (a); ld.param.b32 %r0, [b]; }";
  };
  Snippet snippet = {.body =
                         "table: .branchtargets one, two; and.b32 %r1, %t, 1;"
                         "mov.u32 %r0, 0; brx.idx %r1, table; one:" +
                         call("%t") + "two:",
                     .threads = 6,
                     .head = R"(
    .func (.param .b32 out) factorial(.param .b32 n) {
      .reg .b32 %r<3>; .reg .pred p;
      ld.param.b32 %r1, [n]; mov.u32 %r0, 1;
      setp.eq.u32 p, %r1, 0; @p bra end;
      sub.u32 %r2, %r1, 1;)" +
                             call("%r2") +
                             "mul.lo.u32 %r0, %r0, %r1; end: st.param.b32 [out], %r0; ret; }"};
  EXPECT_THAT(snippet.results(), ElementsAre(1, 0, 2, 0, 24, 0));
  EXPECT_EQ(Snippet{"trap;"}.run(), Ending::kTrapped);
}

TEST(PtxPrograms, Prints) {
  Snippet snippet = {.body = R"(
    .local .align 8 .b8 values[24];
    st.local.u32 [values], -3; st.local.f64 [values+8], 0.25; st.local.u64 [values+16], word;
    .param .b64 a; .param .b64 b; .param .b32 count;
    cvta.local.u64 %d0, values; st.param.b64 [a], format; st.param.b64 [b], %d0;
    call (count), vprintf, (a, b);
    ld.param.b32 %r0, [count];)",
                     .head = R"(
    .extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
    .global .b8 format[12] = {37, 51, 100, 37, 37, 37, 103, 32, 37, 115};
    .global .b8 word[3] = {111, 107};)"};
  ::testing::internal::CaptureStdout();
  const std::vector<uint64_t> counts = snippet.results();
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), " -3%0.25 ok");
  EXPECT_THAT(counts, ElementsAre(3));
}

TEST(PtxPrograms, Atomics) {
  const auto after = [](const char* text, uint64_t before) {
    Snippet snippet = {text, 3};
    snippet.cells[0] = before;
    snippet.run();
    return snippet.cells[0];
  };
  EXPECT_EQ(after("atom.global.inc.u32 %r0, [%all], 2;", 1), 1U);
  EXPECT_EQ(after("red.global.dec.u32 [%all], 9;", 1), 8U);
  EXPECT_EQ(after("red.min.s32 [%all], -1;", 1), 0xffffffff);
  EXPECT_EQ(after("red.relaxed.sys.max.u64 [%all], -1;", 1), ~uint64_t{0});
  EXPECT_EQ(after("add.u32 %r1, %t, 5; atom.cas.b32 %r0, [%all], 1, %r1;", 1), 5U);
  EXPECT_EQ(after("red.add.noftz.f16x2 [%all], 0x3c000001;", 0), 0x42000003U);
  EXPECT_EQ(after("atom.add.noftz.bf16 %h0, [%all+2], 0x3f80;", 7), 0x40400007U);
  EXPECT_EQ(after("red.global.add.v2.f32 [%all], {1.0, 0f00000001};", 0), 0x40400000U);
}

TEST(PtxPrograms, LanesExchange) {
  const auto lanes = [](const char* text) { return Snippet{text, 4}.results(); };
  EXPECT_THAT(lanes("shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;"), ElementsAre(1, 0, 3, 2));
  EXPECT_THAT(lanes("shfl.sync.up.b32 %r0, %t, 1, 0x1e00, -1;"), ElementsAre(0, 0, 2, 2));
  EXPECT_THAT(lanes("shfl.sync.idx.b32 %r0, %t, 3, 0x1e1f, -1;"), ElementsAre(1, 1, 3, 3));
  EXPECT_THAT(lanes("shfl.sync.down.b32 %r0|%p0, %t, 2, 2, 15; @!%p0 mov.u32 %r0, 9;"),
              ElementsAre(2, 9, 9, 9));
  EXPECT_THAT(lanes("setp.eq.u32 %p0, %t, 1; vote.sync.ballot.b32 %r0, !%p0, -1;"), Each(13));
  EXPECT_THAT(lanes("and.b32 %r1, %t, 1; match.any.sync.b32 %r0, %r1, -1;"),
              ElementsAre(5, 10, 5, 10));
  EXPECT_THAT(lanes("match.all.sync.b32 %r0, %t, -1;"), Each(0));
  EXPECT_THAT(lanes("sub.u32 %r1, %t, 1; redux.sync.max.s32 %r0, %r1, -1;"), Each(2));
  EXPECT_THAT(lanes("sub.u32 %r1, %t, 1; redux.sync.max.u32 %r0, %r1, -1;"), Each(0xffffffff));
  EXPECT_THAT(lanes("setp.eq.u32 %p0, %t, 2; mov.u32 %r1, 0; @%p0 activemask.b32 %r1;"
                    "activemask.b32 %r0; mad.lo.u32 %r0, %r1, 16, %r0;"),
              ElementsAre(15, 15, 79, 15));
}

TEST(PtxPrograms, OnlyABarrierOrdersTheLanesOfAWarp) {
  const auto neighbour = [](const std::string& between) {
    return Snippet{".shared .u32 s; setp.eq.u32 %p0, %t, 1; @%p0 st.shared.u32 [s], 7;" + between +
                       "ld.shared.u32 %r0, [s];",
                   2}
        .results()[0];
  };
  EXPECT_EQ(neighbour(""), 0xcdcdcdcd);
  EXPECT_EQ(neighbour("bar.warp.sync 3;"), 7U);
  EXPECT_EQ(neighbour("@%p0 exit; bar.sync 0;"), 7U);
  EXPECT_EQ(neighbour("@%p0 barrier.sync 1; @!%p0 barrier.sync 1;"), 7U);
  EXPECT_THAT((Snippet{"setp.lt.u32 %p0, %t, 40; bar.red.popc.u32 %r0, 0, %p0;", 70}.results()),
              Each(40));
}

TEST(PtxPrograms, ThreadsThatCannotMeetAreViolations) {
  const auto fault = [](const std::string& text) {
    return Snippet{"setp.lt.u32 %p0, %t, 8;" + text, 64}.violation();
  };
  EXPECT_THAT(fault("@%p0 bar.sync 0; @!%p0 bar.sync 0;"), HasSubstr("the barrier is divergent"));
  EXPECT_THAT(fault("@%p0 bar.warp.sync -1; bar.sync 0;"), HasSubstr("waits for ever"));
  EXPECT_THAT(fault("bar.warp.sync 1;"), HasSubstr("not in its own mask"));
  EXPECT_THAT(fault("@%p0 wmma.load.a.sync.aligned.row.m8n8k4.f64 {%d0}, [%all];"),
              HasSubstr("a lane of the warp is missing"));
  EXPECT_THAT(fault("wmma.load.a.sync.aligned.row.m8n8k4.f64 {%d0}, [%own];"),
              HasSubstr("differ in the address"));
}

TEST(PtxPrograms, AThreadThatSpinsLetsOthersRun) {
  const std::string wait_for_all =
      "red.add.u32 [%all+2048], 1;"
      "again: ld.volatile.u32 %r0, [%all+2048]; setp.lt.u32 %p0, %r0, 40; @%p0 bra again;";
  EXPECT_THAT((Snippet{wait_for_all, 10, 4}.results()), Each(40));
  EXPECT_THAT((Snippet{.body = wait_for_all, .groups = 40, .is_cooperative = true}.results()),
              Each(40));
}

TEST(PtxPrograms, MatricesMultiplyInTheLayoutsThatTheyName) {
  // In doubles: A is 8 x 4 by rows at 0, B is 4 x 8 by columns at 32, and C and D are at 64.
  const auto product = [](const std::string& layouts) {
    Snippet snippet = {R"(
      wmma.load.a.sync.aligned.row.m8n8k4.global.f64 {%d0}, [%all];
      wmma.load.b.sync.aligned.col.m8n8k4.f64 {%d1}, [%all+256], 4;
      wmma.load.c.sync.aligned.col.m8n8k4.f64 {%d2, %d3}, [%all+512];
      wmma.mma.sync.aligned.)" +
                           layouts +
                           R"(.m8n8k4.f64.f64.f64.f64 {%d2, %d3}, {%d0}, {%d1}, {%d2, %d3};
      wmma.store.d.sync.aligned.row.m8n8k4.f64 [%all+512], {%d2, %d3}, 8;)",
                       32};
    for (int i = 0; i < 128; ++i) snippet.cells[i] = std::bit_cast<uint64_t>(1.0 * i);
    snippet.run();
    return std::vector(&snippet.cells[64], &snippet.cells[128]);
  };
  std::vector<uint64_t> expected;
  for (int row = 0; row < 8; ++row) {
    for (int column = 0; column < 8; ++column) {
      double sum = 64 + 8 * column + row;
      for (int k = 0; k < 4; ++k) sum += (4 * row + k) * (32 + 4 * column + k);
      expected.push_back(std::bit_cast<uint64_t>(sum));
    }
  }
  EXPECT_EQ(product("row.col"), expected);
  EXPECT_NE(product("row.row"), expected);
}

}  // namespace
}  // namespace sarek::doubles::ptx
