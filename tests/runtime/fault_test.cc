// What a queue does when its device fails, lacks something or disobeys.
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

TEST_F(Fusion, MembersRunOnceWhenTheFusedKernelFails) {
  for (const Failure failure : {Failure::kCompile, Failure::kLoad, Failure::kSubmit}) {
    policy::Policy policy({});
    const auto faults = std::make_shared<Faults>(Faults{.of_fused_kernels = failure});
    use(open_faulty("cpu", faults, policy));
    expect(6, "the fused kernel failed, so its members run as submitted: injected", [&] {
      for (int pass = 0; pass < 3; ++pass) {
        map("mul", out, b, temporary, kN);
        map("add", temporary, out, out, kN);
        queue.discard(temporary);
        queue.flush();
      }
    });
    EXPECT_THAT(decisions, ::testing::StartsWith("not fused mul + add"));
    EXPECT_TRUE(temporary.has_storage());
    EXPECT_EQ(queue.statistics().fallbacks, 1U);
    EXPECT_EQ(faults->injected, 1);
  }
}

TEST_F(Fusion, InASubmitTooMembersRunOnceWhenTheFusedKernelFails) {
  for (const Failure failure : {Failure::kCompile, Failure::kLoad, Failure::kSubmit}) {
    policy::Policy policy({});
    const auto faults = std::make_shared<Faults>(Faults{.of_fused_kernels = failure});
    use(open_faulty("cpu", faults, policy));
    queue = Queue(device);
    out = device.upload(std::vector<float>(kN, 1));
    t = device.alloc<float>(kN);
    SubmissionBuilder builder(device);
    builder.temporary(t);
    builder.capture(queue, [&] {
      map("scale", out, t, 2, kN);
      map("add", t, out, out, kN);
      map("mirrored", out, out, kN / 64 * 64);
    });
    const RunGuard run(builder.finish());
    for (int pass = 0; pass < 3; ++pass) queue.submit(run);
    EXPECT_THAT(queue.read(out), Each(27));
    EXPECT_THAT(decisions, HasSubstr("its members run as submitted: injected"));
    EXPECT_EQ(queue.statistics().issued, 9U);
    EXPECT_EQ(queue.statistics().fused, 0U);
    EXPECT_EQ(queue.statistics().fallbacks, 1U);
    EXPECT_EQ(faults->injected, 1);
  }
}

TEST_F(Fusion, ASubmitThatGetsNoMemoryThrowsAndCanBeRepeated) {
  policy::Policy policy({});
  const auto faults = std::make_shared<Faults>(Faults{.allocations_fail = true});
  use(open_faulty("cpu", faults, policy));
  queue = Queue(device);
  out = device.alloc<float>(4);
  SubmissionBuilder builder(device);
  builder.fill(out, 1);
  const RunGuard run(builder.finish());
  EXPECT_THAT(error_of(ErrorCode::kOutOfMemory, [&] { queue.submit(run); }), HasSubstr("injected"));
  EXPECT_EQ(queue.statistics().submitted, 0U);
  faults->allocations_fail = false;
  queue.submit(run);
  EXPECT_THAT(queue.read(out), Each(1));
}

TEST_F(Fusion, OnlyWhatItsFirstKernelMayNotOverwriteIsCleared) {
  constexpr int kCount = 100001;  // A small buffer is always cleared.
  const auto faults = std::make_shared<Faults>();
  int clears = 0;
  bool refuses = false;
  faults->on_call = [&](const std::string& call) {
    clears += call == "clear" ? 1 : 0;
    return refuses && call == "submit" ? absl::InternalError("injected") : absl::OkStatus();
  };
  use(open_faulty("cpu", faults, policy::Policy::of_process()));
  queue = Queue(device);
  a = device.upload(std::vector<float>(kCount, 1));
  const auto clears_for = [&](const char* kernel, int count) {
    out = device.alloc<float>(kCount);
    clears = 0;
    launch(kernel, cover(kCount), a, out, count);
    queue.flush();
    return clears;
  };
  EXPECT_EQ(clears_for("placed", kCount), 0);
  EXPECT_THAT(queue.read(out), Not(Contains(0)));
  EXPECT_EQ(clears_for("placed", kCount - 2), 1);
  EXPECT_EQ(queue.read(out).back(), 0);
  EXPECT_EQ(clears_for("positives", kCount), 1);
  refuses = true;
  EXPECT_EQ(clears_for("placed", kCount), 1);
  error_of(ErrorCode::kInternal, [&] { queue.finish(); });
  EXPECT_THAT(queue.read(out), Each(0));
}

TEST_F(Fusion, AFaultAfterAcceptanceIsAnErrorAndIsNotRetried) {
  policy::Policy policy({});
  use(open_faulty("cpu", std::make_shared<Faults>(Faults{.of_fused_kernels = Failure::kFault}),
                  policy));
  queue = Queue(device);
  const Buffer<float> data = device.upload(std::vector<float>(kN, 1));
  const Batch batch = queue.batch();
  map("scale", data, data, 2, kN);
  map("scale", data, data, 3, kN);
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("injected"));
  EXPECT_THAT(queue.read(data), Each(6));
  EXPECT_EQ(queue.statistics().issued, 1U);
}

TEST_F(Fusion, ALaunchThatGetsNoMemoryIsNamedAtTheNextWait) {
  policy::Policy policy({});
  const auto faults = std::make_shared<Faults>(Faults{.allocations_fail = true});
  const Device faulty = open_faulty("cpu", faults, policy);
  Queue own(faulty);
  const Buffer<int> data = faulty.alloc<int>(4);
  own.fill(data, 1);
  EXPECT_EQ(error_of(ErrorCode::kOutOfMemory, [&] { own.finish(); }),
            "'fill' did not run: injected");
  faults->allocations_fail = false;
  own.fill(data, 2);
  EXPECT_THAT(own.read(data), Each(2));
}

TEST_F(Fusion, TheProbeCatchesADriverThatContractsAndThenNothingFuses) {
  policy::Policy policy({});
  use(open_faulty("cpu", std::make_shared<Faults>(Faults{.has_driver = true}), policy));
  expect_after(1, "fused mul + scale", [&] { map("mul", a, b, t, kN); });
  use(open_faulty("cpu",
                  std::make_shared<Faults>(Faults{.has_driver = true, .contracts_anyway = true}),
                  policy));
  EXPECT_FALSE(device.fusion_available());
  expect_after(2, "'cpu' does not obey its floating-point mode", [&] { map("mul", a, b, t, kN); });
}

TEST(Queues, AFaultReachesTheQueuesThatBuildOnIt) {
  const Device device = Device::open("interpreter");
  const Kernel overrun = load(device, "__global__ void k(int* x) { x[threadIdx.x ^ 1] = 1; }")["k"];
  const Buffer<int> spoilt = device.alloc<int>(2);
  const Buffer<int> sound = device.alloc<int>(2);
  Queue first(device);
  Queue second(device);
  first.launch(overrun, {1, 2}, sound);
  first.finish();
  first.launch(overrun, {1, 3}, spoilt);
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { second.read(spoilt); }),
              AllOf(HasSubstr("depends on another queue"), HasSubstr("out of bounds")));
  EXPECT_THAT(second.read(sound), Each(1));
  std::array<int, 2> host = {};
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { second.read_async(spoilt, host).done(); }),
              HasSubstr("out of bounds"));
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { first.finish(); }), HasSubstr("out of bounds"));
}

TEST(Queues, AFaultCrossesSeveralQueuesAndOutlivesItsOwn) {
  const Device device = Device::open("interpreter");
  const Kernel overrun = load(device, "__global__ void k(int* x) { x[threadIdx.x ^ 1] = 1; }")["k"];
  const Buffer<int> spoilt = device.alloc<int>(2);
  const Buffer<int> copied = device.alloc<int>(2);
  Queue first(device);
  Queue second(device);
  first.launch(overrun, {1, 3}, spoilt);
  second.copy(spoilt, copied);
  second.flush();
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { Queue(device).read(copied); }),
              HasSubstr("out of bounds"));

  std::array<int, 2> host = {};
  const Event of_a_closed_queue = Queue(device).read_async(spoilt, host);
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { of_a_closed_queue.wait(); }),
              HasSubstr("out of bounds"));
  first = Queue(device);
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { first.read(spoilt); }), HasSubstr("out of bounds"));
  EXPECT_THAT(first.read(spoilt), Each(1));
}

TEST(Gate, ALaunchNamesWhatTheDeviceLacks) {
  using backends::Capability;
  const std::tuple<Capability, const char*, const char*> needs[] = {
      {Capability::kFloat64, "float64", "*p = twice(*p);"},
      {Capability::kFloat16, "float16", "_Float16 h[2] = {}; h[(int)*p] = 1; *p = h[1];"},
      {Capability::kInt64, "int64", "*p = (long)*p >> 40;"},
      {Capability::kInt64Atomics, "64-bit atomics", "atomicAdd((double*)p, 1);"},
      {Capability::kByteAccess, "8-bit access to buffers", "*(char*)p = 1;"},
      {Capability::kShortAccess, "16-bit access to buffers", "*p = *(short*)p;"}};
  for (const auto& [capability, name, body] : needs) {
    policy::Policy policy({});
    const Device device = open_faulty(
        "interpreter",
        std::make_shared<Faults>(Faults{.missing_features = {{capability, "thatFeature"}}}),
        policy);
    const Module module = load(device, std::string(R"(
      __device__ float twice(float x) { return x * 2.1; }
      __global__ void plain(float* p) { p[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
      __global__ void k(float* p) {)") + body +
                                           "}");
    const Buffer<float> data = device.alloc<float>(2);
    const Kernel needy = module["k"];
    Queue queue(device);
    EXPECT_EQ(error_of(ErrorCode::kUnsupported, [&] { queue.launch(needy, {1, 1}, data); }),
              std::string("cannot launch 'k': it needs ") + name +
                  ", and this 'interpreter' device lacks thatFeature");
    queue.launch(module["plain"], {1, 2}, data);
    EXPECT_THAT(queue.read(data), Each(1));
  }
}

}  // namespace
}  // namespace sarek::test
