// Buffers, images and the transfers between them and the host.
#include <future>

#include "tests/compat/opencl/platform_test.h"

namespace sarek::test {
namespace {

using Objects = Platform;

TEST_F(Objects, AReleasedBufferLivesOnInASubBufferAndInAPendingRead) {
  cl_mem x = new_buffer();
  cl_mem whole = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  cl_mem other = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  const cl_buffer_region upper = {kBytes / 2, kBytes / 2};
  cl_mem part = kept(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &upper, &code),
                     clReleaseMemObject);
  launch(whole, x, 2, 0);
  launch(other, whole, 1, 1);
  launch(x, other, 5, 0);
  std::vector<int> got(kCount);
  OK(clEnqueueReadBuffer(queue, other, CL_FALSE, 0, kBytes, got.data(), 0, nullptr, nullptr));
  OK(clReleaseMemObject(whole));
  OK(clReleaseMemObject(other));
  EXPECT_THAT(read(part, 2), ElementsAre(kCount, kCount + 2));
  EXPECT_EQ(got, line(2, 1));
  EXPECT_EQ(read(x), line(10, 5));
}

TEST_F(Objects, AHostPointerHasTheResultWhileItIsMappedAndIsFreeAfterTheCallback) {
  // The second is not aligned, so even `cpu` works on a copy.
  for (const size_t skew : {0, 1}) {
    std::vector<int> host(kCount + 1, 3);
    cl_mem x = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, kBytes, &host[skew], &code);
    std::promise<void> freed;
    OK(clSetMemObjectDestructorCallback(
        x,
        [](cl_mem /*own*/, void* promise) {
          static_cast<std::promise<void>*>(promise)->set_value();
        },
        &freed));
    launch(x, x, 2, 1);
    auto* mapped = static_cast<int*>(clEnqueueMapBuffer(
        queue, x, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 8, 0, nullptr, nullptr, &code));
    ASSERT_EQ(mapped, &host[skew + 2]);
    EXPECT_EQ(std::exchange(mapped[1], 100), 7);
    OK(clEnqueueUnmapMemObject(queue, x, mapped, 0, nullptr, nullptr));
    cl_mem y = new_buffer();
    launch(y, x, 1, 1);
    OK(clReleaseMemObject(x));
    freed.get_future().wait();
    std::ranges::fill(host, -1);
    EXPECT_THAT(read(y, 5), ElementsAre(8, 8, 8, 101, 8));
  }
}

TEST_F(Objects, AMapBehindAUserEventGivesItsPointerAtOnce) {
  cl_mem x = new_buffer();
  cl_event gate = new_gate();
  cl_event* event = new_event();
  launch(x, x, 2, 0, {gate});
  auto* mapped = static_cast<int*>(
      clEnqueueMapBuffer(queue, x, CL_FALSE, CL_MAP_WRITE, 0, kBytes, 0, nullptr, event, &code));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clWaitForEvents(1, event));
  EXPECT_EQ(std::exchange(mapped[3], 1), 6);
  EXPECT_EQ(clEnqueueUnmapMemObject(queue, x, mapped + 1, 0, nullptr, nullptr), CL_INVALID_VALUE);
  OK(clEnqueueUnmapMemObject(queue, x, mapped, 0, nullptr, nullptr));
  launch(x, x, 1, 1);
  launch(x, x, 2, 0);
  EXPECT_THAT(read(x, 5), ElementsAre(2, 6, 10, 4, 18));
  EXPECT_EQ(launch_counts(), std::pair(3, 2));
}

TEST_F(Objects, AMappingOutlivesItsHandleAndTheTransfersThatUseIt) {
  cl_mem x = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  cl_mem y = new_buffer();
  launch(x, y, 2, 1);
  void* mapped =
      clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 0, kBytes, 0, nullptr, nullptr, &code);
  launch(y, y, 0, 0);
  OK(clEnqueueWriteBuffer(queue, y, CL_FALSE, 0, kBytes, mapped, 0, nullptr, nullptr));
  OK(clEnqueueUnmapMemObject(queue, x, mapped, 0, nullptr, nullptr));
  OK(clReleaseMemObject(x));
  new_buffer();
  EXPECT_EQ(read(y), line(2, 1));

  x = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  launch(x, y, 3, 0);
  const auto* last = static_cast<int*>(
      clEnqueueMapBuffer(queue, x, CL_FALSE, CL_MAP_READ, 0, kBytes, 0, nullptr, nullptr, &code));
  OK(clReleaseMemObject(x));
  OK(clFinish(queue));
  new_buffer();
  EXPECT_EQ(std::vector(last, last + kCount), line(6, 3));
}

TEST_F(Objects, ABlockingCommandWaitsEvenIfItMovesNothing) {
  cl_mem x = new_buffer();
  std::vector<int> got(kCount);
  launch(x, x, 7, 1);
  OK(clEnqueueReadBuffer(queue, x, CL_FALSE, 0, kBytes, got.data(), 0, nullptr, nullptr));
  OK(clEnqueueReadBuffer(queue, new_buffer(), CL_TRUE, 0, 0, &code, 0, nullptr, nullptr));
  EXPECT_EQ(got, line(7, 1));
}

TEST_F(Objects, ARectangleInHostMemoryIsWrittenAndFreedByTheEndOfAFinish) {
  std::vector<int> host(kCount);
  cl_mem x = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, kBytes, host.data(), &code);
  const std::array<size_t, 3> corner = {};
  const std::array<size_t, 3> region = {4, 2, 1};
  const std::array values = {5, 6};
  OK(clEnqueueWriteBufferRect(queue, x, CL_TRUE, corner.data(), corner.data(), region.data(), 64, 0,
                              0, 0, values.data(), 0, nullptr, nullptr));
  if (ask_text(clGetDeviceInfo, device, CL_DEVICE_NAME).starts_with("Sarek cpu")) {
    EXPECT_EQ(host[16], 6);
  }
  EXPECT_EQ(read(x)[16], 6);
  bool is_freed = false;
  OK(clSetMemObjectDestructorCallback(
      x, [](cl_mem /*own*/, void* flag) { *static_cast<bool*>(flag) = true; }, &is_freed));
  launch(x, x, 2, 0);
  OK(clReleaseMemObject(x));
  OK(clFinish(queue));
  EXPECT_TRUE(is_freed);
}

TEST_F(Objects, RectanglesAndLongPatterns) {
  cl_mem x = new_buffer();
  const std::array<size_t, 3> corner = {4, 1, 0};
  const std::array<size_t, 3> start = {};
  const std::array<size_t, 3> box = {8, 2, 1};
  std::array<int, 6> host = {};
  OK(clEnqueueReadBufferRect(queue, x, CL_TRUE, corner.data(), start.data(), box.data(), 16, 0, 12,
                             0, host.data(), 0, nullptr, nullptr));
  EXPECT_THAT(host, ElementsAre(5, 6, 0, 9, 10, 0));
  // The rows interleave, and then meet.
  const std::array<size_t, 3> beside = {12, 1, 0};
  OK(clEnqueueCopyBufferRect(queue, x, x, corner.data(), beside.data(), box.data(), 32, 0, 32, 0, 0,
                             nullptr, nullptr));
  EXPECT_EQ(
      clEnqueueCopyBufferRect(queue, x, x, corner.data(), std::array<size_t, 3>{8, 2, 0}.data(),
                              box.data(), 32, 0, 32, 0, 0, nullptr, nullptr),
      CL_MEM_COPY_OVERLAP);
  const std::array pattern = {-1, -2, -3, -4};
  OK(clEnqueueFillBuffer(queue, x, pattern.data(), sizeof pattern, 0, 2 * sizeof pattern, 0,
                         nullptr, nullptr));
  EXPECT_THAT(read(x, 14), ElementsAre(-1, -2, -3, -4, -1, -2, -3, -4, 8, 9, 10, 9, 10, 13));
}

TEST_F(Objects, AKernelMayReadPastTheEndButNotGoFarPastIt) {
  cl_mem x = new_buffer();
  cl_mem short_one =
      kept(clCreateBuffer(context, 0, kBytes - 8, nullptr, &code), clReleaseMemObject);
  launch(short_one, x, 2, 0);
  launch(x, short_one, 1, 1);
  EXPECT_THAT(read(x, 3), ElementsAre(1, 3, 5));
  const size_t far = 64 * kCount;
  EXPECT_EQ(clEnqueueNDRangeKernel(queue, affine, 1, nullptr, &far, nullptr, 0, nullptr, nullptr),
            CL_OUT_OF_RESOURCES);
  const size_t farther = 1 << 20;
  set(affine, kept(clCreateBuffer(context, 0, 4 * farther, nullptr, &code), clReleaseMemObject), x,
      1, 1);
  EXPECT_EQ(
      clEnqueueNDRangeKernel(queue, affine, 1, nullptr, &farther, nullptr, 0, nullptr, nullptr),
      CL_OUT_OF_RESOURCES);
}

TEST_F(Objects, ImagesAreFilledWrittenSampledAndMapped) {
  const cl_image_format format = {CL_BGRA, CL_UNORM_INT8};
  const cl_image_desc plane = {CL_MEM_OBJECT_IMAGE2D, 4, 2, 0, 0, 0, 0, 0, 0, {}};
  cl_mem image = kept(clCreateImage(context, CL_MEM_READ_ONLY, &format, &plane, nullptr, &code),
                      clReleaseMemObject);
  const std::array colour = {1.F, 0.2F, 0.F, 2.F};
  const std::array<size_t, 3> start = {};
  const std::array<size_t, 3> all = {4, 2, 1};
  OK(clEnqueueFillImage(queue, image, colour.data(), start.data(), all.data(), 0, nullptr,
                        nullptr));
  const std::array<size_t, 3> corner = {3, 0, 0};
  const std::array<size_t, 3> column = {1, 2, 1};
  const std::array<uint32_t, 2> dark = {0x00'0a'00'00, 0x00'14'00'00};
  OK(clEnqueueWriteImage(queue, image, CL_FALSE, corner.data(), column.data(), 0, 0, dark.data(), 0,
                         nullptr, nullptr));
  cl_sampler sampler =
      kept(clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, &code),
           clReleaseSampler);
  cl_kernel reds = kernel_of(
      built(R"(kernel void reds(read_only image2d_t image, sampler_t sampler, global int* out) {
    out[get_global_id(0)] = round(255 * read_imagef(image, sampler, (int2)(get_global_id(0) + 2, 1)).x); })"),
      "reds");
  cl_mem out = new_buffer();
  EXPECT_EQ(clSetKernelArg(reds, 0, sizeof(cl_mem), static_cast<void*>(&out)),
            CL_INVALID_MEM_OBJECT);
  set(reds, image, sampler, out);
  const size_t three = 3;
  OK(clEnqueueNDRangeKernel(queue, reds, 1, nullptr, &three, nullptr, 0, nullptr, nullptr));
  EXPECT_THAT(read(out, 3), ElementsAre(255, 20, 20));
  size_t pitch = 0;
  auto* mapped = static_cast<uint32_t*>(clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ,
                                                          start.data(), all.data(), &pitch, nullptr,
                                                          0, nullptr, nullptr, &code));
  EXPECT_EQ(mapped[pitch / 4], 0xff'ff'33'00);
  EXPECT_EQ(mapped[3], dark[0]);
  OK(clEnqueueUnmapMemObject(queue, image, mapped, 0, nullptr, nullptr));
}

TEST_F(Objects, BadHandlesAndSizesGetTheirCodes) {
  cl_mem gone = clCreateBuffer(context, 0, kBytes, nullptr, &code);
  cl_mem x = new_buffer();
  set(affine, x, gone, 1, 1);
  OK(clReleaseMemObject(gone));
  EXPECT_EQ(clReleaseMemObject(gone), CL_INVALID_MEM_OBJECT);
  const auto enqueue = [&](size_t local, cl_event wait) {
    return clEnqueueNDRangeKernel(queue, affine, 1, nullptr, &kCount, &local,
                                  wait != nullptr ? 1 : 0, wait != nullptr ? &wait : nullptr,
                                  nullptr);
  };
  EXPECT_EQ(enqueue(1, nullptr), CL_INVALID_KERNEL_ARGS);
  const uintptr_t nonsense = 0x1234'5678;
  EXPECT_EQ(clSetKernelArg(affine, 1, sizeof nonsense, &nonsense), CL_INVALID_MEM_OBJECT);
  EXPECT_EQ(clSetKernelArg(affine, 2, sizeof nonsense, &nonsense), CL_INVALID_ARG_SIZE);
  set(affine, x, x);
  EXPECT_EQ(enqueue(7, nullptr), CL_INVALID_WORK_GROUP_SIZE);
  EXPECT_EQ(enqueue(1, reinterpret_cast<cl_event>(x)), CL_INVALID_EVENT_WAIT_LIST);
  EXPECT_EQ(clFinish(reinterpret_cast<cl_command_queue>(x)), CL_INVALID_COMMAND_QUEUE);
  int word = 0;
  EXPECT_EQ(clEnqueueReadBuffer(queue, x, CL_TRUE, SIZE_MAX, 4, &word, 0, nullptr, nullptr),
            CL_INVALID_VALUE);
  EXPECT_EQ(clCreateBuffer(context, 0, SIZE_MAX, nullptr, &code), nullptr);
  EXPECT_EQ(code, CL_INVALID_BUFFER_SIZE);
  EXPECT_EQ(clCreatePipe(context, 0, 4, 4, nullptr, &code), nullptr);
  EXPECT_EQ(code, CL_INVALID_OPERATION);
  EXPECT_EQ(read(x), line(1, 0));
}

}  // namespace
}  // namespace sarek::test
