// Opaque kernels compile for a GPU that has what they use.
#include "backends/cuda/cuda_target.h"
#include "ir/frontend/frontend.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

TEST(NativeCode, CompilesForHopper) {
  ir::Source source;
  source.path = "hopper.cu";
  source.device.architecture = 90;
  source.text = R"(
    #include <algorithm>
    #include <limits>
    #include <cooperative_groups.h>
    #include <cub/cub.cuh>
    #include <cuda.h>
    __global__ void allocates(int* x) {
      using Reduce = cub::BlockReduce<int, 32>;
      __shared__ Reduce::TempStorage room;
      *x = Reduce(room).Sum(std::min(*(int*)malloc(4), std::numeric_limits<int>::max()));
    }
    __global__ void warp_group() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
    __global__ void __cluster_dims__(2, 1, 1) pair(int* x) {
      *x = cooperative_groups::this_cluster().block_rank();
    }
    __global__ void bulk(const __grid_constant__ CUtensorMap map) {
      asm volatile("prefetch.tensormap [%0];\n cp.async.bulk.commit_group;" :: "l"(&map));
    }
    __global__ void plain(int* x) { *x = 1; })";
  const auto translation = ir::translate(source);
  ASSERT_TRUE(translation.ok()) << translation.status();
  ASSERT_EQ(translation->kernels.size(), 5U);
  for (const ir::TranslatedKernel& one : translation->kernels) {
    ASSERT_TRUE(one.kernel.ok()) << one.kernel.status();
    EXPECT_EQ(one.kernel->native == nullptr, one.name == "plain") << one.name;
  }
  const auto target = backends::cuda::make_target({}, 90, 13000);
  ASSERT_TRUE(target.ok()) << target.status();
  const auto binary = (*target)->compile(*translation->kernels.front().kernel, {});
  ASSERT_TRUE(binary.ok()) << binary.status();
  for (const char* part : {".target sm_90a", "wgmma.fence", ".reqnctapercluster", ".align 64"})
    EXPECT_NE(binary->find(part), std::string::npos) << part;
}

}  // namespace
}  // namespace sarek::test
