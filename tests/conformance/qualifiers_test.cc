// Attributes, qualifiers and scopes, whose meaning must reach every device.
#include "absl/strings/str_cat.h"
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

using Qualifiers = DeviceTest;

TEST_F(Qualifiers, RestrictLetsNoLoadPassABarrierThatFusionAdds) {
  const Module module = load(device, R"(
    #define STEP(name, work) kernel void name(global int* restrict p, global int* restrict o) { \
      size_t i = get_global_id(0); work }
    STEP(a, int v = p[0]; o[i] = v; if (i == 5) p[1] = v + 7;)
    STEP(b, o[i] += p[1]; if (i == 3) p[0] = 9;)
    STEP(c, o[i] += p[0] * 100; if (i == 2) p[2] = 9;))",
                             Language::kOpenCl);
  const Buffer<int> p = device.upload(std::array{1, 1, 1});
  const Buffer<int> out = device.alloc<int>(16);
  const Batch batch = queue.batch();
  for (const char* name : {"a", "b", "c"}) queue.launch(module[name], {1, 16}, p, out);
  EXPECT_THAT(queue.read(out), Each(909));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Qualifiers, ArraysAndBuffersHaveTheirAlignment) {
  const Kernel kernel = cuda(R"(
    struct alignas(64) Line { char bytes[70]; };
    __global__ void k(unsigned* out, int one) {
      extern __shared__ __align__(512) char rest[];
      __shared__ char odd[3];
      __shared__ __align__(256) char fixed[5];
      char near[3];
      __align__(128) char own[3];
      Line line;
      for (char* array : {rest, odd, fixed, near, own, line.bytes}) array[one] = 1;
      __syncthreads();
      out[threadIdx.x] = (size_t)rest % 512 + (size_t)fixed % 256 + (size_t)own % 128 + (size_t)&line % 64 +
                         rest[1] + odd[1] + fixed[1] + near[1] + own[1] + line.bytes[1];
    })");
  const Buffer<unsigned> out = device.alloc<unsigned>(1);
  queue.launch(kernel, {1, 1, 5}, out, 1);
  EXPECT_THAT(queue.read(out), Each(6));
}

TEST_F(Qualifiers, EachThreadsArrayAndEachLocalArgumentIsAligned) {
  const Kernel kernel = opencl(R"(
    kernel void k(global int* out, local char* bytes, local float8* wide, local char* more, local int16* wider) {
      char own[3] __attribute__((aligned(32)));
      own[get_local_id(0) % 3] = 1;
      out[get_local_id(0)] = (size_t)wide % 32 + (size_t)wider % 64 + (size_t)own % 32 + own[get_local_id(0) % 3];
    })");
  const Buffer<int> out = device.alloc<int>(20);
  queue.launch(kernel, {1, 20}, out, Local{3}, Local{32}, Local{3}, Local{64});
  EXPECT_THAT(queue.read(out), Each(1));
}

TEST_F(Qualifiers, ALaunchHasAsManyDimensionsAsItNames) {
  const Kernel kernel = opencl("kernel void k(global uint* out) { *out = get_work_dim(); }");
  const Buffer<unsigned> out = device.alloc<unsigned>(1);
  const auto dimensions = [&](const Geometry& geometry) {
    queue.launch(kernel, geometry, out);
    return queue.read(out)[0];
  };
  EXPECT_EQ(dimensions({1, 1}), 1U);
  EXPECT_EQ(dimensions({{1, 1}, 1}), 2U);
  EXPECT_EQ(dimensions({1, {1, 1, 1}}), 3U);
  EXPECT_EQ(dimensions(range({1, 1})), 2U);
  Geometry shifted{1, 1};
  shifted.offset.y = 4;
  EXPECT_EQ(dimensions(shifted), 2U);
  const auto [x, y, z] = Dim3(4, 5);
  EXPECT_THAT((std::array{x, y, z}), ElementsAre(4, 5, 1));
}

TEST_F(Qualifiers, ASubGroupHasTheSizeThatItsKernelRequires) {
  const Kernel kernel = opencl(R"(
    __attribute__((intel_reqd_sub_group_size(8))) kernel void k(global int* out) {
      const int t = get_local_id(0);
      int total = -1;
      // Its neighbours in the warp do not come.
      if (get_sub_group_id() != 1) total = sub_group_reduce_add(t) + 1000 * sub_group_any(t == 17);
      out[t] = 100000 * get_sub_group_size() + 10000 * get_num_sub_groups() + total;
    })");
  const Buffer<int> out = device.alloc<int>(44);
  queue.launch(kernel, {1, 44}, out);
  const std::vector<int> got = queue.read(out);
  const std::array totals = {28, -1, 1156, 220, 284, 166};
  for (int t = 0; t < 44; ++t) ASSERT_EQ(got[t], (t < 40 ? 860000 : 460000) + totals[t / 8]) << t;
}

TEST_F(Qualifiers, ASubGroupThatIsWiderThanAWarpCountsItsLanes) {
  const Kernel kernel = opencl(R"(
    __attribute__((qcom_reqd_sub_group_size("half"))) kernel void k(global int* out) {
      out[get_local_id(0)] = 1000 * get_sub_group_size() + 100 * get_sub_group_id() + get_sub_group_local_id();
    })");
  const Buffer<int> out = device.alloc<int>(100);
  queue.launch(kernel, {1, 100}, out);
  const std::vector<int> got = queue.read(out);
  for (int t = 0; t < 100; ++t) ASSERT_EQ(got[t], t < 64 ? 64000 + t : 36100 + t - 64) << t;
}

constexpr const char* kTalk = R"(
  __global__ void await(const int* flag, const float2* data, float* out) {
    while (__ldcg(flag) == 0) __nanosleep(20);
    *out = __ldcg(data).y;
  }
  __global__ void publish(float2* data, int* flag) {
    __stcg(data, make_float2(1, 2));
    __threadfence();
    atomicAdd(flag, 1);
  }
  __global__ void stream(const float4* in, float4* out) { __stcs(out + threadIdx.x, __ldcs(in + threadIdx.x)); })";

TEST_F(Qualifiers, ALoopThatPollsWithACacheHintIsKept) {
  const Module module = load(device, kTalk);
  const Buffer<int> flag = device.alloc<int>(1);
  const Buffer<float> data = device.alloc<float>(2);
  const Buffer<float> out = device.alloc<float>(1);
  queue.launch(module["publish"], {1, 1}, data, flag);
  try {
    queue.launch(module["await"], {1, 1}, flag, data, out);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("spins until another thread acts"));
    EXPECT_THAT(backend(), testing::AnyOf("opencl", "vulkan"));
    return;
  }
  EXPECT_THAT(queue.read(out), Each(2));
  EXPECT_THAT(module.ir_text(), HasSubstr("load.i32(%0) volatile"));
}

TEST_F(Qualifiers, ACacheHintAloneDoesNotStopAFusion) {
  const Kernel kernel = load(device, kTalk)["stream"];
  const std::vector<float> values = random_values(32, -1.0F, 1.0F);
  const Buffer<float> middle = device.alloc<float>(32);
  const Buffer<float> out = device.alloc<float>(32);
  const Batch batch = queue.batch();
  queue.launch(kernel, {1, 8}, device.upload(values), middle);
  queue.launch(kernel, {1, 8}, middle, out);
  EXPECT_TRUE(same_bytes(queue.read(out), values));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Qualifiers, SystemWideAtomicsRunAloneOrAreRefusedByName) {
  if (!has_64_bit_atomics()) GTEST_SKIP() << "the device has no 64-bit atomics";
  const Module module = load(device, R"(
    __global__ void prepare(unsigned* data) { data[threadIdx.x] = threadIdx.x; }
    __global__ void signal(const unsigned* data, unsigned* flags) {
      atomicAdd_system(&flags[0], data[threadIdx.x]);
      atomicInc_system(&flags[1], 100);
      atomicMax_system((long long*)&flags[2], 5LL);
      atomicAdd_system((float*)&flags[4], 0.0f);
    })");
  const Buffer<unsigned> data = device.alloc<unsigned>(4);
  const Buffer<unsigned> flags = device.alloc<unsigned>(5);
  const Batch batch = queue.batch();
  queue.launch(module["prepare"], {1, 4}, data);
  try {
    queue.launch(module["signal"], {1, 4}, data, flags);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("system"));
    EXPECT_TRUE(backend() == "opencl" || backend() == "vulkan");
    return;
  }
  EXPECT_THAT(queue.read(flags), ElementsAre(6, 4, 5, 0, 0));
  EXPECT_EQ(queue.statistics().issued, 2U);
}

}  // namespace
}  // namespace sarek::test
