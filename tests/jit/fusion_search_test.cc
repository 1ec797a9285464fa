// Random kernels, in random sequences, fused against unfused. The interpreter shuffles its threads
// and looks for races, so a fusion that is wrong shows even where the order happens to hide it.
#include "runtime/api/checks.h"
#include "tests/support/faulty_device.h"
#include "tests/support/searches.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

RuleCounts search(const char* device, unsigned sequences) {
  return search_sequences(
      [=] { return Device::open(device, {.compilation = Compilation::kSynchronous}); }, sequences);
}

// With so little shared memory that even these kernels' arrays are overlaid.
RuleCounts search_like_a_gpu(const std::string& backend, unsigned sequences) {
  const Faults gpu{
      .is_gpu = true, .orders_groups = backend == "interpreter", .multiprocessor = {2048, 256}};
  return search_sequences(
      [&] {
        return open_faulty(backend.c_str(), std::make_shared<Faults>(gpu),
                           policy::Policy::of_process(),
                           {.compilation = Compilation::kSynchronous});
      },
      sequences);
}

TEST(FusionSearch, FusedKernelsKeepTheBytesAndHaveNoRace) {
  const unsigned sequences = rounds(1000);
  RuleCounts fired = search("interpreter", sequences);
  for (const char* rule : {"epilogue", "thread", "group", "horizontal", "prologue"})
    EXPECT_GE(fired[rule], sequences / 100) << rule;
  for (const char* form : {"epilogue in rows", "split"})
    EXPECT_GE(fired[form], sequences / 250) << form;
}

TEST(FusionSearch, FusedKernelsOfAGpuKeepTheBytesAndHaveNoRace) {
  const unsigned sequences = rounds(1000);
  RuleCounts fired = search_like_a_gpu("interpreter", sequences);
  for (const char* rule :
       {"last-group", "one-group prologue", "stencil prologue", "overlay", "early loads"})
    EXPECT_GE(fired[rule], sequences / 250) << rule;
}

TEST(FusionSearch, OldPlansKeepTheBytesWhileThereIsNoTimeToPlan) {
  const RuleCounts fired = search_sequences(
      [] { return Device::open("interpreter", {.compilation = Compilation::kBackground}); },
      rounds(500),
      [](const Device& device) {
        detail::Access::state(device)->fuser.planning.charge(jit::PlanningBudget::Clock::now() -
                                                             std::chrono::hours(1));
      });
  EXPECT_GE(fired.size(), 4U);
}

TEST(FusionSearch, TheCpuAgrees) {
  const char* other = std::getenv("SAREK_TEST_SEARCH_DEVICE");
  EXPECT_GE(search(other != nullptr ? other : "cpu", rounds(100)).size(), 4U);
}

#if SAREK_HAS_CUDA
TEST(CudaDouble, RandomSequencesKeepTheirBytes) {
  EXPECT_GE(search("cuda", rounds(100)).size(), 4U);
}
#endif

#if SAREK_HAS_OPENCL
TEST(FusionSearch, PoclAgrees) {
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  EXPECT_GE(search("opencl", rounds(30)).size(), 3U);
}

// Its compiler gets `restrict` from the bytes that are touched, and arrays that are overlaid.
TEST(FusionSearch, PoclAgreesUnderAGpusRules) {
  setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
  EXPECT_GE(search_like_a_gpu("opencl", rounds(30)).size(), 3U);
}

TEST(FusionSearch, RusticlAgrees) {
  setenv("OCL_ICD_VENDORS", "rusticl.icd", 1);
  setenv("RUSTICL_ENABLE", "llvmpipe", 1);
  setenv("LP_CL", "1", 1);
  EXPECT_GE(search("opencl", rounds(50)).size(), 3U);
}
#endif

#if SAREK_HAS_VULKAN
TEST(FusionSearch, VulkanAgrees) { EXPECT_GE(search("vulkan", rounds(100)).size(), 4U); }
#endif

}  // namespace
}  // namespace sarek::test
