// Which pointers a launch lets its code take for `restrict`, and how lone fills and copies run.
#include <numeric>

#include "backends/formats.h"
#include "runtime/api/checks.h"
#include "tests/support/gpu_fusion_test.h"

namespace sarek::test {
namespace {

class LaunchFacts : public GpuFusion {
 protected:
  void open_as(bool is_gpu) {
    open(R"(
      KERNEL spread(const float* x, const float* y, float* out, float* unused, int n) {
        if (ID < n) out[ID] = x[ID], out[ID + n] = y[ID];
      })",
         {.is_gpu = is_gpu, .on_facts = [this](backends::LaunchFacts facts) { last_ = facts; }});
    queue = Queue(device, {.window = 0});
    a = device.alloc<float>(1000);
    b = device.alloc<float>(1000);
  }

  // A letter for each of the first three pointers: r if it is apart.
  template <typename... Arguments>
  std::string apart(const char* kernel, const Arguments&... arguments) {
    launch(kernel, {2, 64}, arguments...);
    queue.finish();
    std::string letters;
    for (const ir::VarId id : {0, 1, 2}) letters += last_.apart_views.contains(id) ? 'r' : '-';
    return letters;
  }

 private:
  backends::LaunchFacts last_;
};

TEST_F(LaunchFacts, AnOverlapCostsOnlyItsOwnPointersTheirRestrict) {
  open_as(true);
  EXPECT_EQ(apart("spread", a, a, b, b, 100), "rrr");
  EXPECT_EQ(apart("spread", b, a, b, a, 100), "-r-");
}

TEST_F(LaunchFacts, OnAGpuTheBytesThatAreTouchedDecideForEachLaunch) {
  open_as(true);
  const Buffer<float> rest = a.view(200, 800);
  EXPECT_EQ(apart("spread", b, rest, a, b, 100), "rrr");
  EXPECT_EQ(apart("spread", b, a.view(199, 800), a, b, 0), "rrr");
  EXPECT_EQ(apart("spread", b, a.view(101, 800), a, b, 101), "r--");
  open_as(false);
  EXPECT_EQ(apart("spread", b, a.view(200, 800), a, b, 100), "r--");
}

TEST_F(LaunchFacts, AKernelThatCannotGainGetsNoVariantForIt) {
  open_as(true);
  EXPECT_EQ(apart("mul", a, a, b, 100), "---");
}

class WideTransfers : public GpuFusion, public ::testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    open("",
         {.is_gpu = true,
          .on_dispatch =
              [this](const backends::Dispatch& dispatch) {
                threads = static_cast<size_t>(dispatch.geometry.thread_count());
              }},
         GetParam());
    queue = Queue(device);
  }

  // Every start within a vector, and ends at a few places in one.
  template <typename T>
  void check(T value) {
    constexpr size_t kEach = 16 / sizeof(T);
    constexpr size_t kCount = 4096 * kEach;
    const std::vector<T> source(random_values<T>(kCount + 4 * kEach, 1, 99));
    const Buffer<T> from = device.upload(source);
    for (size_t start = 0; start < kEach; ++start) {
      const size_t count = kCount + 1 + start * 7 % (2 * kEach);
      const Buffer<T> to = device.alloc<T>(source.size());
      std::vector<T> expected(source.size());
      queue.fill(to.view(start, count), value);
      std::fill_n(&expected[start], count, value);
      EXPECT_TRUE(same_bytes(queue.read(to), expected)) << start;
      EXPECT_LE(threads, 4096U + 256);
      queue.copy(from.view(start + kEach, count - 1), to.view(start, count - 1));
      std::copy_n(&source[start + kEach], count - 1, &expected[start]);
      EXPECT_TRUE(same_bytes(queue.read(to), expected)) << start;
      EXPECT_LE(threads, 4096U + 256);
    }
  }

  size_t threads = 0;  // Of the last launch.
};

constexpr const char* kTransferDevices[] = {
    "interpreter",
#if SAREK_HAS_OPENCL
    "opencl",
#endif
#if SAREK_HAS_VULKAN
    "vulkan",
#endif
};
INSTANTIATE_TEST_SUITE_P(AsAGpu, WideTransfers, ::testing::ValuesIn(kTransferDevices),
                         [](const auto& named) { return named.param; });

TEST_P(WideTransfers, ALoneOneMovesSixteenBytesInEachThread) {
  check<uint16_t>(0x1234);
  check<int32_t>(-7);
  check<uint64_t>(0x0102030405060708);
  const Buffer<uint8_t> bytes = device.alloc<uint8_t>(70'000);
  queue.fill(bytes.view(3, 69'990), uint8_t{0xf1});
  std::vector<uint8_t> expected(bytes.size());
  std::fill_n(&expected[3], 69'990, 0xf1);
  EXPECT_TRUE(same_bytes(queue.read(bytes), expected));
  EXPECT_LT(threads, 5000U);
}

#if SAREK_HAS_CUDA
TEST_F(LaunchFacts, NvrtcMakesOneAccessOfAWideCopysVector) {
  open_as(true);
  const jit::Launch copy = detail::Access::state(device)->transfers.copy(
      detail::Access::view(a), detail::Access::view(b), 4);
  EXPECT_THAT(
      backends::show(std::array{&copy.kernel->wide_form->ir}, "ptx", "sm_90", false).value(),
      AllOf(::testing::ContainsRegex("ld.global(.nc)?.v(2..64|4..32)"),
            ::testing::ContainsRegex("st.global.v(2..64|4..32)")));
}
#endif

TEST_P(WideTransfers, OneThatIsSmallOrAlignedOtherwiseOrFusedKeepsItsThreads) {
  constexpr int kCount = 1 << 14;
  std::vector<float> numbers(kCount + 1);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const Buffer<float> from = device.upload(numbers);
  const Buffer<float> to = device.alloc<float>(kCount);
  queue.copy(from.view(1, kCount), to);
  EXPECT_EQ(queue.read(to), std::vector(numbers.begin() + 1, numbers.end()));
  EXPECT_EQ(threads, size_t{kCount});
  queue.fill(to.view(0, 1024), 2.0F);
  EXPECT_THAT(queue.read(to.view(1023, 2)), ElementsAre(2, 1025));
  EXPECT_EQ(threads, 1024U);
  const Batch batch = queue.batch();
  queue.fill(to, 3.0F);
  launch("scale", cover(kCount), to, from, 2, kCount);
  EXPECT_THAT(queue.read(from.view(0, kCount)), Each(6));
  EXPECT_EQ(threads, size_t{kCount});
  EXPECT_EQ(queue.statistics().issued, 3U);
}

TEST_P(WideTransfers, ASubmissionFollowsItsCountFromOneFormToTheOther) {
  constexpr int kCount = 1 << 15;
  const Buffer<int> to = device.alloc<int>(kCount);
  SubmissionBuilder builder(device);
  const Block fill = builder.fill(to, 0);
  const RunGuard run(builder.finish());
  std::vector<int> expected(kCount);
  for (const int count : {kCount, 256, kCount - 3}) {
    run.set(fill, "value", count);
    run.set(fill, "count", count);
    queue.submit(run);
    std::fill_n(expected.begin(), count, count);
    EXPECT_EQ(queue.read(to), expected);
    EXPECT_EQ(threads, count == 256 ? 256U : kCount / 4U);
  }
}

}  // namespace
}  // namespace sarek::test
