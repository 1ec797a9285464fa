// Inline PTX, against the values and the layouts that its manual gives.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

using InlinePtx = DeviceTest;

TEST_F(InlinePtx, ScalarInstructions) {
  const Buffer<uint32_t> in =
      device.upload(std::array{0x89abcdefU, 0x12345678U, 0x40800000U, 0xc0200000U});
  const Buffer<uint32_t> out = device.alloc<uint32_t>(16);
  queue.launch(cuda(R"(__global__ void k(const unsigned* in, unsigned* out) {
      if (threadIdx.x != 35) return;
      unsigned a, b, r[16];
      asm("ld.global.nc.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "l"(in));
      const float four = __uint_as_float(in[2]), odd = __uint_as_float(in[3]);
      float f, g;
      asm("mov.u32 %0, %%laneid;" : "=r"(r[0]));
      asm("mov.u32 %0, %lanemask_lt;" : "=r"(r[1]));
      asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(r[2]) : "r"(a), "r"(b), "n"(0xff), "n"((0xf0 & 0xcc) | 0xaa));
      asm("prmt.b32 %0, %1, %2, 0x7b40;" : "=r"(r[3]) : "r"(a), "r"(b));
      asm("bfe.s32 %0, %1, 8, 8;" : "=r"(r[4]) : "r"(a));
      asm("bfi.b32 %0, %1, %2, 4, 8;" : "=r"(r[5]) : "r"(a), "r"(b));
      asm("add.cc.u32 %0, %2, %2;\n addc.u32 %1, %3, 0;" : "=&r"(r[6]), "=r"(r[7]) : "r"(a), "r"(b));
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(f) : "f"(four));
      asm("rsqrt.approx.f32 %0, %1;" : "=f"(g) : "f"(four));
      r[8] = __float2int_rn(f * 100), r[9] = __float2int_rn(g * 100);
      asm("cvt.rni.s32.f32 %0, %1;" : "=r"(r[10]) : "f"(odd));
      asm("{ .reg .b16 lo, hi; cvt.rn.f16.f32 lo, %1; cvt.rn.f16.f32 hi, %2; mov.b32 %0, {lo, hi}; }" : "=r"(r[11]) : "f"(four), "f"(odd));
      asm("fma.rn.f16x2 %0, %1, %1, %1;" : "=r"(r[12]) : "r"(r[11]));
      asm("{ .reg .pred p; setp.lt.s32 p, %1, %2; mov.u32 %0, 1; @!p mov.u32 %0, 2; }" : "=&r"(r[13]) : "r"(a), "r"(b));
      asm("shf.l.wrap.b32 %0, %1, %2, 8;" : "=r"(r[14]) : "r"(a), "r"(b));
      asm("mul.hi.u32 %0, %1, 16;" : "=r"(r[15]) : "r"(a));
      for (int i = 0; i < 16; ++i) asm volatile("st.global.cs.u32 [%0], %1;" :: "l"(out + i), "r"(r[i]) : "memory");
    })"),
               {1, 64}, in, out);
  EXPECT_THAT(queue.read(out), ElementsAre(3, 7, 0x002044ff, 0x12ff78ef, 0xffffffcd, 0x12345ef8,
                                           0x13579bde, 0x12345679, 1600, 50, 0xfffffffe, 0xc1004400,
                                           0x43804d00, 1, 0x34567889, 8));
}

TEST_F(InlinePtx, ConstantExpressionsAndReductions) {
  const Buffer<uint32_t> x = device.upload(std::vector<uint32_t>(32, 0x1234));
  queue.launch(cuda(R"(__global__ void k(unsigned* x) {
      unsigned r = x[threadIdx.x];
      asm("lop3.b32 %0, %0, 0xff, 1 << 2 * 8, (0xf0 & 0xcc) | 0xaa;" : "+r"(r));
      asm("redux.sync.add.u32 %0, %0, ~0;" : "+r"(r));
      asm volatile("st.global.u32 [%0 - 2 * 4 + 4], %1;" :: "l"(x + threadIdx.x + 1), "r"(r) : "memory");
    })"),
               {1, 32}, x);
  EXPECT_THAT(queue.read(x), Each(32 * 0x10034));
}

// Each has the operands, and then the opcodes that take them. x, y and z are ordinary floats.
constexpr std::pair<const char*, const char*> kInstructions[] = {
    {"d, a",
     "abs.s32 cnot.b32 popc.b32 clz.b32 brev.b32 bfind.s32 bfind.shiftamt.u32 cvt.rz.f32.u32 "
     "cvt.rp.f32.s32 "
     "cvt.sat.u8.s32 cvt.sat.s8.u32 cvt.s32.s8 cvt.u32.s8"},
    {"d, a, b",
     "mul.hi.s32 min.u32 max.s32 shr.s32 shr.u32 shl.b32 set.lt.u32.s32 set.hi.u32.u32 "
     "add.sat.s32 sub.sat.s32 mul24.lo.s32 mul24.hi.s32 mul24.hi.u32 vabsdiff.u32.s32.u32 "
     "bmsk.clamp.b32 bmsk.wrap.b32 szext.clamp.s32 szext.wrap.s32 szext.wrap.u32 max.NaN.f32"},
    {"d, a, b, c",
     "mad.hi.s32 sad.s32 sad.u32 bfe.s32 bfe.u32 shf.l.clamp.b32 shf.r.clamp.b32 shf.r.wrap.b32 "
     "prmt.b32 dp4a.s32.s32 vabsdiff4.u32.u32.u32.add prmt.b32.f4e prmt.b32.b4e prmt.b32.rc8 "
     "prmt.b32.ecl prmt.b32.ecr prmt.b32.rc16 dp4a.u32.s32 dp4a.s32.u32 dp2a.lo.s32.u32 "
     "dp2a.hi.u32.s32 mad24.hi.s32 slct.b32.s32 slct.b32.f32 vabsdiff.s32.s32.s32.add"},
    {"d, x",
     "rcp.rn.f32 neg.f16x2 cvt.rni.s32.f32 cvt.rzi.u32.f32 cvt.rni.sat.s8.f32 cvt.sat.f32.f32 "
     "cvt.rmi.f32.f32"},
    {"d, x, y",
     "add.rz.f32 sub.rm.f32 mul.rp.f32 div.rz.f32 add.rn.sat.f32 mul.rn.f16x2 copysign.f32 "
     "set.ltu.u32.f32"},
    {"d, x, y, z", "fma.rz.f32 fma.rn.sat.f32 fma.rn.f16x2 fma.rn.relu.f16x2"}};

TEST_F(InlinePtx, AgreesWithTheDevicesOwnInstructions) {
  if (backend() != "cuda" || std::getenv("SAREK_TEST_IR") != nullptr)
    GTEST_SKIP() << "only native code on cuda can run the original";
  const bool is_before_sm_80 = absl::StrContains(device.info().description, "sm_7");
  std::vector<std::string> opcodes;
  std::string source =
      "__global__ void k(const unsigned* in, unsigned* out) { in += 3 * threadIdx.x;\n";
  for (const auto& [operands, list] : kInstructions) {
    for (const absl::string_view opcode : absl::StrSplit(list, ' ')) {
      if (is_before_sm_80 &&
          (absl::StrContains(opcode, ".NaN") || absl::StrContains(opcode, ".relu")))
        continue;
      absl::StrAppend(
          &source,
          R"(asm("{.reg .b32 a, b, c, d, x, y, z; mov.b32 a, %1; mov.b32 b, %2; mov.b32 c, %3;"
            "lop3.b32 x, a, 0x87ff87ff, 0x40004000, 0xea; lop3.b32 y, b, 0x87ff87ff, 0x38003800, 0xea;"
            "lop3.b32 z, c, 0x87ff87ff, 0x38003800, 0xea;)",
          opcode, " ", operands, R"(; mov.b32 %0, d;}" : "=r"(out[)", 256 * opcodes.size(),
          R"( + threadIdx.x]) : "r"(in[0]), "r"(in[1]), "r"(in[2]));)", "\n");
      opcodes.emplace_back(opcode);
    }
  }
  source += "}";
  std::vector<uint32_t> in = random_values<uint32_t>(768, 0, UINT32_MAX);
  constexpr std::array<uint32_t, 8> kEdges = {0, 1, 5, 31, 32, 40, 0x80000000, 0xffffffff};
  for (uint32_t& x : in) x = x % 16 < 8 ? kEdges[x % 8] : x;
  const Module lowered = load(device, source);
  EXPECT_THAT(lowered.ir_text(), Not(HasSubstr("ptx.")));
  const auto results_of = [&](const Module& module) {
    const Buffer<uint32_t> out = device.alloc<uint32_t>(256 * opcodes.size());
    queue.launch(module["k"], {1, 256}, device.upload(in), out);
    return queue.read(out);
  };
  const std::vector<uint32_t> own = results_of(lowered);
  const std::vector<uint32_t> expected =
      results_of(device.load_source(source, Language::kCuda, {.pass_through = {"k"}}));
  for (size_t i = 0; i < own.size(); ++i) ASSERT_EQ(own[i], expected[i]) << opcodes[i / 256];
}

TEST_F(InlinePtx, ATiledProductCopiesLoadsAndMultiplies) {
  const Kernel kernel = cuda(R"(#include <cuda_fp16.h>
    __global__ void k(const int* in, half* staged, float* out) {
      __shared__ __align__(16) half a[16][16], b[16][8];
      const int lane = threadIdx.x;
      for (int i = lane; i < 384; i += 32) staged[i] = __int2half_rn(in[i]);
      __syncthreads();
      const auto shared = [](const void* p) { return (unsigned)__cvta_generic_to_shared(p); };
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(shared(a[0] + 8 * lane)), "l"(staged + 8 * lane));
      // The last row is filled with zeros.
      if (lane < 16)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" :: "r"(shared(b[lane])), "l"(staged + 256 + 8 * lane), "r"(lane < 15 ? 16 : 0));
      asm volatile("cp.async.commit_group;\n cp.async.wait_group 0;");
      __syncthreads();
      unsigned x[4], y[2];
      float d[4] = {1, 1, 1, 1};
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(shared(&a[lane % 16][lane / 16 * 8])));
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(y[0]), "=r"(y[1]) : "r"(shared(b[lane % 16])));
      asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
      for (int i = 0; i < 4; ++i) out[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
    })");
  const std::vector<int> in = random_values(384, -9, 9);
  const Buffer<float> out = device.alloc<float>(128);
  queue.launch(kernel, {1, 32}, device.upload(in), device.alloc<std::byte>(768), out);
  std::vector<float> expected(128, 1);
  for (size_t at = 0; at < 128; ++at) {
    for (size_t k = 0; k < 15; ++k)
      expected[at] += static_cast<float>(in[at / 8 * 16 + k] * in[256 + k * 8 + at % 8]);
  }
  EXPECT_EQ(queue.read(out), expected);
}

TEST_F(InlinePtx, AProductOfBytes) {
  const Kernel kernel = cuda(R"(__global__ void k(const int* in, int* out) {
      const int g = threadIdx.x / 4, t = threadIdx.x % 4;
      int d[4] = {};
      asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
          : "r"(in[g * 8 + t]), "r"(in[g * 8 + 64 + t]), "r"(in[g * 8 + 4 + t]), "r"(in[g * 8 + 68 + t]),
            "r"(in[128 + g * 8 + t]), "r"(in[132 + g * 8 + t]));
      for (int i = 0; i < 4; ++i) out[(g + i / 2 * 8) * 8 + t * 2 + i % 2] = d[i];
    })");
  const std::vector<int> words = random_values(192, INT_MIN, INT_MAX);
  const auto byte = [&](size_t at) { return static_cast<int8_t>(words[at / 4] >> at % 4 * 8); };
  const Buffer<int> out = device.alloc<int>(128);
  queue.launch(kernel, {1, 32}, device.upload(words), out);
  std::vector<int> expected(128);
  for (size_t at = 0; at < 128; ++at) {
    for (size_t k = 0; k < 32; ++k)
      expected[at] += byte(at / 8 * 32 + k) * byte(512 + at % 8 * 32 + k);
  }
  EXPECT_EQ(queue.read(out), expected);
}

}  // namespace
}  // namespace sarek::test
