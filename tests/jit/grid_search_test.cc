// Random programs on grids, fused and tiled against unfused. The interpreter finds races, and the
// CPU device is told that its cache is tiny, so that it tiles them.
#include "tests/support/faulty_device.h"
#include "tests/support/searches.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

RuleCounts search_grids_on(const char* device, unsigned programs, bool is_gpu = false) {
  return search_grids([=] { return is_gpu ? open_as_gpu(device) : Device::open(device); }, programs,
                      is_gpu);
}

TEST(GridSearch, FusedKernelsKeepTheBytesAndHaveNoRace) {
  const unsigned programs = rounds(100);
  RuleCounts fired = search_grids_on("interpreter", programs);
  for (const char* rule : {"thread", "prologue", "boundary"})
    EXPECT_GE(fired[rule], programs / 100) << rule;
}

TEST(GridSearch, FusedKernelsOfAGpuKeepTheBytesAndHaveNoRace) {
  const unsigned programs = rounds(200);
  EXPECT_GE(search_grids_on("interpreter", programs, true)["stencil prologue"], programs / 50);
}

#if SAREK_HAS_CUDA
TEST(CudaDouble, RandomGridsKeepTheirBytes) {
  EXPECT_GE(search_grids([] { return Device::open("cuda"); }, rounds(25), true).size(), 2U);
}
#endif

TEST(GridSearch, TilesKeepTheBytes) {
  const unsigned programs = rounds(50);
  RuleCounts fired = search_grids_on("cpu", programs);
  for (const char* rule : {"boundary", "tiling"}) EXPECT_GE(fired[rule], programs / 25) << rule;
  EXPECT_GE(fired["line buffer"], programs / 50);
}

}  // namespace
}  // namespace sarek::test
