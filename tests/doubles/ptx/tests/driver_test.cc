// Plain PTX through the driver's double, as a program other than Sarek would use it.
#include <cuda.h>
#include <gmock/gmock.h>

#include <array>

namespace sarek::doubles::ptx {
namespace {

constexpr const char* kScaling = R"(
  .version 8.0
  .target sm_80
  .address_size 64
  .visible .const .align 4 .u32 factor;
  .visible .entry scale(.param .u16 by, .param .u64 cell) {
    .reg .b32 a, b; .reg .b64 at; .reg .pred p;
    ld.param.u16 a, [by]; ld.param.u64 at, [cell]; ld.const.u32 b, [factor];
    setp.eq.u32 p, a, 0;
    @p trap;
    mul.lo.u32 a, a, b;
    st.global.u32 [at], a;
  })";

class PtxDriver : public ::testing::Test {
 protected:
  void SetUp() override {
    CUcontext context = nullptr;
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
    ASSERT_EQ(cuCtxPushCurrent(context), CUDA_SUCCESS);
    ASSERT_EQ(cuModuleLoadData(&module, kScaling), CUDA_SUCCESS);
    ASSERT_EQ(cuModuleGetFunction(&function, module, "scale"), CUDA_SUCCESS);
    ASSERT_EQ(cuMemAlloc(&cell, 4), CUDA_SUCCESS);
  }
  void TearDown() override {
    cuMemFree(cell);
    cuModuleUnload(module);
  }

  CUresult scale(uint16_t by, CUdeviceptr at) const {
    std::array<void*, 2> arguments = {&by, &at};
    cuLaunchKernel(function, 1, 1, 1, 1024, 1, 1, 0, nullptr, arguments.data(), nullptr);
    return cuCtxSynchronize();
  }

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr cell = 0;
};

TEST_F(PtxDriver, AConstantIsSetThroughItsAddress) {
  CUdeviceptr factor = 0;
  size_t bytes = 0;
  EXPECT_EQ(cuModuleGetGlobal(&factor, &bytes, module, "other"), CUDA_ERROR_NOT_FOUND);
  ASSERT_EQ(cuModuleGetGlobal(&factor, &bytes, module, "factor"), CUDA_SUCCESS);
  uint32_t value = 7;
  ASSERT_EQ(bytes, sizeof value);
  cuMemcpyHtoDAsync(factor, &value, bytes, nullptr);
  EXPECT_EQ(scale(6, cell), CUDA_SUCCESS);
  cuMemcpyDtoHAsync(&value, cell, bytes, nullptr);
  EXPECT_EQ(value, 42U);
}

TEST_F(PtxDriver, MachineCodeAndLaterArchitecturesDoNotLoad) {
  CUmodule other = nullptr;
  EXPECT_EQ(cuModuleLoadData(&other, "\177ELF"), CUDA_ERROR_NO_BINARY_FOR_GPU);
  EXPECT_EQ(cuModuleLoadData(&other, ".target sm_999"), CUDA_ERROR_NO_BINARY_FOR_GPU);
}

// A fault is sticky, so it takes a process of its own too.
TEST_F(PtxDriver, ATrapIsAFaultAndAViolationEndsTheProcess) {
  EXPECT_EXIT(std::_Exit(scale(0, cell) == CUDA_ERROR_LAUNCH_FAILED ? 0 : 1),
              ::testing::ExitedWithCode(0), "");
  EXPECT_DEATH(scale(1, cell + 4), "VIOLATION: scale.*st.global.u32.*outside all device memory");
}

}  // namespace
}  // namespace sarek::doubles::ptx
