// What quantised kernels use: small floats, packed integers, narrow atomics and inline PTX.
#include <bit>
#include <cmath>
#include <limits>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

// To the nearest number of so many significant bits, with denormals below 2^least.
double rounded(double x, int bits, int least, double largest, double beyond) {
  if (x == 0) return x;
  const double unit = std::ldexp(1, std::max(std::ilogb(x), least) - bits + 1);
  const double near = std::nearbyint(x / unit) * unit;
  return std::fabs(near) > largest ? std::copysign(beyond, x) : near;
}
double as_half(double x) { return rounded(x, 11, -14, 65504, INFINITY); }
double as_bfloat(double x) { return rounded(x, 8, -126, 0x1.fep127, INFINITY); }

class Narrow : public DeviceTest {};

TEST_F(Narrow, SmallFloatsRoundOnce) {
  const Kernel kernel = cuda(R"(
    #include <cuda_bf16.h>
    #include <cuda_fp16.h>
    #include <cuda_fp8.h>
    __global__ void k(const float2* in, float* out) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      const float2 v = in[i];
      const half2 pair = __float22half2_rn(v);
      const nv_bfloat16 a = v.x, b = __float2bfloat16(v.y);
      out += 8 * i;
      out[0] = __low2float(pair);
      out[1] = __hmul2(pair, __lowhigh2highlow(pair)).y;
      out[2] = __hfma(pair.x, pair.y, pair.x);
      out[3] = a + b;
      out[4] = __hfma(a, b, a);
      out[5] = (float)__nv_fp8_e4m3(v.x);
      out[6] = (float)__nv_fp8_e5m2(v.y);
      out[7] = __float2half_rd(v.x);
    })");
  std::vector<float> in = random_values(1024, -2.F, 2.F);
  const std::vector<int> exponents = random_values(1024, -26, 14);
  for (size_t i = 0; i < in.size(); ++i) {
    // Some have so few bits that there are ties.
    const int kept = i % 3 == 0 ? 24 : i % 3 == 1 ? 12 : 5;
    in[i] = static_cast<float>(std::ldexp(rounded(in[i], kept, -99, 9, 9), exponents[i]));
  }
  const Buffer<float> out = device.alloc<float>(4096);
  queue.launch(kernel, {8, 64}, device.upload(in), out);
  const std::vector<float> got = queue.read(out);
  for (size_t i = 0; i < 512 && !HasFailure(); ++i) {
    const double x = in[2 * i];
    const double y = in[2 * i + 1];
    const double unit = std::ldexp(1, std::max(std::ilogb(x), -14) - 10);
    EXPECT_THAT(std::span(got).subspan(8 * i, 8),
                ElementsAre(as_half(x), as_half(as_half(x) * as_half(y)),
                            as_half(as_half(x) * as_half(y) + as_half(x)),
                            as_bfloat(as_bfloat(x) + as_bfloat(y)),
                            as_bfloat(as_bfloat(x) * as_bfloat(y) + as_bfloat(x)),
                            rounded(x, 4, -6, 448, 448), rounded(y, 3, -14, 57344, 57344),
                            std::floor(x / unit) * unit))
        << x << ", " << y;
  }
}

TEST_F(Narrow, ForwardingKeepsTheRounding) {
  const Module module = load(device, R"(
    #include <cuda_bf16.h>
    __global__ void to_half(const float* x, half* y) { y[threadIdx.x] = x[threadIdx.x]; }
    __global__ void to_bfloat(const half* x, nv_bfloat16* y) { y[threadIdx.x] = 3 * (float)x[threadIdx.x]; }
    __global__ void widen(const nv_bfloat16* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; })");
  std::vector<float> values = random_values(200, -9.F, 9.F);
  const Buffer<float> data = device.upload(values);
  const Buffer<uint16_t> halves = device.alloc<uint16_t>(200);
  const Buffer<uint16_t> bfloats = device.alloc<uint16_t>(200);
  const Batch batch = queue.batch();
  queue.launch(module["to_half"], {1, 200}, data, halves);
  queue.launch(module["to_bfloat"], {1, 200}, halves, bfloats);
  queue.launch(module["widen"], {1, 200}, bfloats, data);
  queue.discard(halves);
  queue.discard(bfloats);
  for (float& value : values) value = static_cast<float>(as_bfloat(3 * as_half(value)));
  EXPECT_TRUE(same_bytes(queue.read(data), values));
  EXPECT_EQ(queue.statistics().issued, 1U);
  EXPECT_FALSE(halves.has_storage());
}

TEST_F(Narrow, PackedIntegersAndAtomicsOfEveryWidth) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  const Kernel kernel = cuda(R"(
    #include <cuda_fp16.h>
    __global__ void k(unsigned* out, unsigned a, unsigned b, half* halves, double* wide, long long* least) {
      atomicAdd(halves + threadIdx.x % 3, __float2half(1));
      atomicAdd_block(wide, 0.25);
      atomicMin(least, -(long long)threadIdx.x << 33);
      __threadfence_block();
      if (threadIdx.x != 0) return;
      out[0] = __dp4a((int)a, (int)b, 1000);
      out[1] = __dp4a(a, b, 1u);
      out[2] = __byte_perm(a, b, 0x7520);
      out[3] = __vsubss4(a, b);
      out[4] = __brev(a);
      out[5] = __funnelshift_l(a, b, 8);
    })");
  const Buffer<unsigned> out = device.alloc<unsigned>(6);
  const Buffer<uint16_t> halves = device.upload(std::array<uint16_t, 4>{0, 0, 0x3c00, 77});
  const Buffer<double> wide = device.alloc<double>(1);
  const Buffer<int64_t> least = device.alloc<int64_t>(1);
  queue.launch(kernel, {1, 48}, out, 0x80ff0201U, 0x0103fe7fU, halves, wide, least);
  EXPECT_THAT(queue.read(out),
              ElementsAre(992, 1529, 0x01feff01, 0x80fc0482, 0x8040ff01, 0x03fe7f80));
  EXPECT_THAT(queue.read(halves), ElementsAre(0x4c00, 0x4c00, 0x4c40, 77));
  EXPECT_THAT(queue.read(wide), ElementsAre(12));
  EXPECT_THAT(queue.read(least), ElementsAre(-47 * (int64_t{1} << 33)));
}

TEST_F(Narrow, PtxThatMapsRegistersFusesOnCuda) {
  const Kernel kernel = cuda(R"(__global__ void k(unsigned* x) {
    asm("fns.b32 %0, %0, 0, %1;" : "+r"(x[threadIdx.x]) : "r"(1)); })");
  const Buffer<unsigned> x = device.upload(std::array{0x300U, 0x40U});
  const Batch batch = queue.batch();
  const auto launch = [&] { queue.launch(kernel, {1, 2}, x); };
  if (backend() != "cuda") {
    EXPECT_THAT(error_of(ErrorCode::kUnsupported, launch),
                HasSubstr("inline PTX, which needs 'cuda'"));
    return;
  }
  launch();
  launch();
  EXPECT_THAT(queue.read(x), ElementsAre(3, 1));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

}  // namespace
}  // namespace sarek::test
