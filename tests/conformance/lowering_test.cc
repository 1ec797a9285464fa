// What some back end's language or API cannot say directly.
#include <numeric>

#include "absl/strings/str_cat.h"
#include "tests/support/random_runs.h"

namespace sarek::test {
namespace {

class Lowering : public AgainstInterpreter {
 protected:
  // `body` belongs to k(int* a, int* b, int n). Thread `t` of group `g` is number `i` of 192.
  void expect_as_interpreted(const std::string& body, std::initializer_list<int> ns = {0, 37, 64}) {
    const std::string source =
        "__global__ void k(int* a, int* b, int n) { int t = threadIdx.x, g = blockIdx.x, i = g * "
        "64 + t;" +
        body + "}";
    const auto run = [&](const Device& on, const Kernel& kernel, int n) {
      Queue own(on);
      const Buffer<int> data = on.upload(random_values(1024, 0, 1 << 20));
      own.launch(kernel, {3, 64, 1000}, data, data.view(512), n);
      return own.read(data);
    };
    const Kernel tested = cuda(source);
    const Kernel interpreted = load(reference, source)["k"];
    for (const int n : ns)
      EXPECT_TRUE(same_bytes(run(device, tested, n), run(reference, interpreted, n)))
          << "n = " << n << body;
  }
};

TEST_F(Lowering, ThreadsReturnBeforeBarriers) {
  // With nobody left, this loop would never end.
  expect_as_interpreted(R"(__shared__ int s[64];
    if (t >= n) return;
    s[t] = a[i];
    for (int left = n; left != 1; left = (left + 1) / 2) {
      __syncthreads();
      if (t < left / 2) s[t] += s[t + (left + 1) / 2];
    }
    __syncthreads();
    b[i] = s[0];)");
  expect_as_interpreted(R"(__shared__ int s[64];
    if (g == 1) return;
    s[t] = a[i];
    if (n > 5) { if (a[i] % 3 == 0) return; __syncthreads(); b[i] = s[63 - t]; })");
}

TEST_F(Lowering, ThreadsReturnInsideBarrierLoops) {
  expect_as_interpreted(R"(__shared__ int s[64];
    s[t] = a[i];
    for (int round = 0;; ++round) {
      __syncthreads();
      int other = s[(t + round) % 64];
      if (round == t % 7 + n % 3) { b[i] = other; return; }
      __syncthreads();
      s[t] += other;
    })");
  expect_as_interpreted(R"(__shared__ int s[64];
    if (t < n) { s[t] = 1; __syncthreads(); b[i] = s[63 - t]; } else { s[t] = a[i]; return; }
    for (int k = 0; k < a[g] % 4; ++k) { __syncthreads(); if (k == 2) break; b[i] += k; })");
}

TEST_F(Lowering, BarriersLieBehindBranchesOnData) {
  expect_as_interpreted("for (int k = 0; k < a[i] % 3; ++k) { __syncthreads(); b[i] += k; }", {0});
  expect_as_interpreted("for (int k = 0; k < a[g] % 3 + n; ++k) { __syncthreads(); b[i] += k; }",
                        {1});
  expect_as_interpreted(R"(__shared__ int s[64];
    __syncthreads();
    int own = a[i] + 5;
    if ((a[i + 2] + t & 7) == 7) { b[i] += own; return; }
    for (int k = 0; k < n; ++k) for (int j = 0; j < (a[0] & 1) + 1; ++j) { s[t] = own; __syncthreads(); __syncthreads(); })",
                        {3});
}

TEST_F(Lowering, WhatACompilerCanSeeThroughStillCompiles) {
  expect_as_interpreted(R"(__shared__ int s[64];
    if (blockDim.x != 64 || blockDim.y != 1) return;
    s[t] = n; __syncthreads();
    b[i] = s[63] + (blockDim.x > 64 ? s[64] : 0) + __float_as_int(fabsf(sqrtf(-(float)n)));)",
                        {0});
}

TEST_F(Lowering, OneOfSeveralNarrowStoresWins) {
  if (is_described_as("Oclgrind"))
    GTEST_SKIP() << "the kernel has a race, which CUDA defines this far";
  expect_as_interpreted(
      "__shared__ unsigned char flag; flag = 1 << t % 8; __syncthreads(); b[i] = __popc(flag);",
      {0});
}

TEST_F(Lowering, ABarrierPublishesStoresToBuffers) {
  expect_as_interpreted("b[i] = a[i] + n; __syncthreads(); a[i] = b[i ^ 63];");
}

TEST_F(Lowering, ExitsLeaveSeveralLoops) {
  expect_as_interpreted(R"(int sum = 0;
    for (int x = 0; x < 6; ++x) {
      for (int y = 0; y < n; ++y) {
        if (y == x) continue;
        switch ((a[i] >> y % 8) & 7) { case 0: continue; case 1: if (x > 3) { b[i] = -sum; return; } case 2: break; default: sum += y; }
        if (sum > 300 + t) break;
        sum ^= x;
      }
      if (sum % 5 == 0) continue;
      sum += 3;
    }
    b[i] = sum;)");
}

TEST_F(Lowering, PointersSwapCompareAndCrossAddressSpaces) {
  expect_as_interpreted(R"(__shared__ int s[2][64], u[64];
    int own[2] = {t, n}, *from = s[0], *to = u;
    from[t] = a[i];
    for (int k = 0; k < n % 5; ++k) { __syncthreads(); to[t] = from[t ^ 1] + k; int* was = from; from = to; to = was; }
    int* any = t % 3 == 0 ? own + 1 : t % 3 == 1 ? b + i : from + t;
    *any += 5;
    int* maybe = t > n ? nullptr : any;
    a[i] = *any + own[1] + (maybe ? 100 : 0) + (any == own + 1) * 1000 + (a + 512 + i == any) * 2000 + (b - a) + (to < to + 1);)");
}

TEST_F(Lowering, ArraysAreAccessedAtOtherWidths) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  expect_as_interpreted(
      R"(__shared__ unsigned char bytes[64]; __shared__ short shorts[64]; __shared__ double wide[64];
    extern __shared__ float dynamic[]; extern __shared__ int twin[];
    long own[2] = {a[i] * -77777L, 5}; signed char small[3] = {1, -2, (signed char)a[i]};
    bytes[t] = a[i]; shorts[t] = a[i]; ((int*)wide)[2 * t] = a[i]; ((int*)wide)[2 * t + 1] = 0x40000000 + t; dynamic[t] = t;
    ((short*)(dynamic + 64))[t] = -t; ((char*)own)[t % 16] = -3;
    __syncthreads();
    b[i] = bytes[63 - t] + shorts[t ^ 1] + (int)(wide[t ^ 2] * 1e6) + twin[t ^ 3] + twin[64 + t / 2] + (int)(own[0] >> 9) + own[1] + small[t % 3];)");
}

TEST_F(Lowering, AStoreOfOneTypeIsSeenByALoadOfAnother) {
  expect_as_interpreted(
      "b[i] = n; ((float*)a)[512 + i] = t; int seen = b[i]; ((short*)b)[2 * i] = 9; a[i] = seen + "
      "b[i];");
}

TEST_F(Lowering, AtomicsOfEveryWidthAndSpace) {
  if (!has_64_bit_atomics()) GTEST_SKIP() << "the device has no 64-bit atomics";
  expect_as_interpreted(
      R"(__shared__ float real; __shared__ long long wide[2]; __shared__ int mixed[2];
    int own = t;
    if (t == 0) { real = 0; wide[0] = wide[1] = 0; mixed[0] = mixed[1] = 0; }
    __syncthreads();
    atomicAdd(&real, t); atomicMin(&wide[0], -a[i] * 9999LL); atomicXor(&wide[1], a[i] * 77777LL); atomicAdd(&own, n);
    atomicMin(&mixed[0], 5 - t); atomicMax((unsigned*)&mixed[1], 5u - t);
    atomicSub((unsigned long long*)b + 200, 1ull << 33); atomicMax((long long*)b + 201, (long long)a[i] << 40);
    __syncthreads();
    b[i] = (int)real + (int)(wide[0] / 3 ^ wide[1] >> 7) + own + mixed[0] + mixed[1];)",
      {3});
}

TEST_F(Lowering, AMisalignedAccessGoesByteByByte) {
  const Buffer<uint8_t> bytes = device.upload(std::array<uint8_t, 8>{1, 2, 3, 4, 5, 6, 7, 8});
  queue.launch(
      load(device, R"(sarek_ir 1 kernel "k" { param %0 "p" global_ptr var %1 "" u32 var %2 "" u32
    %1 = load.u32(offset(%0, i32(1), 1)) align 1
    store(offset(%0, i32(3), 1), add(%1, u32(16))) align 1
    %2 = atomic.add(%0, u32(1)) %2 = atomic.add(%0, u32(1)) })",
           Language::kIr)["k"],
      {1, 1}, bytes);
  EXPECT_THAT(queue.read(bytes), ElementsAre(3, 2, 3, 18, 3, 4, 5, 8));
}

TEST_F(Lowering, ALoopCounterWrapsOnlyWhereItReallyDoes) {
  const Kernel kernel = cuda(
      "__global__ void k(int* out, int from, int to) { int n = 0; for (int i = from; i < to; i += "
      "1 << 29) { if (++n == 9) break; } *out = n; }");
  const Buffer<int> out = device.alloc<int>(2);
  queue.launch(kernel, {1, 1}, out, 0, 1 << 30);
  queue.launch(kernel, {1, 1}, out.view(1), 0, INT32_MAX);
  EXPECT_THAT(queue.read(out), ElementsAre(2, 9));
}

TEST_F(Lowering, RestrictIsDroppedWhereTheLaunchBreaksIt) {
  const Kernel kernel = cuda(
      "__global__ void k(int* __restrict__ a, int* __restrict__ b) { *a = 1; *b = 2; a[1] = *a; }");
  const Buffer<int> data = device.alloc<int>(6);
  queue.launch(kernel, {1, 1}, data.view(0, 2), data.view(2, 1));
  queue.launch(kernel, {1, 1}, data.view(4), data.view(4));
  EXPECT_THAT(queue.read(data), ElementsAre(1, 1, 2, 0, 2, 2));
}

TEST_F(Lowering, ManyArgumentsOfMixedSizesArrive) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  std::string parameters;
  std::string body;
  std::vector<Argument> arguments;
  std::vector<double> expected;
  const Buffer<double> out = device.alloc<double>(24);
  std::vector<Buffer<double>> views(out.size());
  for (int i = 0; i < std::ssize(views); ++i) {
    const char* type = std::array{"signed char", "double", "short", "bool", "long", "float"}[i % 6];
    absl::StrAppend(&parameters, i == 0 ? "" : ", ", type, " s", i, ", double* p", i);
    absl::StrAppend(&body, "*p", i, " = s", i, ";");
    const int value = i % 6 == 3 ? 1 : -i;
    arguments.insert(arguments.end(), {value, views[i] = out.view(i, 1)});
    expected.push_back(value);
  }
  queue.launch(cuda(absl::StrCat("__global__ void k(", parameters, ") {", body, "}")), {1, 1},
               arguments);
  queue.launch(cuda("__global__ void k() {}"), {1, 1});
  EXPECT_EQ(queue.read(out), expected);
}

TEST_F(Lowering, AGridMayHaveMoreThan65535Groups) {
  const Kernel kernel = cuda(
      "__global__ void k(int* out) { int i = (blockIdx.y * gridDim.x + blockIdx.x) * 2 + "
      "threadIdx.x; out[i] = i; }");
  std::vector<int> expected(size_t{70001} * 4);
  std::iota(expected.begin(), expected.end(), 0);
  const bool allows_tall = device.info().limits.groups[1] > 65535;
  for (const Dim3 groups : {Dim3(70001, 2), allows_tall ? Dim3(2, 70001) : Dim3(140002)}) {
    const Buffer<int> out = device.alloc<int>(expected.size());
    queue.launch(kernel, {groups, 2}, out);
    EXPECT_TRUE(same_bytes(queue.read(out), expected));
  }
}

TEST_F(Lowering, AGroupMayBeAsLargeAsTheLimitsSay) {
  const Kernel kernel = cuda(R"(__global__ void __launch_bounds__(128) k(int* out, int last) {
    extern __shared__ int s[];
    s[last - threadIdx.x] = threadIdx.x; __syncthreads(); out[threadIdx.x] = s[last - (blockDim.x - 1 - threadIdx.x)]; })");
  const Buffer<int> out = device.alloc<int>(1024);
  const DeviceLimits& limits = device.info().limits;
  const size_t words = std::min<size_t>(limits.shared_bytes / 4 - 16, 15000);
  for (const size_t threads : {128U, std::min(limits.threads[0], 1024U)}) {
    queue.launch(kernel, {1, threads, 4 * words}, out, words - 1);
    EXPECT_THAT(queue.read(out.view(0, 2)), ElementsAre(threads - 1, threads - 2));
  }
}

// Debian's lavapipe cannot run these. Then a fault is right, and a wrong sum is not.
TEST_F(Lowering, ALongLoopIsRunWholeOrReported) {
  const Kernel kernel = cuda(R"(__global__ void k(unsigned* out, int outer, int inner) {
    unsigned hash = 0;
    for (int i = 0; i < outer; ++i) for (int j = 0; j < inner; ++j) hash = hash * 31 + j;
    *out = hash;
    if (hash != 1) return;
    out[1] = 1; })");
  const Buffer<uint32_t> out = device.alloc<uint32_t>(2);
  for (const auto& [outer, inner] : {std::pair(1, 1000), {1, 70000}, {300, 300}, {20, 20}}) {
    uint32_t hash = 0;
    for (int i = 0; i < outer * inner; ++i) hash = hash * 31 + i % inner;
    queue.launch(kernel, {1, 1}, out, outer, inner);
    try {
      EXPECT_EQ(queue.read(out)[0], hash) << outer << " x " << inner;
    } catch (const Error& error) {
      EXPECT_TRUE(is_described_as("llvmpipe") && outer * inner > 65535);
      EXPECT_EQ(error.code(), ErrorCode::kFault);
      EXPECT_THAT(error.what(), AllOf(HasSubstr("kernel 'k'"), HasSubstr("silently ends loops")));
    }
  }
}

TEST_F(Lowering, TwoLoopsThatEachFitADriversLimitDoNotFailTogether) {
  const Kernel kernel = cuda(
      "__global__ void k(unsigned* x, int n) { unsigned h = x[threadIdx.x]; for (int i = 0; i < n; "
      "++i) h = h * 31 + i; x[threadIdx.x] = h; }");
  const Buffer<uint32_t> data = device.alloc<uint32_t>(1);
  const Batch batch = queue.batch();
  uint32_t hash = 0;
  for (int i = 0; i < 80000; ++i) hash = hash * 31 + i % 40000;
  queue.launch(kernel, {1, 1}, data, 40000);
  queue.launch(kernel, {1, 1}, data, 40000);
  EXPECT_THAT(queue.read(data), ElementsAre(hash));
  EXPECT_EQ(queue.statistics().issued,
            is_described_as(" 22.") && is_described_as("llvmpipe") ? 2U : 1U);
}

}  // namespace
}  // namespace sarek::test
