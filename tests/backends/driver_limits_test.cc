// Limits that no driver at hand has. The real driver runs, and its answers are edited.
#include <dlfcn.h>

#include "backends/driver/library.h"
#include "tests/support/testing.h"

#if SAREK_HAS_OPENCL
#include "backends/opencl/api.h"
#endif
#if SAREK_HAS_VULKAN
#include "backends/vulkan/api.h"
#endif

namespace sarek::test {
namespace {

// For the rest of the process, calls go to `Edit`, with the real function as their first argument.
template <typename Edit, typename Result, typename... Arguments>
void intercept(const backends::driver::Entry<Result(Arguments...)>& entry, Edit /*stateless*/) {
  static auto* const real = entry.raw;
  const_cast<backends::driver::Entry<Result(Arguments...)>&>(entry).raw =
      [](Arguments... arguments) -> Result { return Edit()(real, arguments...); };
}

#if SAREK_HAS_OPENCL
TEST(DriverLimits, AKernelsOwnLimitOnItsGroupIsNamedAndAFusionFallsBack) {
  intercept((*backends::opencl::Api::load())->kernel_group_info,
            [](auto real, cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what,
               size_t size, void* value, size_t* written) {
              const cl_int result = real(kernel, device, what, size, value, written);
              cl_uint arguments = 0;
              const auto info = reinterpret_cast<decltype(&clGetKernelInfo)>(
                  dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetKernelInfo"));
              info(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, nullptr);
              // As if each argument took registers.
              if (what == CL_KERNEL_WORK_GROUP_SIZE && value != nullptr)
                *static_cast<size_t*>(value) = arguments > 5 ? 32 : 64;
              return result;
            });
  const Device device = Device::open("opencl");
  const Kernel kernel = device.load_source(
      "__global__ void k(const int* x, int* y) { y[threadIdx.x] = x[threadIdx.x] + 1; }",
      Language::kCuda)["k"];
  const std::array buffers = {device.alloc<int>(128), device.alloc<int>(128),
                              device.alloc<int>(128)};
  Queue queue(device);
  {
    const Batch batch = queue.batch();
    for (int i = 0; i < 2; ++i) queue.launch(kernel, {1, 64}, buffers[i], buffers[i + 1]);
  }
  EXPECT_THAT(queue.read(buffers[2].view(0, 64)), Each(2));
  EXPECT_EQ(queue.statistics().issued, 2U);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported,
                       [&] {
                         queue.launch(kernel, {1, 128}, buffers[0], buffers[1]);
                         queue.finish();
                       }),
              HasSubstr("128 threads, and the driver allows this kernel 64"));
}

TEST(DriverLimits, OpenClsLargestAllocationIsNamed) {
  intercept((*backends::opencl::Api::load())->device_info,
            [](auto real, cl_device_id device, cl_device_info what, size_t size, void* value,
               size_t* written) {
              const cl_int result = real(device, what, size, value, written);
              if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && value != nullptr)
                *static_cast<cl_ulong*>(value) = 1000 << 10;
              return result;
            });
  const Device device = Device::open("opencl");
  Queue queue(device);
  EXPECT_THAT(queue.read(device.alloc<char>(1000 << 10)), Each(0));
  EXPECT_THAT(
      error_of(ErrorCode::kOutOfMemory, [&] { queue.read(device.alloc<char>(1001 << 10)); }),
      HasSubstr("the device allows 1024000 at a time"));
}
#endif

#if SAREK_HAS_VULKAN
const backends::vulkan::Api& vulkan() { return **backends::vulkan::Api::load(); }

template <typename Struct>
Struct* find_in_chain(void* first, VkStructureType type) {
  auto* next = static_cast<VkBaseOutStructure*>(first);
  while (next != nullptr && next->sType != type) next = next->pNext;
  return reinterpret_cast<Struct*>(next);
}

TEST(DriverLimits, VulkansLargestBufferIsNamed) {
  intercept(vulkan().get_properties,
            [](auto real, VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
              real(device, all);
              if (auto* limits = find_in_chain<VkPhysicalDeviceMaintenance4Properties>(
                      all, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES))
                limits->maxBufferSize = 8 << 20;
            });
  const Device device = Device::open("vulkan");
  Queue queue(device);
  EXPECT_THAT(queue.read(device.alloc<char>(8 << 20).view(0, 8)), Each(0));
  EXPECT_THAT(error_of(ErrorCode::kOutOfMemory,
                       [&] { queue.read(device.alloc<char>(9 << 20).view(0, 8)); }),
              HasSubstr("the device allows 8388608 at a time"));
}

TEST(DriverLimits, BuffersShareVulkansFewAllocations) {
  static int alive = 0;
  static constexpr int kAllowed = 8;
  intercept(vulkan().get_basic_properties,
            [](auto real, VkPhysicalDevice device, VkPhysicalDeviceProperties* all) {
              real(device, all);
              all->limits.maxMemoryAllocationCount = kAllowed;
            });
  intercept(vulkan().allocate_memory, [](auto real, auto... arguments) {
    EXPECT_LE(++alive, kAllowed);
    return real(arguments...);
  });
  intercept(vulkan().free_memory, [](auto real, auto... arguments) {
    --alive;
    real(arguments...);
  });
  const Device device = Device::open("vulkan");
  Queue queue(device);
  std::vector<Buffer<int>> buffers;
  for (int i = 0; i < 2 * kAllowed; ++i) {
    queue.fill(buffers.emplace_back(device.alloc<int>(2 << 20)).view(0, 1), i);
    EXPECT_EQ(queue.read(buffers.back().view(0, 1))[0], i);
  }
}

TEST(DriverLimits, TheEmulationOfWarpsCountsAsSharedMemory) {
  const Device device = Device::open("vulkan");
  const Kernel kernel = device.load_source(R"(__global__ void k(float* out) {
    extern __shared__ float s[];
    s[threadIdx.x] = __shfl_down_sync(~0u, (float)threadIdx.x, 1);
    __syncthreads();
    out[threadIdx.x] = s[63 - threadIdx.x];
  })",
                                           Language::kCuda)["k"];
  static uint32_t granted = 0;
  intercept(vulkan().create_pipelines,
            [](auto real, VkDevice own, VkPipelineCache cache, uint32_t count,
               const VkComputePipelineCreateInfo* info, auto... rest) {
              granted = static_cast<const uint32_t*>(info->stage.pSpecializationInfo->pData)[3];
              return real(own, cache, count, info, rest...);
            });
  const size_t limit = device.info().limits.shared_bytes;
  const Buffer<float> out = device.alloc<float>(64);
  Queue queue(device);
  queue.launch(kernel, {1, 64, limit / 2 + 8}, out);
  EXPECT_EQ(queue.read(out)[1], 63);
  EXPECT_GT(granted, limit / 2);
  EXPECT_LE(granted, limit - 4096);
}

TEST(DriverLimits, TheLoaderIsAskedForPortabilityDrivers) {
  static VkInstanceCreateFlags flags = 0;
  intercept(vulkan().create_instance,
            [](auto real, const VkInstanceCreateInfo* info, auto... rest) {
              flags = info->flags;
              return real(info, rest...);
            });
  Device::open("vulkan");
  EXPECT_EQ(flags, VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR);
}
#endif

}  // namespace
}  // namespace sarek::test
