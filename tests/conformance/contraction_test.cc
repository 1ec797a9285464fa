// The three modes, on inputs for which an fma differs from a product and a sum.
#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

constexpr const char* kSource = R"(
  __global__ void square(const float* x, float* t) { t[threadIdx.x] = x[threadIdx.x] * x[threadIdx.x]; }
  __global__ void forwarded(const float* x, const float* t, float* out, float c) { out[threadIdx.x] = t[threadIdx.x] + c; }
  __global__ void shared(const float* x, const float* t, float* out, float c) {
    float v = x[threadIdx.x];
    out[threadIdx.x] = (v * v + c) + (t[threadIdx.x] - t[threadIdx.x]);
  })";

constexpr float kNearOne = 1 + 0x1p-12F;
constexpr float kMinusRoundedSquare = -(1 + 0x1p-11F);
constexpr float kLost = 0x1p-24F;

class Contractions : public DeviceTest {
 protected:
  struct Outcome {
    float value;
    uint64_t launches;
  };

  void open(Contraction mode) {
    device = Device::open({}, {mode});
    module.emplace(load(device, kSource, Language::kCuda, mode));
    device.on_decision([this](const Decision& made) { reason = made.reason; });
  }

  Outcome run(const char* consumer, bool may_fuse = true) {
    Queue own(device, {.window = may_fuse ? size_t{8} : 0});
    const Batch batch = own.batch();
    const Buffer<float> x = device.upload(std::array{kNearOne});
    const Buffer<float> t = device.alloc<float>(1);
    const Buffer<float> out = device.alloc<float>(1);
    own.launch(module.value()["square"], {1, 1}, x, t);
    own.launch(module.value()[consumer], {1, 1}, x, t, out, kMinusRoundedSquare);
    own.discard(t);
    const float value = own.read(out)[0];
    return {value, own.statistics().issued};
  }

  void expect_exact(const char* consumer, float value) {
    const Outcome fused = run(consumer);
    EXPECT_EQ(run(consumer, false).value, value) << consumer;
    EXPECT_EQ(fused.value, value) << consumer;
    EXPECT_EQ(fused.launches, 1U) << reason;
  }

  bool has_contracting_driver() const { return !is_host() && backend() != "hip"; }

  std::optional<Module> module;
  std::string reason;
};

TEST_F(Contractions, SourceContractsWithinOneExpressionOnly) {
  open(Contraction::kSource);
  expect_exact("forwarded", 0);
  // Where an fma would be emulated, nothing contracts.
  const bool has_fma = module.value().ir_text().find("fma") != std::string::npos;
  EXPECT_TRUE(has_fma || backend() == "opencl" || backend() == "vulkan");
  expect_exact("shared", has_fma ? kLost : 0);
}

TEST_F(Contractions, OffContractsNothing) {
  open(Contraction::kOff);
  expect_exact("forwarded", 0);
  expect_exact("shared", 0);
}

TEST_F(Contractions, DriverNeedsBothKernelsGrantsWhereTheDriverContracts) {
  open(Contraction::kDriver);
  EXPECT_EQ(device.fusion_available(), !has_contracting_driver());
  if (!has_contracting_driver()) {
    expect_exact("forwarded", 0);
    expect_exact("shared", 0);
    return;
  }
  const auto grant = [&](const char* name) {
    module.value()[name].grant(Deviation::kCrossKernelContraction, name);
  };
  EXPECT_EQ(run("forwarded").launches, 2U);
  EXPECT_THAT(reason, HasSubstr("'square' does not hold it"));
  grant("square");
  for (const char* consumer : {"forwarded", "shared"}) {
    const Outcome refused = run(consumer);
    EXPECT_EQ(refused.launches, 2U);
    EXPECT_EQ(refused.value, run(consumer, false).value);
    EXPECT_THAT(reason, HasSubstr(std::string("'") + consumer + "' does not hold it"));
    grant(consumer);
    const Outcome granted = run(consumer);
    EXPECT_EQ(granted.launches, 1U);
    EXPECT_THAT(granted.value, ::testing::AnyOf(0, kLost));
    EXPECT_THAT(reason, HasSubstr(std::string("is granted: square; ") + consumer));
  }
  EXPECT_FALSE(device.fusion_available());
}

// The environment is read once, so this takes a process of its own.
TEST_F(Contractions, TheEnvironmentRevokesTheGrant) {
  if (!has_contracting_driver()) GTEST_SKIP() << "this back end needs no grant";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  setenv("SAREK_OPT_DISABLE", "cross-kernel-contraction", 1);
  const auto is_revoked = [&] {
    open(Contraction::kDriver);
    grant(Deviation::kCrossKernelContraction, "in vain");
    const Outcome outcome = run("forwarded");
    return outcome.launches == 2 && outcome.value == 0 &&
           reason.ends_with("SAREK_OPT_DISABLE revokes it");
  };
  EXPECT_EXIT(std::_Exit(is_revoked() ? 0 : 1), ::testing::ExitedWithCode(0), "");
  unsetenv("SAREK_OPT_DISABLE");
}

}  // namespace
}  // namespace sarek::test
