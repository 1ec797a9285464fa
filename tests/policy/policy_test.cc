#include "policy/policy.h"

#include <thread>

#include "policy/explain.h"
#include "tests/support/testing.h"

namespace sarek::policy {
namespace {

using test::ElementsAre;
using test::HasSubstr;

constexpr Deviation kContraction = Deviation::kCrossKernelContraction;
constexpr KernelRef kFirst{1, "first"};
constexpr KernelRef kSecond{2, "second"};

class PolicyTest : public ::testing::Test {
 protected:
  const Backend exact{"exact"};
  const Backend contracting{"contracting", true};
  Policy policy{{}};
};

TEST_F(PolicyTest, AnExactBackEndNeedsNoGrant) {
  EXPECT_TRUE(policy.decide_pair(exact, kFirst, kSecond).allowed);
  EXPECT_TRUE(policy.available(exact));
  EXPECT_FALSE(policy.available(contracting));
}

TEST_F(PolicyTest, APairHoldsWhatBothKernelsHold) {
  ASSERT_TRUE(policy.grant(kSecond.id, kContraction, "tolerant").ok());
  EXPECT_THAT(policy.decide_pair(contracting, kFirst, kSecond).reason,
              HasSubstr("'first' does not hold it"));
  EXPECT_FALSE(policy.decide_pair(contracting, kSecond, kFirst).allowed);
  EXPECT_TRUE(policy.decide_pair(contracting, kSecond, kSecond).allowed);
  EXPECT_FALSE(policy.available(contracting));
}

TEST_F(PolicyTest, ALaterGrantInvalidatesTheCachedPair) {
  for (int i = 0; i < 3; ++i)
    EXPECT_FALSE(policy.decide_pair(contracting, kFirst, kSecond).allowed);
  EXPECT_EQ(policy.pairs_decided(), 1U);
  ASSERT_TRUE(policy.grant(Policy::kWholeProcess, kContraction, "validated to 1e-4").ok());
  EXPECT_THAT(policy.decide_pair(contracting, kFirst, kSecond).reason,
              HasSubstr("granted: validated to 1e-4"));
  EXPECT_TRUE(policy.available(contracting));
}

TEST_F(PolicyTest, AGrantNeedsAReason) {
  EXPECT_FALSE(policy.grant(Policy::kWholeProcess, kContraction, " ").ok());
  EXPECT_FALSE(policy.available(contracting));
  EXPECT_THAT(test::error_of(ErrorCode::kInvalidArgument,
                             [] { sarek::grant(sarek::Deviation::kCrossKernelContraction, ""); }),
              HasSubstr("needs a reason"));
}

TEST_F(PolicyTest, TheSwitchOnlyRestricts) {
  EXPECT_TRUE(policy.decide_pair(exact, kFirst, kSecond).allowed);
  policy.set_backend_enabled(exact.name, false);
  EXPECT_FALSE(policy.decide_pair(exact, kFirst, kSecond).allowed);
  EXPECT_TRUE(policy.available({"another"}));
  policy.set_backend_enabled(exact.name, true);
  policy.set_backend_enabled(contracting.name, true);
  EXPECT_TRUE(policy.decide_pair(exact, kFirst, kSecond).allowed);
  EXPECT_FALSE(policy.decide_pair(contracting, kFirst, kSecond).allowed);
}

TEST_F(PolicyTest, NoGrantHelpsAnInexactBackEnd) {
  ASSERT_TRUE(policy.grant(Policy::kWholeProcess, kContraction, "tolerant").ok());
  EXPECT_FALSE(policy.available({"sloppy", false, true}));
}

TEST_F(PolicyTest, TheEnvironmentOverridesGrantsAndSwitches) {
  Policy revoked({"cross-kernel-contraction", ""});
  ASSERT_TRUE(revoked.grant(Policy::kWholeProcess, kContraction, "tolerant").ok());
  EXPECT_THAT(revoked.decide_pair(contracting, kFirst, kSecond).reason, HasSubstr("revokes it"));
  EXPECT_TRUE(revoked.available(exact));
  Policy disabled({"epilogue", ""});
  disabled.set_backend_enabled(exact.name, true);
  EXPECT_FALSE(disabled.available(exact));
}

TEST_F(PolicyTest, AThreadSeesItsGrantWhileOthersDecide) {
  std::vector<std::jthread> threads;
  for (uint64_t first = 1; first < 4000; first += 1000) {
    threads.emplace_back([&, first] {
      for (uint64_t id = first; id < first + 300; ++id) {
        policy.decide_pair(contracting, {id + 1000, "other"}, {id + 1000, "other"});
        ASSERT_FALSE(policy.decide_pair(contracting, {id, "own"}, {id, "own"}).allowed);
        ASSERT_TRUE(policy.grant(id, kContraction, "mine").ok());
        ASSERT_TRUE(policy.decide_pair(contracting, {id, "own"}, {id, "own"}).allowed);
      }
    });
  }
}

TEST(Environment, IgnoresCaseAndSpacesAndWarnsOnce) {
  const Environment environment(" Thread ,, TEMPORARIES,fusion,\tFusion", "true");
  EXPECT_TRUE(environment.disables(Item::kThread) && environment.disables(Item::kTemporaries));
  EXPECT_FALSE(environment.disables(Item::kEpilogue));
  EXPECT_TRUE(environment.explains());
  EXPECT_THAT(environment.warnings(),
              ElementsAre(HasSubstr("unknown item 'fusion'; the valid ones are window, epilogue")));
  EXPECT_THAT(Environment("", "loud").warnings(), ElementsAre(HasSubstr("SAREK_EXPLAIN")));
}

TEST(Explainer, PassesOnEachDecisionOnce) {
  Explainer explainer(false);
  EXPECT_FALSE(explainer.has_audience());
  std::vector<std::string> heard;
  explainer.set_callback([&](const Decision& decision) { heard.push_back(decision.to_string()); });
  for (const bool fused : {true, false, true})
    explainer.publish({{"a", "b"}, fused, "rule", "why"});
  EXPECT_THAT(heard, ElementsAre("fused a + b (rule): why", "not fused a + b (rule): why"));
}

}  // namespace
}  // namespace sarek::policy
