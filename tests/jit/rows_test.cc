// The rules for rows: a consumer with smaller groups, and on a GPU a producer that each group
// recomputes.
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kRowKernels = R"(
#define KERNEL(name) extern "C" __global__ void name(const float* x, const float* w, float* out, int n)
#define EACH for (int i = threadIdx.x; i < n; i += blockDim.x)
KERNEL(norm) {
  __shared__ float part[64];
  part[threadIdx.x] = x[blockIdx.x * n + threadIdx.x];
  __syncthreads();
  EACH out[blockIdx.x * n + i] = x[blockIdx.x * n + i] * part[(i + gridDim.x) % blockDim.x];
}
KERNEL(gappy) { EACH if (i != 7) out[i] = x[i]; }
KERNEL(choosy) { EACH if (x[i] > 0) out[i] = x[i]; }
KERNEL(accumulating) { EACH out[i] += x[i]; }
KERNEL(dot) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i] * w[row + i];
  out[row] = sum;
}
KERNEL(row_sums) {
  float sum = blockDim.x;
  for (int i = 0; i < n; ++i) sum += x[blockIdx.x * n + i] * w[i + threadIdx.x];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}
KERNEL(product) { const int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = x[i] * w[i]; }
)";

class Rows : public Fusion {
 protected:
  void open(bool is_gpu) {
    setenv("SAREK_RACES", "1", 1);
    setenv("SAREK_SHUFFLE", "7", 1);
    use(is_gpu ? open_as_gpu("interpreter") : Device::open("interpreter"));
    module.emplace(load(device, kRowKernels));
  }
};

TEST_F(Rows, AConsumerWithSmallerGroupsTakesTheFirstThreads) {
  open(false);
  const auto pair = [&](uint64_t launches, const char* because, int groups) {
    expect(launches, because, [&] {
      launch("norm", {5, 64}, a, b, t, 100);
      launch("row_sums", {groups, 24}, t, b, out, 100 * 5 / groups);
    });
  };
  pair(1, "(group)", 5);
  pair(2, "flow dependence", 4);
}

TEST_F(Rows, EachGroupOfAGpuRecomputesANorm) {
  const auto layer = [&] {
    launch("norm", {1, 64}, a, b, temporary, 100);
    launch("dot", {3, 64}, temporary, a, t, 100);
    launch("dot", {2, 64}, temporary.view(4), b, u, 96);
    launch("product", {2, 64}, t, u, out, 0);
    queue.discard(temporary);
  };
  open(true);
  expect(1, "each group of dot recomputes norm's store", layer);
  open(false);
  expect(2, "not fused norm + dot", layer);
}

TEST_F(Rows, ARecomputedNormIsStillStoredOnce) {
  open(true);
  expect(1, "(horizontal)", [&] {
    launch("norm", {1, 64}, a, b, t, 100);
    launch("dot", {3, 64}, t, a, u, 100);
    launch("dot", {2, 64}, t, b, out, 100);
  });
}

TEST_F(Rows, ANormIsRecomputedOnlyIfThatGivesWhatItStored) {
  open(true);
  const auto pair = [&](const char* because, const char* producer, int threads, int count,
                        const Buffer<float>* result) {
    SCOPED_TRACE(because);
    expect(2, because, [&] {
      launch(producer, {1, 64}, a, b, t, 100);
      launch("dot", {3, threads}, t, b, *result, count);
    });
  };
  pair("has not put there", "norm", 64, 101, &out);
  pair("may overwrite the bytes of norm's load", "norm", 64, 100, &a);
  pair("their groups differ in shape", "norm", 32, 100, &out);
  pair("does not store one run", "gappy", 64, 100, &out);
  pair("does not store one run", "choosy", 64, 100, &out);
  pair("may overwrite the bytes of accumulating's load", "accumulating", 64, 100, &out);
  // A later member is held to the same.
  expect(2, "may overwrite", [&] {
    launch("norm", {1, 64}, a, b, t, 100);
    launch("dot", {3, 64}, t, b, out, 100);
    launch("product", {2, 64}, b, b, a, 0);
  });
}

}  // namespace
}  // namespace sarek::test
