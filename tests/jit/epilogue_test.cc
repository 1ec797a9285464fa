// The conditions of the epilogue rule, with the rules that would step in switched off.
#include "runtime/tooling.h"
#include "tests/support/faulty_device.h"
#include "tests/support/fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kOddKernels = R"(
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
__global__ void staged(const float* x, float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[ID];
  out[ID] = tile[threadIdx.x];
}
__global__ void askew(const float* x, char* out) { ((int*)out)[ID] = x[ID] * 1000; }
)";

class Epilogue : public Fusion {
 protected:
  void SetUp() override {
    static policy::Policy policy({"thread, group, prologue, horizontal", ""});
    use(open_faulty("interpreter", std::make_shared<Faults>(), policy));
  }
};

TEST_F(Epilogue, SeveralIntermediatesMustComeFromOneThread) {
  const auto then_add = [&](uint64_t launches, const char* because,
                            const std::function<void()>& producer, int count) {
    expect(launches, because, [&] {
      producer();
      map("add", t, u, out, count);
    });
  };
  then_add(1, "fused both + add", [&] { map("both", a, t, u, 50, kN); }, 50);
  then_add(1, "fused lagged + add", [&] { map("lagged", a, t, u, kN); }, kN);
  then_add(2, "does not cover", [&] { map("both", a, t, u, 50, kN); }, 51);
  then_add(2, "another thread touches the element", [&] { map("crossed", a, t, u, kN); }, kN);
}

TEST_F(Epilogue, RefusesAProducerThatDoesNotStoreEachElementOnce) {
  expect_after(2, "does not cover all of the elements that scale may work on",
               [&] { map("mul", a, b, t, kN - 1); });
  expect_after(2, "thirds's store to 'out' (<source>:18) does not cover",
               [&] { map("thirds", a, t, kN); });
  expect_after(2, "its guard depends on data", [&] { map("positives", a, t, kN); });
  expect_after(2, "stores an element more than once", [&] { map("twice", a, t, kN); });
  expect_after(2, "one goes through a pointer with several possible origins",
               [&] { map("either", a, t, u, kN); });
  expect_after(2, "fenced lets its groups talk", [&] { map("fenced", a, t, kN); });
  expect_after(2, "any thread may come last", [&] { map("counted", a, t.as<int>(), kN); });
}

TEST_F(Epilogue, RefusesAConsumerThatIsNotElementWise) {
  const auto before = [&](const char* because, const std::function<void()>& consumer) {
    expect(2, because, [&] {
      launch("mul", cover(size_t{2} * kN), a, b, t, 2 * kN);
      consumer();
    });
  };
  before("not at the thread's own index", [&] { map("strided", t, out, 2, 0, 1, 0, kN); });
  before("one element would belong to two threads", [&] { map("add", t, t.view(1), out, kN); });
  before("differ in width", [&] { map("low_bytes", t, out, kN); });
  before("it has a barrier", [&] { map("mirrored", t, out, kN); });
  before("it uses shared memory",
         [&] { queue.launch(cuda(kOddKernels, "staged"), cover(kN, 64), t, out); });
  before("one goes through a pointer with several", [&] { map("either", t, t, u, kN); });
  before("it has an atomic", [&] { map("counted", t, out.as<int>(), kN); });
  before("not at the thread's own index", [&] { launch("transposed", {1, {8, 8}}, t, out, 8, 8); });
  before("they are independent", [&] { map("scale", a, out, 2, kN); });
}

TEST_F(Epilogue, RefusesToOverwriteWhatOtherProducerThreadsStillRead) {
  const auto copy_back = [&](uint64_t launches, const char* because, int step, int from,
                             size_t to) {
    expect(launches, because, [&] {
      map("strided", a, t, step, from, 1, 0, kN);
      map("scale", t, a.view(to), 2, kN);
    });
  };
  copy_back(2, "another thread touches the element", -1, kN - 1, 0);
  copy_back(2, "", 1, 1, 0);
  copy_back(2, "", 1, 0, 1);
  copy_back(2, "", -1, kN - 1, kN - 2);
  copy_back(1, "fused strided + scale", -1, kN - 1, kN);  // By byte range, and not by buffer.
  copy_back(1, "", 1, 0, 0);
  expect(2, "", [&] {
    launch("reread", {10, 64}, a, t, u, 640);
    map("scale", t, t, 2, 640);
  });
}

TEST_F(Epilogue, RefusesAStoreThatStraddlesElements) {
  expect_after(2, "is shifted against its readers by part of an element", [&] {
    queue.launch(cuda(kOddKernels, "askew"), cover(kN, 64), a, t.as<char>().view(2));
  });
}

// Such a launch is refused, unless only its data say whether the access happens.
TEST_F(Epilogue, FusingHidesNoAccessOutsideAView) {
  queue = Queue(device);
  const Buffer<float> x = device.upload(std::vector<float>(kN, 1));
  const Batch batch = queue.batch();
  temporary = device.alloc<float>(kN - 1);
  map("positives", x, temporary, kN);
  map("scale", temporary, x, 2, kN - 1);
  temporary = {};
  EXPECT_THAT(error_of(ErrorCode::kFault, [&] { queue.finish(); }), HasSubstr("out of bounds"));
}

TEST_F(Epilogue, ForwardsOnlyWhatHasBeenStoredAndKeepsWhatIsStillRead) {
  expect(1, "", [&] {
    map("mul", a, b, t, kN);
    map("rectified", t, t, kN);
  });
  expect(1, "", [&] {
    map("mul", a, b, t, kN);
    map("add", t, out, out, kN);
    map("scale", out, out, 2, kN);
  });
  expect(1, "", [&] {
    map("scale", a, t, 2, kN);
    map("positives", t, a, kN);
    map("scale", a, out, 2, kN);
  });
  expect(1, "", [&] {
    map("lagged", a, t, u, kN);
    map("add", t, u, out, kN);
    map("mul", out, out, t, kN);
    map("mul", out, out, u, kN);
  });
}

TEST_F(Epilogue, KeepsAnOverwrittenStoreIfEveryStoreIsToBeKept) {
  static policy::Policy keeping({"temporaries", ""});
  const auto stores = [&] {
    std::string text;
    tooling::on_fused_kernel(device, [&](std::string made) { text = std::move(made); });
    expect(1, "(epilogue)", [&] {
      map("mul", a, b, t, kN);
      map("scale", t, t, 2, kN);
    });
    tooling::on_fused_kernel(device, nullptr);
    return text.find("store(") == text.rfind("store(") ? 1 : 2;
  };
  EXPECT_EQ(stores(), 1);
  use(open_faulty("interpreter", std::make_shared<Faults>(), keeping));
  EXPECT_EQ(stores(), 2);
}

TEST_F(Epilogue, ACounterThatNeedsAProofForEachValueIsGivenUp) {
  // Only enumeration can follow this index.
  const Kernel looped = cuda(R"(__global__ void k(const float* x, float* out, int n) {
    for (int i = threadIdx.x; i < n + 1; i += 20) if ((i ^ 1) < n) out[i ^ 1] = x[i];
  })");
  const auto step = [&](int n) {
    queue.launch(looped, {1, 20}, a, t, n);
    map("scale", t, out, 2, n);
    queue.flush();
  };
  const uint64_t before = device.statistics().proofs;
  expect(65 + 2 * 35, "each value of k's 'n' needs a proof of its own, and it keeps counting", [&] {
    for (int n = 101; n <= 200; ++n) step(n);
  });
  EXPECT_EQ(device.statistics().proofs, before + 65);
  // What was proved stays so, and what lies behind the counter still gets its proof.
  expect(2, "", [&] {
    step(120);
    step(50);
  });
}

TEST_F(Epilogue, KernelsOfOneNameAreNotConfused) {
  const Kernel reversed = cuda(
      "__global__ void scale(const float* x, float* out, float, int n) {"
      "int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = x[n - 1 - i]; }",
      "scale");
  expect_after(1, "", [&] { map("mul", a, b, t, kN); });
  expect(2, "not at the thread's own index", [&] {
    map("mul", a, b, t, kN);
    queue.launch(reversed, cover(kN, 64), t, out, 3, kN);
  });
}

}  // namespace
}  // namespace sarek::test
