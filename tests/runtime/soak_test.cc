// A program that never repeats itself must not grow. SAREK_TEST_SCALE=20 makes ten million
// launches.
#include <sys/resource.h>

#include <iostream>

#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Soak : public Fusion {};

TEST_F(Soak, ChangingShapesAndScalarsHoldMemoryFlat) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer holds freed memory back";
#endif
  use(Device::open("cpu", {.compilation = Compilation::kBackground}));
  device.on_decision(nullptr);
  queue = Queue(device);
  const Kernel scale = (*module)["scale"];
  const Kernel add = (*module)["add"];
  const Kernel strided = (*module)["strided"];
  a = device.upload(std::vector<float>(1 << 14, 1));
  out = device.alloc<float>(1 << 14);
  std::mt19937 random;
  std::array<long, 10> peaks = {};
  const unsigned passes = rounds(500'000) / 4 / peaks.size();
  for (long& peak : peaks) {
    for (unsigned pass = 0; pass < passes; ++pass) {
      const auto count = static_cast<int>(1 + random() % 500);
      const Geometry geometry = cover(count, 1 + random() % 128);
      const Buffer<float> fresh = device.alloc<float>(count);
      const Buffer<float> part = out.view(random() % 4096, count);
      queue.launch(strided, geometry, a, fresh, random() % 16, random() % 4096, 1, 0, count);
      queue.launch(scale, geometry, fresh, fresh, random() % 1000, count);
      queue.fill(part, 0);
      queue.launch(add, geometry, fresh, part, part, count);
      if (pass % 64 != 0) continue;
      ASSERT_EQ(queue.read(part), queue.read(fresh));
      // That fills the caches early, however slow the background is.
      if (device.statistics().proofs < 5000) device.wait_for_background();
    }
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    peak = usage.ru_maxrss;
    std::cout << peak << " KiB after " << queue.statistics().submitted << " launches and "
              << device.statistics().proofs << " proofs\n";
  }
  EXPECT_LT(peaks.back(), peaks[5] + (16 << 10));
}

TEST_F(Soak, EvictedCodeIsFreed) {
  policy::Policy policy({});
  const auto faults = std::make_shared<Faults>();
  use(open_faulty("interpreter", faults, policy));
  device.on_decision(nullptr);
  const std::string text =
      load(device, "__global__ void k(int* x) { x[threadIdx.x] += 1; }").ir_text();
  const Buffer<int> sum = device.alloc<int>(1);
  queue = Queue(device);
  const Batch batch = queue.batch();
  constexpr int kModules = 20'000;
  std::array<long, 2> peaks = {};
  for (int round = 0; round < kModules; ++round) {
    const Kernel kernel = device.load_source(text, Language::kIr)["k"];
    for (int i = 0; i < 2; ++i) queue.launch(kernel, {1, 1}, sum);
    queue.finish();
    long& peak = peaks[2 * round / kModules];
    peak = std::max(peak, faults->code_mark.use_count());
  }
  EXPECT_THAT(queue.read(sum), Each(2 * kModules));
  EXPECT_EQ(queue.statistics().issued, uint64_t{kModules});
  EXPECT_LE(peaks[1], peaks[0]);
}

}  // namespace
}  // namespace sarek::test
