// SAREK_VERIFY.
#include <cmath>

#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

class Verify : public Fusion {
 protected:
  static std::string printed_by(const std::function<void()>& work) {
    ::testing::internal::CaptureStderr();
    work();
    return ::testing::internal::GetCapturedStderr();
  }

  void TearDown() override { queue.finish(); }

  policy::Policy policy{{"", "", "1"}};
  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();
};

TEST_F(Verify, AFusionIsComparedOnceAndChangesNothing) {
  use(open_faulty("cpu", faults, policy));
  EXPECT_EQ(printed_by([&] {
              expect(3, "fused mul + add", [&] {
                for (int pass = 0; pass < 3; ++pass) {
                  map("mul", out.view(3), b.view(kN), temporary, kN);
                  map("add", temporary, b, out.view(3), kN);
                  queue.discard(temporary);
                  queue.flush();
                }
              });
            }),
            "sarek: verify: mul + add: the same bytes\n");
  EXPECT_FALSE(temporary.has_storage());
}

TEST_F(Verify, NamesTheFirstDifferenceAndRunsTheMembers) {
  for (const bool submits : {false, true}) {
    faults->miscompiles = true;
    use(open_faulty("cpu", faults, policy));
    queue = Queue(device);
    std::vector<float> values(kN, 2);  // Its sum with 2 is its product, too.
    values[71] = values[900] = 5;
    a = device.upload(values);
    t = device.alloc<float>(kN);
    out = device.alloc<float>(kN);
    const auto launches = [&] {
      map("scale", a, t, 2, kN);
      map("add", t, out, out, kN);
      queue.discard(t);
    };
    SubmissionBuilder builder(device);
    builder.capture(queue, launches);
    const RunGuard run(builder.finish());
    const Batch batch = queue.batch();
    const std::string printed = printed_by([&] {
      if (submits) queue.prepare(run);
      for (int pass = 0; pass < 2; ++pass) {
        submits ? queue.submit(run) : launches();
        queue.finish();
      }
    });
    EXPECT_THAT(printed, ::testing::MatchesRegex(
                             "sarek: verify: scale . add: DIFFERENT, so they run unfused: "
                             "element 71 of add's 'out' .[^\n]*:5. is 10 unfused and 7 fused\n"));
    EXPECT_EQ(queue.read(out)[71], 20);
    EXPECT_EQ(queue.statistics().issued, 4U);
    EXPECT_EQ(queue.statistics().fallbacks, 1U);
  }
}

TEST_F(Verify, WithoutRoomForCopiesTheFusionRunsUnchecked) {
  use(open_faulty("cpu", faults, policy));
  EXPECT_EQ(printed_by([&] {
              expect(1, "fused scale + scale", [&] {
                faults->allocations_fail = true;
                map("scale", a, t, 2, kN);
                map("scale", t, out, 2, kN);
                queue.finish();
                faults->allocations_fail = false;
              });
            }),
            "sarek: verify: scale + scale: not compared: injected\n");
}

TEST_F(Verify, NaNsAreAlikeEvenWhereAFillCameFirst) {
  faults->miscompiles = true;
  use(open_faulty("interpreter", faults, policy));
  queue = Queue(device);
  const Batch batch = queue.batch();
  out = device.alloc<float>(1);
  // With a sum for the product, the NaN gets the other sign.
  const Kernel kernel = cuda(
      "__global__ void k(float* out, float x, float y, float z) {"
      "out[threadIdx.x] = x * y > 0 ? z : -z; }");
  EXPECT_EQ(printed_by([&] {
              queue.fill(out, 1);
              queue.launch(kernel, {1, 1}, out, -1, -1, std::nanf(""));
              queue.finish();
            }),
            "sarek: verify: fill + k: the same bytes\n");
}

TEST_F(Verify, AFusedKernelThatFaultsAloneDoesNotRun) {
  faults->of_fused_kernels = Failure::kFault;
  use(open_faulty("cpu", faults, policy));
  EXPECT_THAT(printed_by([&] {
                expect_after(2, "only the fused kernel fails", [&] { map("mul", a, b, t, kN); });
              }),
              HasSubstr("DIFFERENT"));
}

}  // namespace
}  // namespace sarek::test
