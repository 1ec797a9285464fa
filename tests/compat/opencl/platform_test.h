// An ordinary OpenCL client. ctest runs it under `sarek exec`, with SAREK_COMPILE=synchronous.
#pragma once

#include <CL/cl.h>
#include <gmock/gmock.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <vector>

#include "tests/support/scratch.h"

#define OK(call) ASSERT_EQ(call, CL_SUCCESS)

namespace sarek::test {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr size_t kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

template <typename T, typename Query, typename... Keys>
T ask(Query query, Keys... keys) {
  T value = {};
  EXPECT_EQ(query(keys..., sizeof(T), static_cast<void*>(&value), nullptr),
            CL_SUCCESS);  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <typename Query, typename... Keys>
std::string ask_text(Query query, Keys... keys) {
  size_t size = 0;
  EXPECT_EQ(query(keys..., 0, nullptr, &size), CL_SUCCESS);
  std::vector<char> text(size + 1);
  EXPECT_EQ(query(keys..., size, text.data(), nullptr), CL_SUCCESS);
  return text.data();
}

class Platform : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv("SAREK_REPORT", (scratch_.path() / "report").c_str(), 1);
    OK(clGetPlatformIDs(1, &platform, nullptr));
    ASSERT_EQ(ask_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME), "Sarek");
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
    context = kept(clCreateContext(nullptr, 1, &device, nullptr, nullptr, &code), clReleaseContext);
    queue = new_queue(0);
    affine = kernel_of(
        built(R"(kernel void affine(global int* to, global const int* from, int by, int plus) {
      to[get_global_id(0)] = from[get_global_id(0)] * by + plus; })"),
        "affine");
  }
  void TearDown() override { release_all(); }

  // Checks the call that made it, and releases it at the end.
  template <typename Handle>
  Handle kept(Handle handle, cl_int (*release)(Handle)) {
    EXPECT_EQ(code, CL_SUCCESS);
    releases_.emplace_back([=] { return release(handle); });
    return handle;
  }
  cl_event* new_event() {
    const auto event = std::make_shared<cl_event>();
    releases_.emplace_back([=] { return clReleaseEvent(*event); });
    return event.get();
  }
  cl_event new_gate() { return kept(clCreateUserEvent(context, &code), clReleaseEvent); }
  cl_command_queue new_queue(cl_command_queue_properties flags) {
    return kept(clCreateCommandQueue(context, device, flags, &code), clReleaseCommandQueue);
  }
  // It holds 0, 1, 2 and so on.
  cl_mem new_buffer() {
    std::vector<int> values(kCount);
    std::iota(values.begin(), values.end(), 0);
    return kept(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kBytes, values.data(), &code),
                clReleaseMemObject);
  }
  cl_program from_source(const char* text) {
    return kept(clCreateProgramWithSource(context, 1, &text, nullptr, &code), clReleaseProgram);
  }
  std::string log_of(cl_program program) const {
    return ask_text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  }
  cl_program built(const char* text, const char* options = nullptr) {
    cl_program program = from_source(text);
    EXPECT_EQ(clBuildProgram(program, 0, nullptr, options, nullptr, nullptr), CL_SUCCESS)
        << log_of(program);
    return program;
  }
  cl_kernel kernel_of(cl_program program, const char* name) {
    return kept(clCreateKernel(program, name, &code), clReleaseKernel);
  }

  template <typename... Arguments>
  static void set(cl_kernel kernel, const Arguments&... arguments) {
    cl_uint index = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    const std::vector<cl_int> codes = {clSetKernelArg(kernel, index++, sizeof(Arguments),
                                                      static_cast<const void*>(&arguments))...};
    EXPECT_THAT(codes, Each(CL_SUCCESS));
  }
  // to = from * by + plus
  void launch(cl_mem to, cl_mem from, int by, int plus, const std::vector<cl_event>& after = {},
              cl_event* event = nullptr, cl_command_queue on = nullptr) const {
    set(affine, to, from, by, plus);
    OK(clEnqueueNDRangeKernel(on != nullptr ? on : queue, affine, 1, nullptr, &kCount, nullptr,
                              after.size(), after.empty() ? nullptr : after.data(), event));
  }
  std::vector<int> read(cl_mem buffer, size_t count = kCount, cl_command_queue on = nullptr) const {
    std::vector<int> values(count);
    EXPECT_EQ(clEnqueueReadBuffer(on != nullptr ? on : queue, buffer, CL_TRUE, 0,
                                  count * sizeof(int), values.data(), 0, nullptr, nullptr),
              CL_SUCCESS);
    return values;
  }
  static std::vector<int> line(int by, int plus) {
    std::vector<int> values(kCount);
    for (size_t i = 0; i < kCount; ++i) values[i] = static_cast<int>(i) * by + plus;
    return values;
  }
  static cl_int status_of(cl_event event) {
    return ask<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
  }

  // Ends the test's use of OpenCL, since a queue reports as it goes. Submitted, and issued.
  std::pair<int, int> launch_counts() {
    release_all();
    const auto report = nlohmann::json::parse(scratch_.read("report"));
    return {report.at("submitted"), report.at("issued")};
  }
  const Scratch& scratch() const { return scratch_; }

  cl_int code = CL_SUCCESS;
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_kernel affine = nullptr;

 private:
  // Oldest first, so each object outlives the handles of those that it needs.
  void release_all() {
    for (const auto& release : std::exchange(releases_, {})) EXPECT_EQ(release(), CL_SUCCESS);
  }

  Scratch scratch_;
  std::vector<std::function<cl_int()>> releases_;
};

}  // namespace sarek::test
