// What kernels take from cuRAND, CUB, libcu++ and OpenCL's extensions.
#include <numeric>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

using DeviceLibraries = DeviceTest;

// The expected values are what NVIDIA's headers give when compiled for the host.
TEST_F(DeviceLibraries, RandomNumbersAreCurands) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  const Kernel kernel = cuda(R"(#include <curand_kernel.h>
    template <typename State> __device__ void draw(int sequence, unsigned* bits, float* reals) {
      State s;
      curand_init(0x123456789abull, sequence, 77, &s);
      bits[0] = curand(&s);
      skipahead(123456789, &s);
      bits[1] = curand(&s);
      reals[0] = curand_uniform(&s);
      reals[1] = curand_normal(&s);
      reals[2] = curand_normal(&s);
      bits[2] = curand(&s);
    }
    __global__ void k(int sequence, unsigned* bits, float* reals) {
      draw<curandState>(sequence, bits, reals);
      draw<curandStatePhilox4_32_10_t>(sequence, bits + 3, reals + 3);
      draw<curandStateMRG32k3a>(sequence, bits + 6, reals + 6);
    })");
  const Buffer<uint32_t> bits = device.alloc<uint32_t>(9);
  const Buffer<float> reals = device.alloc<float>(9);
  queue.launch(kernel, {1, 1}, 1000003, bits, reals);
  EXPECT_THAT(queue.read(bits),
              ElementsAre(600623879, 2827167746, 4135866541, 1903995997, 2611016579, 2815628357,
                          2500630255, 1047344135, 4152863274));
  EXPECT_THAT(queue.read(reals),
              ::testing::Pointwise(::testing::FloatNear(2e-5F),
                                   {0.2833056F, -0.7301303F, 0.6815766F, 0.4722304F, -0.2665093F,
                                    -0.1093249F, 0.2295648F, -0.1426436F, -0.6171378F}));
}

TEST_F(DeviceLibraries, CubLoadsSortsExchangesAndStores) {
  const Kernel kernel = cuda(R"(#include <cub/cub.cuh>
    __global__ void k(const float* in, int count, float* sorted, int* places) {
      using Load = cub::BlockLoad<float, 64, 3, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
      using Sort = cub::BlockRadixSort<float, 64, 3, int>;
      using Exchange = cub::BlockExchange<int, 64, 3>;
      using Store = cub::BlockStore<float, 64, 3, cub::BLOCK_STORE_TRANSPOSE>;
      __shared__ union { Load::TempStorage load; Sort::TempStorage sort; Exchange::TempStorage exchange; Store::TempStorage store; } room;
      float keys[3];
      int from[3];
      for (int i = 0; i < 3; ++i) from[i] = 3 * threadIdx.x + i;
      Load(room.load).Load(in, keys, count, -1e9f);
      __syncthreads();
      Sort(room.sort).SortDescending(keys, from);
      __syncthreads();
      Exchange(room.exchange).BlockedToStriped(from, from);
      cub::StoreDirectStriped<64>(threadIdx.x, places, from, count);
      __syncthreads();
      Store(room.store).Store(sorted, keys, count);
    })");
  std::vector<float> keys;
  for (const int key : random_values(170, -40, 40)) keys.push_back(static_cast<float>(key) / 4);
  const Buffer<float> sorted = device.alloc<float>(keys.size());
  const Buffer<int> places = device.alloc<int>(keys.size());
  queue.launch(kernel, {1, 64}, device.upload(keys), 170, sorted, places);
  std::vector<int> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int at) { return keys[at]; });
  std::ranges::sort(keys, std::greater());
  EXPECT_EQ(queue.read(sorted), keys);
  EXPECT_EQ(queue.read(places), order);
}

TEST_F(DeviceLibraries, AtomicsBarriersAndPipelines) {
  const Kernel kernel = cuda(R"(#include <cooperative_groups.h>
    #include <cuda/atomic>
    #include <cuda/barrier>
    #include <cuda/pipeline>
    __global__ void k(const int* in, int* out, cuda::atomic<int, cuda::thread_scope_device>* sum, int* most) {
      __shared__ int tile[2][64];
      __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
      __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 1> state;
      const auto block = cooperative_groups::this_thread_block();
      if (threadIdx.x == 0) init(&barrier, block.size()), *sum = 0;
      block.sync();
      cuda::memcpy_async(block, tile[0], in, sizeof(tile[0]), barrier);
      barrier.arrive_and_wait();
      auto pipeline = cuda::make_pipeline(block, &state);
      pipeline.producer_acquire();
      cuda::memcpy_async(block, tile[1], in + 64, sizeof(tile[1]), pipeline);
      pipeline.producer_commit();
      pipeline.consumer_wait();
      const int x = out[threadIdx.x] = tile[0][63 - threadIdx.x] * tile[1][threadIdx.x ^ 33];
      pipeline.consumer_release();
      sum->fetch_add(x, cuda::memory_order_relaxed);
      cuda::atomic_ref<int, cuda::thread_scope_device>(*most).fetch_max(x);
    })");
  const std::vector<int> in = random_values(128, -99, 99);
  const Buffer<int> out = device.alloc<int>(64);
  const Buffer<int> sum = device.alloc<int>(1);
  const Buffer<int> most = device.alloc<int>(1);
  queue.launch(kernel, {1, 64}, device.upload(in), out, sum, most);
  std::vector<int> expected(64);
  for (size_t i = 0; i < 64; ++i) expected[i] = in[63 - i] * in[64 + (i ^ 33)];
  EXPECT_EQ(queue.read(out), expected);
  EXPECT_THAT(queue.read(sum), ElementsAre(std::reduce(expected.begin(), expected.end())));
  EXPECT_THAT(queue.read(most), ElementsAre(std::ranges::max(expected)));
}

TEST_F(DeviceLibraries, OpenClsDotProductsAndBallots) {
  const Buffer<int> out = device.alloc<int>(9);
  const Module module = load(device, R"(kernel void k(global int* out, uint a, uint b) {
      const int lane = get_sub_group_local_id();
      const uint4 thirds = sub_group_ballot(lane % 3 == 0);
      const int before = sub_group_ballot_exclusive_scan(thirds);
      const int four = sub_group_clustered_reduce_add(lane, 4);
      if (lane % 2 == 0) return;
      const int odd = sub_group_non_uniform_reduce_add(lane), first = sub_group_broadcast_first(lane);
      if (get_global_id(0) != 39) return;
      out[0] = dot(as_char4(a), as_char4(b));
      out[1] = dot_4x8packed_us_int(a, b);
      out[2] = dot_acc_sat(as_char4(b), as_char4(b), INT_MAX - 9);
      out[3] = thirds.x, out[4] = before, out[5] = sub_group_ballot_find_msb(thirds);
      out[6] = four, out[7] = odd, out[8] = first;
    })",
                             Language::kOpenCl, Contraction::kSource, "-cl-std=CL3.0");
  queue.launch(module["k"], {1, 64}, out, 0xff020304U, 0x05fe0102U);
  EXPECT_THAT(queue.read(out), ElementsAre(2, 1282, INT_MAX, 0x49249249, 3, 30, 22, 256, 1));
}

}  // namespace
}  // namespace sarek::test
