// Warps on sub-groups. The interpreter runs what the pass leaves, and the compilers that are at
// hand take what is printed of it.
#include "backends/source/subgroups.h"

#include "backends/opencl/emit_opencl.h"
#include "backends/vulkan/emit_glsl.h"
#include "ir/analysis/convergence.h"
#include "ir/fold.h"
#include "ir/text/text.h"
#include "tests/support/command.h"
#include "tests/support/lower.h"
#include "tests/support/testing.h"

#if SAREK_HAS_VULKAN
#include "backends/vulkan/spirv.h"
#endif

namespace sarek::test {
namespace {

ir::Kernel with_lanes(const std::string& body) {
  return lower(R"(__global__ void k(const int* in, int* out) {
    const int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane = t % 32;
    const int size = blockDim.x * blockDim.y * blockDim.z, i = blockIdx.x * size + t, x = in[i];
    const unsigned present = t / 32 < size / 32 ? ~0u : (1u << size % 32) - 1;
    int& y = out[i];)" +
               body + "}");
}

// Lanes and warps part in a branch, in a loop and by returning, and meet through shared memory.
constexpr const char* kPartingLanes = R"(
  __shared__ int cells[128];
  const unsigned positive = __ballot_sync(present, x > 0);
  y = x > 0 ? __shfl_sync(positive, x, __ffs(positive) - 1) : 0;
  for (int round = 0; round <= t / 32; ++round) y += __shfl_xor_sync(present, y, 1 + round % 2);
  cells[t] = y;
  __syncwarp(present);
  y = 3 * y + cells[t ^ 3] + blockIdx.x * blockDim.x + threadIdx.x + 100 * threadIdx.y;
  unsigned left = present;
  for (int k = 0; k <= t % 3; ++k) y += __popc(left = __ballot_sync(left, k < t % 3));
  if (t / 32 == 1 || lane >= 4) return;
  y ^= __ballot_sync(0xf, x & 1);)";

constexpr const char* kWithBarriers = R"(
  __shared__ int sums[4];
  for (int round = 0; round < in[0] % 2 + 3; ++round) {
    int own = x + y;
    for (int step = 0; step <= t / 32; ++step) own += __shfl_sync(present, own, step);
    if (lane == 0) sums[t / 32] = own;
    __syncthreads();
    y = sums[(t + 32) % size / 32];
    __syncthreads();
  })";

backends::CompileOptions for_groups_of(const ir::Extents& threads) {
  return {{.group_size = threads}};
}

TEST(Subgroups, ThePassKeepsTheResultsForGroupsOfAnyShape) {
  setenv("SAREK_RACES", "1", 1);
  setenv("SAREK_SHUFFLE", "1", 1);
  const Device device = Device::open("interpreter");
  Queue queue(device);
  const Buffer<int> in = device.upload(random_values(256, -99, 99));
  const auto run = [&](const ir::Kernel& kernel, const ir::Extents& threads) {
    const Buffer<int> out = device.alloc<int>(256);
    queue.launch(device.load_source(ir::print(kernel), Language::kIr)["k"],
                 {2, {threads[0], threads[1], threads[2]}}, in, out);
    return queue.read(out);
  };
  for (const char* body : {kPartingLanes, kWithBarriers}) {
    const ir::Kernel kernel = with_lanes(body);
    for (const ir::Extents& threads :
         {ir::Extents{128, 1, 1}, {80, 1, 1}, {4, 1, 1}, {6, 7, 2}, {1, 64, 1}}) {
      const backends::Variant variant = for_groups_of(threads).variant;
      const uint32_t row = backends::source::row_of_subgroups(kernel, variant, {32, 1024});
      const ir::Kernel lowered = backends::source::lower_warps(kernel, variant, {32, 1024});
      EXPECT_EQ(run(lowered, {row, 1, 1}), run(kernel, threads)) << threads[0];
      EXPECT_EQ(ir::Convergence(lowered, {row, 1, 1}).partial.has_value(), false);
      EXPECT_EQ(ir::contains<ir::Barrier>(lowered), body == kWithBarriers);
    }
  }
}

TEST(Subgroups, WithoutAPromiseOrASizeOrRoomForThePaddingSharedMemoryStandsIn) {
  const ir::Kernel kernel = with_lanes("y = __shfl_sync(present, x, 1);");
  const auto row = [&](const backends::Variant& variant, backends::source::Subgroups subgroups) {
    const uint32_t found = backends::source::row_of_subgroups(kernel, variant, subgroups);
    const ir::Kernel lowered = backends::source::lower_warps(kernel, variant, subgroups);
    EXPECT_EQ(lowered.arrays.empty(), found != 0);
    return found;
  };
  const backends::Variant odd = for_groups_of({10, 7, 1}).variant;
  EXPECT_THAT((std::array{row(odd, {32, 96}), row(odd, {64, 128}), row(odd, {64, 96}), row(odd, {}),
                          row({}, {32, 1024})}),
              ElementsAre(96, 128, 0, 0, 0));
}

TEST(Subgroups, AnOperationOrdersTheSharedMemoryOfAKernelThatReliesOnLockstep) {
  const auto syncs = [](const char* body) {
    return ir::any_of<ir::Stmt>(
        ir::emulate_warps_on_subgroups(with_lanes(body), {32, 1, 1}, 32), [](const ir::Stmt& stmt) {
          return stmt.is<ir::Warp>() && stmt.as<ir::Warp>()->op == ir::WarpOp::kSync;
        });
  };
  EXPECT_TRUE(syncs("__shared__ int c[32]; c[t] = x; y = c[__shfl_sync(~0u, t, x)];"));
  EXPECT_FALSE(
      syncs("__shared__ int c[32]; c[t] = x; __syncthreads(); y = c[__shfl_sync(~0u, t, x)];"));
}

TEST(Subgroups, ClangTakesBothDialectsOfOpenCl) {
  using backends::opencl::SubgroupDialect;
  const ir::Kernel kernel = with_lanes(kPartingLanes);
  const Workplace folder;
  const auto compile = [&](SubgroupDialect dialect, const std::string& options) {
    folder.write("k.cl",
                 backends::opencl::emit(std::array{&kernel}, for_groups_of({80, 1, 1}),
                                        {.subgroups = {32, 1024}, .subgroup_dialect = dialect}));
    const Finished clang = folder.shell("clang-19 -cl-std=CL1.2 -O2 -S -o - k.cl " + options);
    EXPECT_EQ(clang.status, 0) << clang.err;
    return clang.out;
  };
  EXPECT_THAT(compile(SubgroupDialect::kIntel, "-target spir64 -emit-llvm -include opencl-c.h"),
              AllOf(HasSubstr("intel_sub_group_shuffle"), HasSubstr("intel_reqd_sub_group_size"),
                    HasSubstr("!{i32 96, i32 1, i32 1}"), Not(HasSubstr("@_Z7barrier"))));
  EXPECT_THAT(compile(SubgroupDialect::kPtx, "-target nvptx64-nvidia-nvcl -march=sm_80"),
              AllOf(HasSubstr("shfl.sync.idx.b32"), HasSubstr("vote.sync.ballot.b32"),
                    HasSubstr("bar.warp.sync"), Not(HasSubstr("_Z7barrier"))));
}

#if SAREK_HAS_VULKAN
TEST(Subgroups, TheSpirvIsValidAndAsksToReconverge) {
  const Workplace folder;
  for (const uint32_t size : {32, 64}) {
    const backends::vulkan::Shader shader =
        backends::vulkan::emit_shader(with_lanes(kPartingLanes), for_groups_of({80, 1, 1}),
                                      {.subgroups = {size, 1024}})
            .value();
    EXPECT_EQ(shader.static_shared_bytes, 512U);
    const auto words = backends::vulkan::compile_to_spirv(shader.text, {});
    ASSERT_TRUE(words.ok()) << words.status() << shader.text;
    folder.write("k.spv", {reinterpret_cast<const char*>(words->data()), 4 * words->size()});
    const Finished tools =
        folder.shell("spirv-val --target-env vulkan1.2 k.spv && spirv-dis k.spv");
    EXPECT_EQ(tools.status, 0) << tools.err;
    EXPECT_THAT(tools.out, AllOf(HasSubstr("OpExecutionMode %main SubgroupUniformControlFlowKHR"),
                                 HasSubstr("OpGroupNonUniformShuffle")));
  }
}
#endif

}  // namespace
}  // namespace sarek::test
