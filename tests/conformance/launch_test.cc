// What a launch may have besides buffers and numbers, and what it may say back.
#include <thread>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class Launches : public DeviceTest {};

TEST_F(Launches, TakeLocalMemoryAnOffsetAndARange) {
  const Kernel kernel = opencl(R"(
    void put(local int* to, int value) { to[get_local_id(0)] = value; }
    kernel void k(local char* first, global int* out, local int* second, constant int* bias) {
      const int t = get_local_id(0), other = get_local_size(0) - 1 - t;
      first[other] = t;
      put(second, get_global_id(0));
      barrier(CLK_LOCAL_MEM_FENCE);
      out[get_global_id(0)] = second[other] - first[t] + t + *bias + 100 * get_global_offset(0) + 1000 * get_global_size(0) + get_global_id(1);
    })");
  const Buffer<int> out = device.alloc<int>(9);
  const Buffer<int> bias = device.upload(std::array{10});
  queue.launch(kernel, range(6, 2), Local{7}, out, Local{24}, bias);
  EXPECT_THAT(queue.read(out), ElementsAre(0, 0, 6212, 6213, 6214, 6215, 6216, 6217, 0));
  EXPECT_THAT(
      error_of(ErrorCode::kInvalidArgument, [&] { queue.launch(kernel, {1, 1}, 7, out, 7, bias); }),
      HasSubstr("takes Local{bytes}"));
}

TEST_F(Launches, TakeCudasDim3AndCheckBfloat16) {
  struct CudaDim3 {
    unsigned x, y, z;
  };
  const Kernel kernel = cuda(R"(#include <cuda_bf16.h>
    __global__ void k(const __nv_bfloat16* from, float* to) {
      const int i = blockIdx.y * 2 + threadIdx.x;
      to[i] = __bfloat162float(from[i]); })");
  // The last two are ties.
  const Buffer<bfloat16> from =
      device.upload(std::array{bfloat16(1.5F), bfloat16(-3), bfloat16(257), bfloat16(259)});
  const Buffer<float> to = device.alloc<float>(4);
  const Geometry geometry{CudaDim3{1, 2, 1}, CudaDim3{2, 1, 1}};
  queue.launch(kernel, geometry, from, to);
  EXPECT_THAT(queue.read(to), ElementsAre(1.5F, -3, 256, 260));
  queue.launch(kernel, geometry, from.as<uint16_t>(), to);
  const auto refusal = [&](const AnyBuffer& first, const AnyBuffer& second) {
    return error_of(ErrorCode::kInvalidArgument,
                    [&] { queue.launch(kernel, geometry, first, second); });
  };
  EXPECT_THAT(refusal(from, to.as<bfloat16>()),
              HasSubstr("points to f32, but the buffer holds bfloat16"));
  EXPECT_THAT(refusal(to, to), HasSubstr("points to bfloat16, but the buffer holds 32-bit floats"));
  EXPECT_THAT(refusal(from.view(1), to), HasSubstr("holds 3 bfloat16 elements"));
}

TEST_F(Launches, PrintInOrderAtTheNextWait) {
  const Kernel kernel = cuda(R"(__global__ void k(int* x) {
    if (threadIdx.x == 1) printf("%d%% %-5.2f|%#llx %s %c\n", *x, *x / 4.f, 1ull << 40, *x > 0 ? "up" : "down", 'a');
    if (threadIdx.x == 1) *x -= 4; })");
  const Buffer<int> x = device.upload(std::array{3});
  ::testing::internal::CaptureStdout();
  for (int i = 0; i < 2; ++i) queue.launch(kernel, {1, 4}, x);
  queue.finish();
  EXPECT_EQ(::testing::internal::GetCapturedStdout(),
            "3% 0.75 |0x10000000000 up a\n-1% -0.25|0x10000000000 down a\n");
}

TEST_F(Launches, AFailedAssertionIsAnErrorAtTheNextWait) {
  const Kernel kernel = cuda(R"(#include <cassert>
    __global__ void __launch_bounds__(64) k(int* x, int n) { assert(threadIdx.x != n); x[threadIdx.x] += 1; })");
  const Buffer<int> x = device.alloc<int>(3);
  queue.launch(kernel, {1, 3}, x, 1);
  EXPECT_THAT(
      error_of(ErrorCode::kFault, [&] { queue.finish(); }),
      HasSubstr(":2: kernel 'k' failed the assertion `threadIdx.x != n` in thread (1, 0, 0)"));
  queue.launch(kernel, {1, 3}, x, 9);
  EXPECT_THAT(queue.read(x), ElementsAre(2, 1, 2));

  // It is the launching queue's, and that of any queue that builds on the launch.
  Queue other(device);
  queue.launch(kernel, {1, 3}, x, 0);
  other.launch(kernel, {1, 3}, device.alloc<int>(3), 9);
  other.finish();
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("thread (0, 0, 0)"));
  queue.launch(kernel, {1, 3}, x, 2);
  for (Queue* waiting : {&other, &queue})
    EXPECT_THAT(error_of(ErrorCode::kFault, [&] { waiting->read(x); }),
                HasSubstr("thread (2, 0, 0)"));

  if (backend() == "vulkan") return;  // It has no external steps.
  SubmissionBuilder builder(device);
  builder.launch(kernel, {1, 3}, x, 9);
  builder.external({}, [&](const ExternalStep&) {
    std::thread([&] {
      other.launch(kernel, {1, 3}, x, 9);
      other.finish();
    }).join();
  });
  builder.launch(kernel, {1, 3}, x, 1);
  queue.submit(RunGuard(builder.finish()));
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("thread (1, 0, 0)"));
}

TEST_F(Launches, ThatCertainlyLeaveABufferAreRefused) {
  const Kernel kernel = cuda(R"(__global__ void k(int* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) x[i] = 1; })");
  const Buffer<int> x = device.alloc<int>(101);
  const auto launch = [&](int n) { queue.launch(kernel, cover(100, 64), x.view(0, 100), n); };
  launch(9);
  EXPECT_THAT(error_of(ErrorCode::kInvalidArgument, [&] { launch(100); }),
              HasSubstr(":3: out of bounds: it would write element 100 of 'x', which holds 100"));
  EXPECT_EQ(std::ranges::count(queue.read(x), 1), 10);
}

TEST_F(Launches, VectorsMayLieInAViewThatIsAlignedOnlyForTheirParts) {
  const Kernel kernel = cuda(R"(__global__ void k(float* x) {
    __shared__ float tile[8];
    ((float4*)tile)[threadIdx.x] = ((float4*)x)[threadIdx.x];
    __syncthreads();
    ((float4*)x)[threadIdx.x] = ((float4*)tile)[1 - threadIdx.x]; })");
  std::vector<float> expected = random_values(12, 0.0F, 1.0F);
  const Buffer<float> data = device.upload(expected);
  for (const int start : {0, 1, 4, 2}) {
    queue.launch(kernel, {1, 2}, data.view(start, 8));
    std::swap_ranges(&expected[start], &expected[start + 4], &expected[start + 4]);
  }
  EXPECT_EQ(queue.read(data), expected);
}

}  // namespace
}  // namespace sarek::test
