// What a second run of a program finds in the disk cache: verdicts, fusions and trials.
#include <filesystem>

#include "jit/fusion/trial.h"
#include "tests/support/fusion_test.h"
#include "tests/support/scratch.h"

namespace sarek::test {
namespace {

class SecondRun : public Fusion {
 protected:
  void SetUp() override { setenv("SAREK_CACHE_DIR", cache.path().c_str(), 1); }

  void start(Compilation mode = Compilation::kSynchronous) {
    use(Device::open("cpu", {.compilation = mode}));
  }
  void chain(int count = kN, int shift = 0) {
    map("scale", a, t, 2, count);
    map("strided", t, u, 1, shift, 1, 0, count);
    map("add", u, b, out, count);
  }
  uint64_t work() const { return device.statistics().proofs + device.statistics().compilations; }

  const Scratch cache;
};

TEST_F(SecondRun, ItProvesAndCompilesNothing) {
  const auto program = [&] {
    chain();
    map("gathered", out, b, t, kN);
  };
  for (const bool is_first : {true, false}) {
    start();
    expect(2, "not fused add + gathered", program);
    EXPECT_EQ(work() > 0, is_first);
    EXPECT_THAT(decisions, HasSubstr("fused strided + add"));
  }
}

TEST_F(SecondRun, AStoredVerdictServesOnlyItsOwnCase) {
  start();
  expect(1, "(epilogue)", [&] { chain(); });
  start();
  expect(1, "(epilogue)", [&] { chain(kN - 1); });
  EXPECT_EQ(device.statistics().proofs, 0U);
  expect(2, "not fused scale + strided", [&] {
    map("scale", a, t, 2, kN);
    map("strided", t, a, 1, 65, 1, 0, kN);
  });
  start();
  // The same names, and another body.
  module.emplace(
      load(device,
           "#define out_of(i) out[(i) ^ 64]\n"
           "extern \"C\" __global__ void scale(const float* x, float* out, float by, int n) {"
           "  int i = blockIdx.x * blockDim.x + threadIdx.x; out_of(i) = by * x[i] * x[i + 1]; }"));
  expect(2, "not fused", [&] {
    map("scale", a, t, 2, kN);
    map("scale", t, a, 2, kN);
  });
}

TEST_F(SecondRun, AChainFromTheDiskCanGrow) {
  start();
  expect(1, "(epilogue)", [&] { chain(); });
  start();
  expect(1, "fused add + mul", [&] {
    chain();
    map("mul", out, b, out, kN);
  });
}

TEST_F(SecondRun, LosingAnyOneEntryCostsOnlyTime) {
  namespace fs = std::filesystem;
  start();
  expect(1, "(epilogue)", [&] { chain(); });
  const std::vector<fs::path> entries(fs::directory_iterator(cache.path()), {});
  EXPECT_GT(entries.size(), 6U);
  for (const fs::path& entry : entries) {
    fs::remove(entry);
    start();
    expect(1, "(epilogue)", [&] { chain(); });
  }
}

TEST_F(SecondRun, TheBackgroundModeGoesOnWhereTheFirstEnded) {
  const auto pass = [&] {
    const uint64_t before = queue.statistics().issued;
    const Batch batch = queue.batch();
    map("scale", a, t, 2, kN);
    map("add", t, t, out, kN);
    EXPECT_THAT(queue.read(out), Each(4));
    device.wait_for_background();
    return queue.statistics().issued - before;
  };
  const auto begin = [&] {
    start(Compilation::kBackground);
    queue = Queue(device);
    a = device.upload(std::vector<float>(kN, 1));
    t = device.alloc<float>(kN);
    out = device.alloc<float>(kN);
  };
  begin();
  for (int i = 0; i < 4 * jit::Trial::kSamplesIfClose; ++i) pass();
  const uint64_t settled = pass();
  begin();
  // A new trial would run it both ways.
  for (int i = 0; i < 4; ++i) EXPECT_EQ(pass(), settled);
  EXPECT_EQ(work(), 0U);
}

}  // namespace
}  // namespace sarek::test
