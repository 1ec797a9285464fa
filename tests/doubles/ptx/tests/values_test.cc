// Single instructions, with results that were worked out from the manual.
#include "tests/doubles/ptx/numbers.h"
#include "tests/doubles/ptx/tests/running.h"

namespace sarek::doubles::ptx {
namespace {

struct Known {
  const char* text;  // Its last instruction's result is %p0, %h0, %r0 or %d0.
  uint64_t value;
};

void expect_known(std::initializer_list<Known> all) {
  for (const auto& [given, value] : all) {
    const std::string text = given;
    const char kind = text[text.find('%', text.rfind(';') + 1) + 1];
    Snippet snippet = {text + (kind == 'p'   ? "; selp.u32 %r0, 1, 0, %p0; st.u32 [%own], %r0;"
                               : kind == 'h' ? "; st.u16 [%own], %h0;"
                               : kind == 'r' ? "; st.u32 [%own], %r0;"
                                             : "; st.u64 [%own], %d0;")};
    EXPECT_EQ(snippet.violation(), "no violation");
    EXPECT_EQ(snippet.cells[0], value) << text << " gives " << std::hex << snippet.cells[0];
  }
}

TEST(PtxValues, IntegerArithmetic) {
  expect_known({
      {"add.s16 %h0, 32767, 2", 0x8001},
      {"add.sat.s32 %r0, 0x7fffffff, 1", 0x7fffffff},
      {"sub.sat.s32 %r0, 0x80000000, 1", 0x80000000},
      {"add.u16x2 %r0, 0x0001ffff, 0x00010002", 0x00020001},
      {"mul.hi.s32 %r0, -2, 3", 0xffffffff},
      {"mul.hi.u32 %r0, -2, 3", 2},
      {"mul.hi.u64 %d0, -1, -1", 0xfffffffffffffffe},
      {"mul.hi.s64 %d0, -1, -1", 0},
      {"mul.wide.s16 %r0, -2, 3", 0xfffffffa},
      {"mad.wide.u32 %d0, -1, 2, 0x100000000", 0x2fffffffe},
      {"mad.hi.sat.s32 %r0, 0x40000000, 8, 0x7fffffff", 0x7fffffff},
      {"mul24.lo.s32 %r0, 0x01ffffff, 5", 0xfffffffb},
      {"mad24.hi.u32 %r0, 0x800000, 0x800000, 1", 0x40000001},
      {"div.s32 %r0, -7, 2", 0xfffffffd},
      {"rem.s32 %r0, -7, 2", 0xffffffff},
      {"div.u64 %d0, -1, 2", 0x7fffffffffffffff},
      {"div.s64 %d0, 0x8000000000000000, -1", 0x8000000000000000},
      {"min.u32 %r0, -1, 1", 1},
      {"min.s16x2 %r0, 0x80000005, 0x00010003", 0x80000003},
      {"max.s16x2.relu %r0, 0x80000005, 0xffff0003", 5},
      {"abs.s16 %h0, -5", 5},
      {"neg.s32 %r0, 5", 0xfffffffb},
      {"sad.s32 %r0, -3, 4, 10", 17},
      {"dp4a.s32.u32 %r0, 0xff020304, 0xff010101, 1", 0xffffff0b},
      {"dp2a.hi.u32.s32 %r0, 0xffff0002, 0xff030000, 0", 0xffff0007},
      {"add.cc.u32 %r1, -1, 1; addc.cc.u32 %r1, -1, 0; addc.u32 %r0, 5, 0", 6},
      {"sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 5, 1", 3},
      {"mad.lo.cc.u32 %r1, -1, 1, 1; madc.hi.u32 %r0, -1, 4, 0", 4},
  });
}

TEST(PtxValues, Bits) {
  expect_known({
      {"shl.b32 %r0, 1, 32", 0},
      {"shr.s32 %r0, 0x80000000, 99", 0xffffffff},
      {"shr.u16 %h0, -1, 4", 0x0fff},
      {"shf.l.wrap.b32 %r0, 0xf0000000, 1, 36", 0x1f},
      {"shf.r.clamp.b32 %r0, 1, 2, 36", 2},
      {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0xea", 0xea},
      {"cnot.b32 %r0, 0", 1},
      {"bfe.s32 %r0, 0x00000f00, 8, 4", 0xffffffff},
      {"bfe.u32 %r0, 0xf0000000, 30, 8", 3},
      {"bfe.s64 %d0, -1, 200, 0", 0},
      {"bfi.b32 %r0, 0xff, 0x12345678, 28, 8", 0xf2345678},
      {"bmsk.wrap.b32 %r0, 33, 2", 6},
      {"szext.clamp.s32 %r0, 0x1f8, 4", 0xfffffff8},
      {"bfind.s32 %r0, -9", 3},
      {"bfind.shiftamt.u64 %r0, 1", 63},
      {"bfind.u32 %r0, 0", 0xffffffff},
      {"brev.b32 %r0, 3", 0xc0000000},
      {"clz.b32 %r0, 0", 32},
      {"popc.b64 %r0, -1", 64},
      {"fns.b32 %r0, 0xaaaaaaaa, 4, -2", 1},
      {"prmt.b32 %r0, 0x83020100, 0x07060504, 0x7b31", 0x07ff8301},
      {"prmt.b32.b4e %r0, 0x03020100, 0x07060504, 1", 0x06070001},
      {"mov.b32 {%h1, %h2}, 0x11112222; mov.b32 %r0, {%h2, %h1}", 0x22221111},
      {"mov.b64 {_, %r1}, 0x500000006; mov.b32 %r0, %r1", 5},
  });
}

TEST(PtxValues, Video) {
  const auto with = [](const char* instruction, uint64_t value) {
    const std::string text =
        std::string("mov.b32 %r1, 0x80ff0103; mov.b32 %r2, 0xff020406; mov.b32 %r3, 0x11223344;") +
        instruction;
    expect_known({{text.c_str(), value}});
  };
  with("vadd4.u32.u32.u32 %r0, %r1, %r2, %r3", 0x7f010509);
  with("vadd4.u32.u32.u32.sat %r0, %r1, %r2, %r3", 0xffff0509);
  with("vadd4.s32.s32.s32.sat %r0, %r1, %r2, %r3", 0x80010509);
  with("vsub4.u32.u32.u32.sat %r0.b20, %r1, %r2, %r3", 0x11fd3300);
  with("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3", 0x11223344 + 0x7f + 0xfd + 3 + 3);
  with("vavrg4.s32.s32.s32 %r0, %r1, %r2, %r3", 0xbf010305);
  with("vmax2.s32.s32.s32 %r0, %r1.h01, %r2, %r3", 0x01030406);
  with("vset4.u32.u32.lt %r0, %r1, %r2, %r3", 0x01000101);
  with("vmin.s32.s32.s32 %r0, %r1.b3, %r2.h1", 0xffffff02);
  with("vadd.u32.u32.u32.sat %r0.b1, %r1.b2, %r2.b0, %r3", 0x1122ff44);
  with("vshr.u32.u32.u32.clamp.add %r0, %r1.h0, %r2.b0, %r3", 0x11223348);
}

TEST(PtxValues, FloatsRoundAsTheySay) {
  expect_known({
      {"add.rn.f32 %r0, 1.0, 0f33800000", 0x3f800000},
      {"add.rp.f32 %r0, 1.0, 0f00000001", 0x3f800001},
      {"sub.rz.f32 %r0, 1.0, 0f00000001", 0x3f7fffff},
      {"sub.rm.f32 %r0, 1.0, 1.0", 0x80000000},
      {"mul.rz.f32 %r0, 0f7f7fffff, 2.0", 0x7f7fffff},
      {"mul.rn.f32 %r0, 0f00800000, 0.5", 0x00400000},
      {"mul.rn.ftz.f32 %r0, 0f80800000, 0.5", 0x80000000},
      {"add.rn.sat.f32 %r0, 0f7fc00000, 1.0", 0},
      {"mul.rn.f32 %r0, 0f7f800000, 0.0", 0x7fffffff},
      // The product is a tie, which only the exact sum breaks.
      {"fma.rn.f32 %r0, 0f3f800800, 0f3f800800, 0f00000001", 0x3f801001},
      {"fma.rn.f32 %r0, 0f3f800800, 0f3f800800, 0.0", 0x3f801000},
      {"fma.rm.f64 %d0, 1.0, 1.0, -1.0e-300", 0x3fefffffffffffff},
      {"add.rn.f32x2 %d0, 0x3f80000040000000, 0x3f8000003f800000", 0x4000000040400000},
      {"div.rn.f32 %r0, 1.0, 3.0", 0x3eaaaaab},
      {"div.rz.f32 %r0, 1.0, 3.0", 0x3eaaaaaa},
      {"sqrt.rm.f64 %d0, 2.0", 0x3ff6a09e667f3bcc},
      {"rcp.rp.f64 %d0, 3.0", 0x3fd5555555555556},
      {"min.f32 %r0, 0.0, -0.0", 0x80000000},
      {"max.f64 %d0, 0d7ff8000000000000, -1.0", 0xbff0000000000000},
      {"max.NaN.f32 %r0, 1.0, 0f7fc00000", 0x7fffffff},
      {"max.xorsign.abs.f32 %r0, -2.0, 1.0", 0xc0000000},
      {"copysign.f32 %r0, -0.0, 2.0", 0xc0000000},
      {"abs.ftz.f32 %r0, 0f80000001", 0},
  });
}

TEST(PtxValues, Approximations) {
  expect_known({
      {"ex2.approx.f32 %r0, -149.0", 1},
      {"ex2.approx.ftz.f32 %r0, -127.0", 0},
      {"lg2.approx.ftz.f32 %r0, 0f00000001", 0xff800000},
      {"sin.approx.f32 %r0, 1.0", 0x3f576aa4},
      {"cos.approx.f32 %r0, 1.0", 0x3f0a5140},
      {"tanh.approx.f32 %r0, 1.0", 0x3f42f7d6},
      {"rsqrt.approx.f32 %r0, -0.0", 0xff800000},
      {"sqrt.approx.ftz.f32 %r0, 9.0", 0x40400000},
      {"div.approx.f32 %r0, 0f7f000000, 0f7f000000", 0},
      {"div.full.f32 %r0, 0f7f000000, 0f7f000000", 0x3f800000},
      {"rcp.approx.ftz.f64 %d0, 0d40080000ffffffff", 0x3fd5555500000000},
      {"ex2.approx.f16x2 %r0, 0x4000bc00", 0x44003800},
  });
}

TEST(PtxValues, HalvesAndBfloats) {
  expect_known({
      {"add.rn.f16x2 %r0, 0x68003c00, 0x3c003c00", 0x68004000},
      {"sub.rn.bf16x2 %r0, 0x3f804000, 0x3f803f80", 0x00003f80},
      {"mul.rn.f16 %h0, 0x7bff, 0x4000", 0x7c00},
      {"mul.rn.f16 %h0, 0x0003, 0x3800", 2},
      {"mul.rn.ftz.f16 %h0, 0x0003, 0x7800", 0},
      {"fma.rn.f16 %h0, 0x3e00, 0x3c01, 0x8001", 0x3e01},
      {"fma.rn.bf16 %h0, 0x3fc0, 0x3f81, 0x8001", 0x3fc1},
      {"fma.rn.relu.f16x2 %r0, 0xbc007e00, 0x3c003c00, 0", 0x00007fff},
      {"fma.rn.sat.f16x2 %r0, 0x40007e00, 0x3c003c00, 0", 0x3c000000},
      {"neg.f16x2 %r0, 0x0000bc00", 0x80003c00},
      {"abs.bf16 %h0, 0xbf80", 0x3f80},
      {"min.f16x2 %r0, 0x7e000000, 0x3c008000", 0x3c008000},
      {"max.NaN.bf16x2 %r0, 0x7fc00000, 0x3f808000", 0x7fff0000},
      {"set.lt.f16x2.f16x2 %r0, 0x3c004000, 0x40003c00", 0x3c000000},
      {"set.neu.u32.bf16x2 %r0, 0x3f807fc0, 0x3f807fc0", 0x0000ffff},
      {"set.eq.u32.f16 %r0, 0x8000, 0", 0xffffffff},
      {"setp.gt.f16x2 %p1|%p2, 0x40000000, 0x3c003c00; mov.pred %p0, %p2", 1},
  });
}

TEST(PtxValues, Comparisons) {
  expect_known({
      {"setp.lt.s32 %p0, -1, 0", 1},
      {"setp.lt.u32 %p0, -1, 0", 0},
      {"setp.hs.u64 %p0, -1, 0", 1},
      {"setp.ne.f32 %p0, 0f7fc00000, 0.0", 0},
      {"setp.geu.f64 %p0, 0d7ff8000000000000, 0.0", 1},
      {"setp.eq.ftz.f32 %p0, 0f00000001, 0.0", 1},
      {"mov.pred %p1, -1; setp.eq.and.b32 %p0, 1, 1, !%p1", 0},
      {"setp.eq.b32 %p1|%p2, 1, 2; mov.pred %p0, %p2", 1},
      {"set.le.f32.s32 %r0, 1, 1", 0x3f800000},
      {"slct.u32.f32 %r0, 1, 2, -0.0", 1},
      {"testp.subnormal.f32 %p0, 0f00000001", 1},
      {"testp.normal.f64 %p0, 0.0", 1},
  });
}

TEST(PtxValues, Conversions) {
  expect_known({
      {"cvt.s32.s8 %r0, 0x180", 0xffffff80},
      {"cvt.u64.s32 %d0, -1", ~uint64_t{0}},
      {"cvt.sat.u8.s32 %r0, -4", 0},
      {"cvt.pack.sat.s8.s32.b32 %r0, 300, -300, 0xabcd", 0xabcd7f80},
      {"cvt.rni.s32.f32 %r0, 2.5", 2},
      {"cvt.rmi.s32.f32 %r0, -0.5", 0xffffffff},
      {"cvt.rzi.u32.f32 %r0, 1.0e30", 0xffffffff},
      {"cvt.rzi.s32.f32 %r0, 0f7fc00000", 0},
      {"cvt.rzi.s32.f64 %r0, 0d7ff8000000000000", 0x80000000},
      {"cvt.rzi.u64.f16 %d0, 0x7e00", 0x8000000000000000},
      {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
      {"cvt.rz.f64.s64 %d0, 0x7fffffffffffffff", 0x43dfffffffffffff},
      {"cvt.rn.bf16.s32 %h0, -257", 0xc380},
      {"cvt.rpi.f32.f32 %r0, -0.5", 0x80000000},
      {"cvt.sat.f32.f32 %r0, 7.0", 0x3f800000},
      {"cvt.rn.f16.f64 %h0, 0d3ff0020000000001", 0x3c01},
      {"cvt.rn.f16.f32 %h0, 65520.0", 0x7c00},
      {"cvt.rn.satfinite.f16.f32 %h0, 65520.0", 0x7bff},
      {"cvt.rn.relu.bf16x2.f32 %r0, 1.0, -1.0", 0x3f800000},
      {"cvt.f32.bf16 %r0, 0x8001", 0x80010000},
      {"cvt.rna.tf32.f32 %r0, 0f3f801000", 0x3f802000},
      {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, 0f7fc00000", 0x7e7f},
      {"cvt.rn.satfinite.e5m2x2.f16x2 %h0, 0xfc003c80", 0xfb3c},
      {"cvt.rn.f16x2.e4m3x2 %r0, 0x7e01", 0x5f001800},
      {"cvt.rn.f16x2.e5m2x2 %r0, 0x7c81", 0x7c008100},
  });
}

// The square of 1 + 2^-12 loses 2^-24 when it is rounded, and that of 1 + 2^-6 loses 2^-12 in f16.
TEST(PtxValues, ProductsAndSumsThatNameNoRoundingContract) {
  expect_known({
      {"mul.f32 %r1, 0f3f800800, 0f3f800800; add.f32 %r0, %r1, 0fbf801000", 0x33800000},
      {"mul.rn.f32 %r1, 0f3f800800, 0f3f800800; add.f32 %r0, %r1, 0fbf801000", 0},
      {"mul.f32 %r1, 0f3f800800, 0f3f800800; add.rn.f32 %r0, %r1, 0fbf801000", 0},
      {"mov.b32 %r1, 0f3f800800; { .reg .b32 t; mul.f32 t, %r1, %r1; mov.b32 %r1, t; }"
       "neg.f32 %r2, %r1; sub.f32 %r0, 0fbf801000, %r2",
       0x33800000},
      {"mul.f32 %r2, 0f3f800800, 0f3f800800; bra on; on: mov.b32 %r3, 0;"
       "sub.f32 %r0, %r2, 0f3f801000",
       0x33800000},
      {"mul.f32 %r1, 0f3f800800, 0f3f800800; sub.f32 %r0, %r1, %r1", 0},
      {"mul.f32 %r1, 2.0, 2.0; mov.b32 %r1, 1.0; add.f32 %r0, %r1, 1.0", 0x40000000},
      {"mul.f16x2 %r1, 0x3c103c00, 0x3c103c00; sub.f16x2 %r0, %r1, 0x3c203c00", 0x0c000000},
      {"mul.bf16 %h1, 0x3f81, 0x3f81; sub.bf16 %h0, %h1, 0x3f82", 0x3880},
      {"mul.f64 %d1, 0d3ff0000000000001, 0d3ff0000000000001; sub.f64 %d0, %d1, 0d3ff0000000000002",
       0x3970000000000000},
  });
}

TEST(PtxValues, EveryNarrowNumberSurvivesAndEveryTieGoesToTheEvenOne) {
  for (const auto& [name, largest] : std::initializer_list<std::pair<const char*, Bits>>{
           {"f16", 0x7bff}, {"bf16", 0x7f7f}, {"e4m3x2", 0x7e}, {"e5m2x2", 0x7b}}) {
    const FloatMode mode = {*Type::named(name)};
    for (Bits bits = 0; bits < largest; ++bits) {
      const double middle = (mode.read(bits) + mode.read(bits + 1)) / 2;
      ASSERT_EQ(mode.write(-mode.read(bits)), bits | Bits{1} << (mode.type.bits - 1)) << name;
      ASSERT_EQ(mode.write(middle), bits + bits % 2) << name;
      ASSERT_EQ(mode.write(std::nextafter(middle, 0)), bits) << name;
      ASSERT_EQ(mode.write(std::nextafter(middle, INFINITY)), bits + 1) << name;
    }
  }
}

}  // namespace
}  // namespace sarek::doubles::ptx
