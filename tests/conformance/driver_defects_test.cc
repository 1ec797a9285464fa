// Kernels that some driver gets wrong, or crashes on, if it is given them as they are.
#include <cmath>
#include <numeric>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class DriverDefects : public DeviceTest {
 protected:
  // Runs first(t, x) and second(out, t, x) as one launch.
  std::vector<float> fused(const std::string& source, const std::vector<float>& inputs) {
    const Module module = load(device, source);
    const Buffer<float> x = device.upload(inputs);
    const Buffer<float> t = device.alloc<float>(inputs.size());
    const Buffer<float> out = device.upload(std::vector<float>(inputs.size(), 100));
    Queue own(device);
    const Batch batch = own.batch();
    own.launch(module["first"], {1, inputs.size()}, t, x);
    own.launch(module["second"], {1, inputs.size()}, out, t, x);
    own.discard(t);
    std::vector<float> results = own.read(out);
    EXPECT_EQ(own.statistics().issued, 1U);
    return results;
  }
};

TEST_F(DriverDefects, AnIntegerAtomicTakesTheBitsOfAForwardedFloat) {
  EXPECT_THAT(fused(R"(
    __global__ void first(float* t, const float* x) { t[threadIdx.x] = x[threadIdx.x] - 10; }
    __global__ void second(float* out, const float* t, const float* x) {
      const float v = t[threadIdx.x];
      if (__float_as_int(v) >= 0) atomicMin((int*)out, __float_as_int(v));
      else atomicMax((unsigned*)out, __float_as_uint(v));
      if (v == 5) {
        atomicXor((unsigned*)out + 1, __float_as_uint(v) ^ __float_as_uint(100));
        atomicCAS((int*)out + 2, __float_as_int(v * 20), __float_as_int(-v));
        atomicAnd((int*)out + 3, __float_as_int(v + 59));
      }
    })",
                    {12, 3, 15, 9}),
              ElementsAre(-7, 5, -5, 64));
}

TEST_F(DriverDefects, AZeroThatACompilerDerivesKeepsItsArithmetic) {
  for (const std::string zero :
       {"threadIdx.y", "(int)(threadIdx.x >> 20)", "__int_as_float(blockDim.z - 1)"}) {
    const std::vector<float> results =
        fused("__global__ void first(float* t, const float* x) { t[threadIdx.x] = " + zero + R"(; }
        __global__ void second(float* out, const float* t, const float* x) {
          const int i = threadIdx.x;
          out[i] = i < 2 ? t[i] * x[i] : i == 2 ? t[i] + x[i] : x[i] < t[i] ? x[i] : t[i];
        })",
              {-3, INFINITY, -0.0F, -0.0F});
    EXPECT_TRUE(std::isnan(results[1])) << zero;
    EXPECT_TRUE(same_bytes<float>({results[0], results[2], results[3]}, {-0.0F, 0, 0})) << zero;
  }
}

TEST_F(DriverDefects, AStoreWaitsForTheLoadsBeforeItsBarrier) {
  const Module module = load(device, R"(
    kernel void mirror(global const int* a, global int* t) {
      t[get_global_id(0)] = a[get_group_id(0) * 256 + 255 - get_local_id(0)];
    }
    kernel void copy_back(global const int* t, global int* a) {
      a[get_global_id(0)] = t[get_global_id(0)];
    })",
                             Language::kOpenCl);
  std::vector<int> values(256);
  std::iota(values.begin(), values.end(), 0);
  const Buffer<int> a = device.upload(values);
  const Buffer<int> t = device.alloc<int>(256);
  const Batch batch = queue.batch();
  queue.launch(module["mirror"], {1, 256}, a, t);
  queue.launch(module["copy_back"], {1, 256}, t, a);
  queue.discard(t);
  std::ranges::reverse(values);
  EXPECT_EQ(queue.read(a), values);
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(DriverDefects, ThreadsMayGoRoundALoopWithABarrierUnequallyOften) {
  for (const std::string loop :
       {"for (int i = 0; i < rounds + id; ++i) { if (i < rounds) __syncthreads(); ++count; }",
        "do { if (count < rounds) __syncthreads(); } while (++count < rounds + id);",
        "for (;;) { if (count >= id) __syncthreads(); if (++count == rounds + id) break; }"}) {
    const Kernel kernel =
        cuda("__global__ void k(int* out, int rounds) { int id = threadIdx.x, count = 0;" + loop +
             "out[id] = count; }");
    const Buffer<int> out = device.alloc<int>(12);
    queue.launch(kernel, {1, 12}, out, 2);
    EXPECT_THAT(queue.read(out), ElementsAre(2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)) << loop;
  }
}

TEST_F(DriverDefects, AGroupOfAnyWidthLeavesALoopTogether) {
  const Kernel kernel = cuda(R"(__global__ void k(const int* done, int* out) {
    int round = 1;
    for (; round < 50; ++round) {
      __syncthreads();
      if (done[round]) break;
    }
    out[threadIdx.y * blockDim.x + threadIdx.x] = round;
  })");
  const Buffer<int> done = device.upload(std::vector(50, 1));
  for (const Dim3 threads : {Dim3(20), Dim3(1), Dim3(33), Dim3(5, 3), Dim3(9, 4)}) {
    const Buffer<int> out = device.alloc<int>(threads.x * threads.y);
    queue.launch(kernel, {1, threads}, done, out);
    EXPECT_THAT(queue.read(out), Each(1)) << threads.x << " x " << threads.y;
  }
}

TEST_F(DriverDefects, BytesAndShortsDivide) {
  const Buffer<int8_t> out = device.alloc<int8_t>(4);
  queue.launch(opencl(R"(kernel void k(global char* out, char a, char b, short c) {
    out[0] = a / b; out[1] = a % b; out[2] = (uchar)a / (uchar)b; out[3] = c / (short)b;
  })"),
               {1, 1}, out, int8_t{-9}, int8_t{2}, int16_t{-200});
  EXPECT_THAT(queue.read(out), ElementsAre(-4, -1, 123, -100));
}

TEST_F(DriverDefects, AnArrayIsAlignedForItsWidestAccess) {
  const Buffer<int64_t> out = device.alloc<int64_t>(4);
  queue.launch(cuda(R"(__global__ void k(long long* out, int n) {
    char first[3];
    union { unsigned words[8]; long long pairs[4]; } both;
    for (int i = 0; i < n; ++i) first[i % 3] = both.words[i] = i;
    out[threadIdx.x] = both.pairs[threadIdx.x] + first[threadIdx.x % 3];
  })"),
               {1, 4}, out, 8);
  EXPECT_THAT(queue.read(out), ElementsAre(0x100000006, 0x300000009, 0x500000009, 0x70000000c));
}

TEST_F(DriverDefects, TheLastGroupSeesWhatTheOthersWroteBeforeTheirFence) {
  const Kernel kernel = cuda(R"(__global__ void k(int* partial, unsigned* ticket, int* total) {
    if (threadIdx.x != 0) return;
    partial[blockIdx.x] = blockIdx.x;
    __threadfence();
    if (atomicAdd(ticket, 1) != gridDim.x - 1) return;
    __threadfence();
    int sum = 0;
    for (unsigned i = 0; i < gridDim.x; ++i) sum += partial[i];
    *total = sum;
  })");
  const Buffer<int> total = device.alloc<int>(1);
  queue.launch(kernel, {200, 8}, device.alloc<int>(200), device.alloc<unsigned>(1), total);
  EXPECT_EQ(queue.read(total)[0], 199 * 100);
}

}  // namespace
}  // namespace sarek::test
