// OpenCL C's own features. Each device must agree with the interpreter, and PoCL
// must give the same from the original source.
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class OpenCl : public DeviceTest {
 protected:
  static constexpr size_t kThreads = 48;
  static constexpr size_t kResults = 32;

  std::vector<int> run(const Device& on, const Module& module) const {
    Queue own(on);
    const Buffer<int> out = on.alloc<int>(kThreads * kResults);
    own.launch(module["k"], {1, kThreads}, on.upload(whole),
               on.upload(random_values(kThreads * 16, -300.F, 300.F)), out);
    return own.read(out);
  }

  static std::string source_of(const std::string& body) {
    return R"(#define PUT(value) *out++ = (value)
      #define MIX(v) PUT((v).s0 + 3 * (v).s1 + 5 * (v).s2 + 7 * (v).s3)
      kernel void k(global int* whole, global float* real, global int* out) {
        const int i = get_global_id(0);
        out += 32 * i;)" +
           body + "}";
  }

  void expect_as_the_original(const std::string& body) {
    const std::string source = source_of(body);
    const std::vector<int> got = run(device, load(device, source, Language::kOpenCl));
    const Device reference = Device::open("interpreter");
    EXPECT_TRUE(same_bytes(got, run(reference, load(reference, source, Language::kOpenCl))));
    if (!is_described_as("Portable Computing Language") || std::getenv("SAREK_TEST_IR") != nullptr)
      return;
    EXPECT_TRUE(same_bytes(
        got, run(device, device.load_source(source, Language::kOpenCl, {.pass_through = {"k"}}))));
  }

  const std::vector<int> whole = random_values(kThreads * 16, -70000, 70000);
};

TEST_F(OpenCl, VectorsAndSwizzles) {
  expect_as_the_original(R"(
    int8 a = vload8(2 * i, whole);
    float4 f = ((global float4*)real)[i];
    const float3 g = vload3(i, real + 1);
    a.s73 = a.s01; a.even.hi += (int2)(1, 2); a.lo.wzyx -= a.odd;
    MIX(a.lo); MIX(a.hi);
    MIX(a.lo > 0 ? a.hi >> 3 : ~a.lo % 7);
    MIX((f < 0.f) + (f.wzyx >= f) * 2 + !(a.lo & 1) * 4 + (a.lo > 0 && a.hi > 0));
    f.xz = g.zy; f.w++; f *= 2;
    MIX(as_int4((float4)(f.lo, -g.x, 1)) >> 8);
    MIX(select(a.lo, a.hi, a.odd) + bitselect(a.lo, a.hi, (int4)0xff0));
    MIX(shuffle(a, as_uint4(a.lo))); MIX(shuffle2(a.lo, a.hi, as_uint4(a.hi)));
    PUT(any(a.lo) + 2 * all(a.s01) + sizeof(g) + vec_step(g));
    MIX(convert_int4(as_uchar4(a.s0) + (uchar4)200));
    const float4 small = round(f / 8);
    PUT(dot(small, small.yzwx)); MIX(convert_int4(cross(small, small.wzyx)));
    MIX(convert_int4(fmax(f, 3.f) + clamp(small, -2.f, 9.f)));
    MIX(isnan(f) + isgreater(f, small) + signbit(f));
    float spare[8] = {0};
    vstore4(f, 0, spare + (i & 3));
    PUT(as_int(spare[3]));
    vstore3(a.s246, 0, out);)");
}

TEST_F(OpenCl, ConversionsRoundAndSaturate) {
  expect_as_the_original(R"(
    const float4 f = vload4(i, real);
    const int4 n = vload4(i, whole);
    MIX(convert_char4_sat_rte(f)); MIX(convert_uchar4_sat_rtp(f)); MIX(convert_int4_rtn(f));
    MIX(convert_short4_sat(n)); MIX(convert_ushort4_sat(n)); PUT(convert_int_sat(f.x * 1e7f));
    const int big = n.x * 30011;
    PUT(as_int(convert_float_rtz(big))); PUT(as_int(convert_float_rtp(big)));
    PUT(as_int(convert_float_rtn((ulong)big)));
    ushort bits[4];
    vstore_half4(f * f, 0, (half*)bits);
    MIX(vload4(0, bits));
    vstore_half_rtz(f.x, 0, (half*)bits); vstore_half_rtp(f.y, 1, (half*)bits); vstore_half_rtn(f.z, 2, (half*)bits);
    MIX(as_int4(vload_half4(0, (half*)bits)) >> 8);
    const short4 s = convert_short4(n);
    MIX(add_sat(s, s.yzwx)); MIX(sub_sat(as_ushort4(s), as_ushort4(s.wzyx))); PUT(mad_sat(n.x, n.y, n.z));
    MIX(hadd(n, n.yzwx) + rhadd(n, n.wzyx)); MIX(abs_diff(s, s.yzwx)); PUT(upsample(s.x, (ushort)s.y));
    MIX(rotate(as_uchar4(n.x), as_uchar4(n.y)));
    int exponent, quotient;
    PUT(as_int(frexp(f.x, &exponent)) + exponent + ilogb(f.y));
    PUT(as_int(remquo(f.x, f.y, &quotient)) + quotient % 8);
    PUT(as_int(nextafter(f.x, f.y))); PUT(as_int(maxmag(f.x, f.y))); PUT(as_int(ldexp(f.x, n.x % 9)));)");
  if (has_doubles())
    expect_as_the_original("PUT(as_int(convert_float_rtz((double)real[i] * 1.1)));");
}

// Drivers choose the size of a sub-group, so theirs are no reference.
TEST_F(OpenCl, ASubGroupIsAWarp) {
  const std::vector<int> got = run(device, load(device, source_of(R"(
    PUT(get_sub_group_size() * 100 + get_sub_group_id() * 10 + get_num_sub_groups());
    PUT(sub_group_scan_exclusive_add(whole[i]));
    PUT(sub_group_reduce_max(whole[i]));
    PUT(sub_group_broadcast(whole[i], 5));)"),
                                                Language::kOpenCl));
  int before = 0;
  for (size_t i = 0; i < kThreads; before += whole[i++]) {
    const auto own = std::span(whole).subspan(i / 32 * 32, i < 32 ? 32 : 16);
    if (i == 32) before = 0;
    EXPECT_THAT(std::span(got).subspan(i * kResults, 4),
                ElementsAre(i < 32 ? 3202 : 1612, before, std::ranges::max(own), own[5]));
  }
}

}  // namespace
}  // namespace sarek::test
