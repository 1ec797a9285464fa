// CUDA's wmma. The numbers are small and whole, so that every order of summation is exact.
#include "absl/strings/str_replace.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

// Each of two warps multiplies two pairs of tiles. The third has no work.
constexpr const char* kProduct = R"(
#include <mma.h>
using namespace nvcuda;
__global__ void k(const int* numbers, int* out) {
  __shared__ __align__(32) $FACTOR cells[2048];
  __shared__ __align__(32) $SUM sums[512];
  for (int i = threadIdx.x; i < 2048; i += blockDim.x) cells[i] = numbers[i];
  for (int i = threadIdx.x; i < 512; i += blockDim.x) sums[i] = numbers[i];
  __syncthreads();
  const int warp = threadIdx.x / 32;
  if (warp == 2) return;
  wmma::fragment<wmma::matrix_a, $M, $N, 16, $FACTOR, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, $M, $N, 16, $FACTOR, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, $M, $N, 16, $SUM> c;
  wmma::load_matrix_sync(c, sums + 256 * warp, $M, wmma::mem_col_major);
  for (int k = 0; k < 32; k += 16) {
    wmma::load_matrix_sync(a, cells + 1024 * warp + k, 32);
    wmma::load_matrix_sync(b, cells + k, 32);
    wmma::mma_sync(c, a, b, c);
  }
  for (int i = 0; i < c.num_elements; ++i) c.x[i] += c.x[i];
  wmma::store_matrix_sync(sums + 256 * warp, c, $N, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x % 32; i < 256; i += 32) out[256 * warp + i] = (float)sums[256 * warp + i];
})";

class Matrices : public DeviceTest {
 protected:
  void check(const char* factor, const char* sum, int m, const char* described) {
    const int n = 256 / m;
    const Kernel kernel = cuda(absl::StrReplaceAll(kProduct, {{"$FACTOR", factor},
                                                              {"$SUM", sum},
                                                              {"$M", std::to_string(m)},
                                                              {"$N", std::to_string(n)}}));
    const std::vector<int> numbers = random_values(2048, factor[0] == 'u' ? 0 : -5, 5);
    const Buffer<int> out = device.alloc<int>(512);
    const auto launch = [&] { queue.launch(kernel, {1, 96}, device.upload(numbers), out); };
    if (backend() == "opencl" || backend() == "hip") {
      EXPECT_THAT(error_of(ErrorCode::kUnsupported, launch), HasSubstr(described));
      return;
    }
    try {
      launch();
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(described));
      // Set where the device is known to have all but bfloat16.
      if (is_host() || (std::getenv("SAREK_TEST_MATRICES") != nullptr && factor[0] != 'n')) throw;
      GTEST_SKIP() << error.what();
    }
    std::vector<int> expected(512);
    for (int i = 0; i < 512; ++i) {
      const int warp = i / 256;
      const int row = i % 256 / n;
      int total = numbers[256 * warp + i % n * m + row];
      for (int k = 0; k < 32; ++k)
        total += numbers[1024 * warp + 32 * row + k] * numbers[32 * (i % n) + k];
      expected[i] = 2 * total;
    }
    EXPECT_EQ(queue.read(out), expected);
  }
};

TEST_F(Matrices, HalvesSumInFloat) {
  check("half", "float", 16, "16x16x16 f16 x f16 + f32 -> f32");
}
TEST_F(Matrices, HalvesSumInHalf) { check("half", "half", 32, "32x8x16 f16 x f16 + f16 -> f16"); }
TEST_F(Matrices, Bytes) { check("signed char", "int", 8, "8x32x16 i8 x i8 + i32 -> i32"); }
TEST_F(Matrices, UnsignedBytes) { check("unsigned char", "int", 16, "16x16x16 u8 x u8 + i32"); }
TEST_F(Matrices, Bfloats) { check("nv_bfloat16", "float", 16, "bf16 x bf16 + f32"); }

TEST_F(Matrices, AKernelThatNeverMultipliesNeedsNoConfiguration) {
  const Kernel transpose = cuda(R"(
    #include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(const float* in, float* out) {
      fragment<accumulator, 16, 16, 16, float> tile;
      load_matrix_sync(tile, in, 16, mem_row_major);
      store_matrix_sync(out, tile, 16, mem_col_major);
    })");
  const std::vector<float> in = random_values(256, -1.F, 1.F);
  std::vector<float> expected(256);
  for (int i = 0; i < 256; ++i) expected[i] = in[i % 16 * 16 + i / 16];
  const Buffer<float> out = device.alloc<float>(256);
  queue.launch(transpose, {1, 32}, device.upload(in), out);
  EXPECT_EQ(queue.read(out), expected);
}

}  // namespace
}  // namespace sarek::test
