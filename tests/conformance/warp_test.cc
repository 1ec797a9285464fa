// Warps of 32 on every device, and what is built on them.
#include <bit>
#include <numeric>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class Warps : public DeviceTest {
 protected:
  // Each thread gets `in`, its number `i` in the grid, `x` from there, and `put` for its results.
  std::vector<std::vector<int>> run(const std::string& head, const std::string& body,
                                    const Geometry& geometry) {
    constexpr size_t kMaxResults = 16;
    const Dim3 group = geometry.threads;
    in = random_values<int>(geometry.groups.x * group.x * group.y, -99, 99);
    const Buffer<int> out = device.alloc<int>(in.size() * kMaxResults);
    queue.launch(cuda(head + R"(
      __global__ void k(const int* in, int* out) {
        const int t = threadIdx.y * blockDim.x + threadIdx.x, lane = t % 32;
        const int i = blockIdx.x * blockDim.x * blockDim.y + t, x = in[i];
        out += 16 * i;
        const auto put = [&](int value) { *out++ = value; };)" +
                      body + "}"),
                 geometry, device.upload(in), out);
    const std::vector<int> all = queue.read(out);
    std::vector<std::vector<int>> results;
    for (auto first = all.begin(); first != all.end(); first += kMaxResults)
      results.emplace_back(first, first + kMaxResults);
    return results;
  }

  static void expect(const std::vector<int>& got, std::vector<int> wanted, int thread) {
    wanted.resize(got.size());
    if (HasFailure()) return;
    EXPECT_EQ(got, wanted) << "in thread " << thread;
  }
  int sum(int first, int count) const {
    return std::reduce(in.begin() + first, in.begin() + first + count);
  }
  int largest(int first, int count) const {
    return std::ranges::max(std::span(in).subspan(first, count));
  }
  // Of the lanes from `first` on.
  template <typename Test>
  int ballot(int first, int count, const Test& holds) const {
    unsigned votes = 0;
    for (int lane = 0; lane < count; ++lane) votes |= unsigned{holds(in[first + lane])} << lane;
    return static_cast<int>(votes);
  }

  std::vector<int> in;
};

TEST_F(Warps, ShuffleAndVote) {
  const auto got = run("", R"(
    put(__shfl_sync(~0u, x, x));
    put(__shfl_sync(~0u, x, 11, 8));
    put(__shfl_up_sync(~0u, x, 3, 16));
    put(__shfl_down_sync(~0u, (float)x, 5));
    put(__shfl_xor_sync(~0u, (long long)x << 30, 9) >> 30);
    put(__ballot_sync(~0u, x > 0));
    put(__any_sync(~0u, x > 95) + 2 * __all_sync(~0u, x > -95));
    put(__reduce_add_sync(~0u, x));
    put(__match_any_sync(~0u, x & 3));
    put(__syncthreads_count(x > 0));)",
                       {2, {16, 4}});
  for (int i = 0; i < std::ssize(got); ++i) {
    const int lane = i % 32;
    const int first = i - lane;
    const auto is_positive = [](int x) { return x > 0; };
    expect(
        got[i],
        {in[first + (in[i] & 31)], in[i / 8 * 8 + 3], in[i % 16 >= 3 ? i - 3 : i],
         in[lane < 27 ? i + 5 : i], in[i ^ 9], ballot(first, 32, is_positive),
         (largest(first, 32) > 95) + 2 * (ballot(first, 32, [](int x) { return x > -95; }) == -1),
         sum(first, 32), ballot(first, 32, [&](int x) { return (x & 3) == (in[i] & 3); }),
         static_cast<int>(std::ranges::count_if(std::span(in).subspan(i & -64, 64), is_positive))},
        i);
  }
}

TEST_F(Warps, MayBranchLoopAndReturnApart) {
  const auto got = run("", R"(
    __shared__ int cells[96];
    const unsigned present = t < 64 ? ~0u : 0xffff;
    const unsigned positive = __ballot_sync(present, x > 0);
    put(x > 0 ? __shfl_sync(positive, x, __ffs(positive) - 1) : 0);
    int total = x;
    for (int round = 0; round <= t / 32; ++round) total += __shfl_xor_sync(present, x, 1 << round);
    put(total);
    cells[t] = x;
    __syncwarp(present);
    put(cells[t ^ 7]);
    int votes = 0;
    for (int round = 0; round < 2; ++round) {
      unsigned left = present;
      for (int k = 0; k <= t % 2; ++k) votes += __popc(left = __ballot_sync(left, k < t % 2));
    }
    if (t > 31) put(votes + __shfl_sync(~0u, 0, 0)); else put(votes + __shfl_sync(~0u, t, 0));
    if (t / 32 == 1 || lane >= 8) return;
    put(__ballot_sync(0xff, x & 1));)",
                       {2, 80});
  for (int i = 0; i < std::ssize(got); ++i) {
    const int t = i % 80;
    const int first = i - t % 32;
    const unsigned positive = ballot(first, t < 64 ? 32 : 16, [](int x) { return x > 0; });
    int total = in[i];
    for (int round = 0; round <= t / 32; ++round) total += in[i - t + (t ^ 1 << round)];
    expect(got[i],
           {in[i] > 0 ? in[first + std::countr_zero(positive)] : 0, total, in[i - t + (t ^ 7)],
            t < 64 ? 32 : 16,
            t / 32 == 1 || t % 32 >= 8 ? 0
                                       : ballot(
                                             first, 8, [](int x) { return (x & 1) != 0; })},
           i);
  }
}

TEST_F(Warps, MeetingFromTwoArmsOfABranchNeedsNvidiasHardware) {
  const Kernel kernel = cuda(R"(__global__ void k(int* out) {
    if (threadIdx.x % 2) out[threadIdx.x] = __shfl_xor_sync(~0u, 1, 1);
    else out[threadIdx.x] = 10 * __shfl_xor_sync(~0u, 2, 1); })");
  const Buffer<int> out = device.alloc<int>(32);
  if (backend() != "cuda") {
    EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { queue.launch(kernel, {1, 32}, out); }),
                AllOf(HasSubstr("both arms of a branch"), HasSubstr(":2")));
    return;
  }
  queue.launch(kernel, {1, 32}, out);
  EXPECT_THAT(queue.read(out.view(0, 2)), ElementsAre(10, 2));
}

TEST_F(Warps, CooperativeGroupsAndCub) {
  const auto got = run(R"(
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cub/cub.cuh>
    namespace cg = cooperative_groups;)",
                       R"(
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto tile = cg::tiled_partition<8>(warp);
    put(cg::reduce(warp, x, cg::greater<int>()) + 1000 * warp.meta_group_rank());
    put(cg::inclusive_scan(tile, x) + 1000 * tile.ballot(x > 0));
    put(cg::this_grid().thread_rank());
    using Reduce = cub::BlockReduce<int, 64>;
    using Scan = cub::BlockScan<int, 64>;
    __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } storage;
    const int all = Reduce(storage.reduce).Sum(x, 50);
    put(t == 0 ? all : 0);
    block.sync();
    int before, total;
    Scan(storage.scan).ExclusiveSum(x, before, total);
    put(before), put(total);)",
                       {2, 64});
  for (int i = 0; i < std::ssize(got); ++i) {
    expect(got[i],
           {largest(i & -32, 32) + 1000 * (i / 32 % 2),
            sum(i & -8, i % 8 + 1) + 1000 * ballot(i & -8, 8, [](int x) { return x > 0; }), i,
            i % 64 == 0 ? sum(i, 50) : 0, sum(i & -64, i % 64), sum(i & -64, 64)},
           i);
  }
}

TEST_F(Warps, StayWholeInAFusedKernel) {
  const Module module = load(device, R"(
    __global__ void square(const int* x, int* y, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < n) y[i] = x[i] * x[i];
    }
    __global__ void sums(const int* y, int* z, int n) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      int total = i < n ? y[i] : 0;
      for (int step = 16; step > 0; step /= 2) total += __shfl_down_sync(~0u, total, step);
      if (i % 32 == 0) z[i / 32] = total;
    })");
  const std::vector<int> x = random_values(100, -30, 30);
  std::vector<int> expected(4);
  for (size_t i = 0; i < x.size(); ++i) expected[i / 32] += x[i] * x[i];
  for (int& total : expected) total *= total;
  const Buffer<int> y = device.alloc<int>(100);
  const Buffer<int> z = device.alloc<int>(4);
  const Batch batch = queue.batch();
  queue.launch(module["square"], cover(100, 20), device.upload(x), y, 100);
  queue.launch(module["sums"], cover(100, 64), y, z, 100);
  queue.launch(module["square"], {1, 4}, z, z, 4);
  EXPECT_EQ(queue.read(z), expected);
  EXPECT_EQ(queue.statistics().issued, 1U);
}

}  // namespace
}  // namespace sarek::test
