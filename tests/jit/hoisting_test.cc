// A GPU's fused kernel issues its loads before its stores: each condition of that.
#include "backends/formats.h"
#include "ir/analysis/accesses.h"
#include "tests/support/gpu_fusion_test.h"

namespace sarek::test {
namespace {

constexpr const char* kUpdates = R"(
KERNEL bump(float* x, int n) { if (ID < n) x[ID] += 1; }
KERNEL blend(float* x, const float* y, int count) { if (ID < count) x[ID] = x[ID] / 2 + y[ID]; }
KERNEL by_side(float* x, const float* y, const float* z, const float* w, int few, int n) {
  if (ID >= n) return;
  if (ID < few) x[ID] = y[ID] + z[ID]; else x[ID] = y[ID] * w[ID - few];
}
KERNEL if_large(float* x, const float* y, const float* z, int n) {
  if (ID < n) { float v = y[ID]; if (v > 1.5f) v = z[ID]; x[ID] = v; }
}
KERNEL look_up(float* x, const float* y, const float* z, int n) {
  if (ID < n) x[ID] = z[(int)fabsf(y[ID] * 100)];
}
KERNEL moved(float* x, const float* y, const float* z, int n) {
  if (ID >= n) return;
  int j = ID;
  float v = y[ID] + z[j];
  if (ID % 3 == 0) j += n;
  x[ID] = v * z[j];
}
KERNEL summing(float* x, const float* y, const float* z, int count, int n) {
  if (ID >= n) return;
  float v = y[ID];
  for (int j = 0; j < count; ++j) v += z[j];
  x[ID] = v;
}
KERNEL turned(float* x, const float* y, const float* z) {
  x[ID] = y[blockIdx.x * blockDim.x + blockDim.x - 1 - threadIdx.x] + z[ID];
}
KERNEL counting(float* x, const float* y, const float* z, int* count, int n) {
  if (ID < n) { atomicAdd(count, 1); x[ID] = y[ID] + z[ID]; }
}
KERNEL many(float* x, const float* y, const float* z, int n) {
  if (ID >= n) return;
  float v = y[ID];
#define FOUR(j) v += z[ID + j]; v *= z[ID + j + 1]; v -= z[ID + j + 2]; v *= z[ID + j + 3];
  FOUR(0) FOUR(4) FOUR(8) FOUR(12) FOUR(16)
  x[ID] = v;
}
)";

class Hoisting : public GpuFusion {
 protected:
  void SetUp() override { open(kUpdates); }

  // An L for each load of a buffer, and an S for whatever writes one.
  std::string order() const {
    const ir::Kernel kernel = fused();
    std::string letters;
    for (const ir::Access& access : ir::accesses_of(kernel)) letters += access.writes ? 'S' : 'L';
    return letters;
  }

  // The consumer's first parameters are `out`, and `t`, which has just been written.
  template <typename... Arguments>
  std::string order_after_bump(const char* consumer, const Arguments&... arguments) {
    expect(1, "fused bump + ", [&] {
      map("bump", t, kN);
      map(consumer, out, t, arguments.of(*this)...);
    });
    return order();
  }

  // The buffers are made anew for each run.
  struct First {
    Buffer<float> Fusion::* buffer;
    size_t count;
    Buffer<float> of(const Fusion& test) const { return (test.*buffer).view(0, count); }
  };
  struct Number {
    int value;
    int of(const Fusion& /*test*/) const { return value; }
  };
  static First of_a(size_t count = size_t{4} * kN) { return {&Hoisting::a, count}; }
  static First of_b(size_t count) { return {&Hoisting::b, count}; }
};

TEST_F(Hoisting, AChainOfUpdatesLoadsEverythingFirst) {
  const auto chain = [&] {
    map("bump", a, kN);
    map("blend", t, a, kN);
    map("blend", u, t, kN);
  };
  expect(1, "fused bump + blend", chain);
  EXPECT_EQ(order(), "LLLSSS");
#if SAREK_HAS_CUDA
  const ir::Kernel kernel = fused();
  const std::string ptx = backends::show(std::array{&kernel}, "ptx", "sm_90", false).value();
  EXPECT_LT(ptx.rfind("ld.global"), ptx.find("st.global")) << ptx;
#endif
  open(kUpdates, {});
  expect(1, "fused bump + blend", chain);
  EXPECT_EQ(order(), "LSLSLS") << "a processor looks ahead by itself";
}

// The interpreter stops at a load outside its view.
TEST_F(Hoisting, ALoadTakesItsGuardsAlong) {
  EXPECT_EQ(order_after_bump("by_side", of_a(10), of_b(kN - 10), Number{10}, Number{kN}), "LLLSS");
}

TEST_F(Hoisting, ALoadStaysBehindTheDataThatItsGuardOrAddressNeeds) {
  expect(1, "fused scale + if_large", [&] {
    map("bump", u, kN);
    map("scale", u, t, 1, kN);
    map("if_large", out, t, a, kN);
  });
  EXPECT_THAT(order(), ::testing::EndsWith("LS"));
  open(kUpdates);
  expect(1, "fused blend + look_up", [&] {
    map("bump", u, kN);
    map("blend", t, u, kN);
    map("look_up", out, t, a, kN);
  });
  EXPECT_THAT(order(), ::testing::EndsWith("SLS"));
}

TEST_F(Hoisting, AnIndexThatABranchChangesIsNotKnownEarlier) {
  EXPECT_EQ(order_after_bump("moved", of_a(), Number{kN}), "LLSLS");
}

TEST_F(Hoisting, NoLoadLeavesALoopOrPassesABarrierOrAnAtomic) {
  EXPECT_EQ(order_after_bump("summing", of_a(5), Number{5}, Number{kN}), "LSLS");
  EXPECT_EQ(order_after_bump("turned", of_a()), "LSLLS");
  EXPECT_THAT(decisions, HasSubstr("(group)"));
  expect(1, "fused bump + counting", [&] {
    map("bump", t, kN);
    map("counting", out, t, a, u.as<int>(), kN);
  });
  EXPECT_EQ(order(), "LSSLS");
}

// One pair of kernels, so that code for the first case would be at hand for the second.
TEST_F(Hoisting, NoLoadPassesAStoreToAViewThatItOverlaps) {
  const auto pair = [&](const Buffer<float>& read) {
    map("positives", a, t, kN);
    map("add", read, t.view(kN, kN), out, kN);
    map("mul", t, out, u, kN);
  };
  expect(1, "fused", [&] { pair(b); });
  const std::string apart = order();
  expect(1, "fused", [&] { pair(t); });
  EXPECT_LT(order().find('S'), apart.find('S')) << order() << " " << apart;
}

TEST_F(Hoisting, MembersThatShareABodyKeepTheOrderThatAnyOfThemNeeds) {
  open(R"(KERNEL relay(float* x, const float* y, float* z) { x[ID] = ID; z[ID] = y[ID]; })");
  const auto pair = [&](const Buffer<float>& second_reads) {
    launch("relay", {2, 32}, t, a, u);
    launch("relay", {2, 32}, out, second_reads, b);
  };
  expect(1, "(horizontal)", [&] { pair(a); });
  EXPECT_EQ(order(), "LLSSSS");  // Each access may go through either member's pointer.
  expect(1, "(horizontal)", [&] { pair(out); });
  EXPECT_EQ(order(), "SSLLSS");
}

TEST_F(Hoisting, OnlySoManyLoadsMove) {
  EXPECT_EQ(order_after_bump("many", of_a(), Number{kN}), std::string(17, 'L') + "SLLLLS");
}

}  // namespace
}  // namespace sarek::test
