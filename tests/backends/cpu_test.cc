// What only the CPU device does.
#include <cfenv>
#include <cmath>
#include <thread>

#include "backends/cpu/codegen/compile.h"
#include "backends/cpu/cpu_quota.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/plan/shape_analysis.h"
#include "backends/cpu/reuse_tracker.h"
#include "backends/cpu/thread_pool.h"
#include "ir/fold.h"
#include "tests/support/lower.h"
#include "tests/support/random_runs.h"
#include "tests/support/scratch.h"

namespace sarek::test {
namespace {

namespace cpu = backends::cpu;

class Cpu : public AgainstInterpreter {};

TEST_F(Cpu, ManyGroupSizesShareOneGeneralVariant) {
  std::vector<Geometry> geometries;
  for (int size = 1; size <= 40; size += 3)
    geometries.push_back({{2, 2}, {size, 1 + size % 2, 1 + size % 5 / 4}});
  for (unsigned seed = 0; seed < 3; ++seed) expect_agreement(seed, geometries, 45);
  EXPECT_EQ(builds(), 3U * 9);
}

#ifdef __x86_64__
TEST_F(Cpu, CodeForTheOldestX86AgreesToo) {
  const cpu::Machine oldest{cpu::host_machine().triple, "x86-64", "", backends::VectorIsa::kSse2};
  const ir::Geometry geometry{{3, 1, 1}, {40, 1, 1}};
  for (unsigned seed = 0; seed < 8; ++seed) {
    const std::string source = random_kernel(seed);
    const auto loaded =
        cpu::load_object(cpu::compile(lower(source), {geometry.threads, false}, oldest).value());
    ASSERT_TRUE(loaded.ok()) << loaded.status();
    const std::vector<int> in = random_values(kRandomKernelInputs, -1000, 1000);
    std::vector<int> out(size_t{120} * kRandomKernelOutputsPerThread);
    std::vector<std::byte> scratch(loaded->needs.scratch_bytes);
    const struct {
      const int* in;
      int* out;
      int n;
    } parameters{in.data(), out.data(), 77};
    loaded->entry(reinterpret_cast<const std::byte*>(&parameters), &geometry, 0, 3, scratch.data(),
                  0, 0);
    EXPECT_EQ(out, run_random(reference, reference.load_source(source, Language::kCuda)["k"],
                              {3, 40}, 77))
        << source;
  }
}
#endif

TEST_F(Cpu, MathGivesTheSameBitsInLanesTailsAndUniformValues) {
  const std::string source = R"(__global__ void k(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = __sinf(x[i]) + expf(x[i]) * powf(x[i], 0.3f) + (float)log(3.0 + x[i]); })";
  const std::vector<float> inputs = random_values(333, 0.0F, 9.0F);
  const auto run = [&](const Device& on, size_t threads) {
    Queue own(on);
    const Buffer<float> data = on.upload(inputs);
    own.launch(on.load_source(source, Language::kCuda)["k"], cover(inputs.size(), threads), data,
               inputs.size());
    return own.read(data);
  };
  for (const size_t threads : {1, 3, 50, 256})
    EXPECT_TRUE(same_bytes(run(device, threads), run(reference, 64))) << threads;
}

TEST_F(Cpu, TheCallersRoundingModeDoesNotReachKernels) {
  const Buffer<float> data = device.upload(std::array{1.0F});
  std::fesetround(FE_UPWARD);
  queue.launch(
      device.load_source("__global__ void k(float* x) { *x += 1e-10f; }", Language::kCuda)["k"],
      {1, 1}, data);
  const float result = queue.read(data)[0];
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(result, 1.0F);
}

TEST_F(Cpu, IdsBeyond32BitsDoNotWrap) {
  const Buffer<uint64_t> out = device.alloc<uint64_t>(3);
  const Kernel kernel = device.load_source(R"(kernel void k(global ulong* out, ulong first) {
    size_t i = get_global_id(0);
    if (get_group_id(0) + 1 == get_num_groups(0) && i >= first) out[i - first] = i; })",
                                           Language::kOpenCl)["k"];
  constexpr uint64_t kEnd = (uint64_t{1} << 32) + 1024;
  queue.launch(kernel, cover(kEnd, 1024), out, kEnd - 3);
  EXPECT_THAT(queue.read(out), ElementsAre(kEnd - 3, kEnd - 2, kEnd - 1));
}

TEST_F(Cpu, RunsASpinLockBetweenOtherLaunches) {
  const Module module = load(device, R"(
    __global__ void set(int* x) { x[threadIdx.x] = threadIdx.x; }
    __global__ void add(const int* x, int* lock, volatile int* sum) {
      while (atomicCAS(lock, 0, 1) != 0) continue;
      *sum += x[threadIdx.x];
      __threadfence();
      atomicExch(lock, 0);
    })");
  const Buffer<int> x = device.alloc<int>(64);
  const Buffer<int> sum = device.alloc<int>(1);
  queue.launch(module["set"], {1, 64}, x);
  queue.launch(module["add"], {3, 64}, x, device.alloc<int>(1), sum);
  EXPECT_EQ(queue.read(sum)[0], 3 * 2016);
  EXPECT_EQ(queue.statistics().issued, 2U);
}

TEST(CpuPlan, EconomyNarrowsChunksUnlessTheyAreWarpsAndThenKeepsLoops) {
  const auto plan_for = [](const std::string& last, cpu::Economy economy) {
    return cpu::make_plan(lower("__global__ void k(float* a) { float sum = 0; for (int j = 0; j < "
                                "4; ++j) sum += a[threadIdx.x + j * 64]; a[threadIdx.x] = " +
                                last + "; }"),
                          {ir::Extents{64, 1, 1}, true}, 8, economy);
  };
  EXPECT_EQ(plan_for("sum", cpu::Economy::kNone).layout.lanes, 16);
  const cpu::Plan narrow = plan_for("sum", cpu::Economy::kNarrow);
  EXPECT_EQ(narrow.layout.lanes, 8);
  EXPECT_FALSE(ir::contains<ir::While>(narrow.general.kernel));
  EXPECT_TRUE(ir::contains<ir::While>(plan_for("sum", cpu::Economy::kRolled).general.kernel));
  EXPECT_EQ(plan_for("__shfl_sync(~0u, sum, 1)", cpu::Economy::kRolled).layout.lanes, 32);
}

TEST(CpuCode, AKernelTooLargeToUnrollIsRight) {
  constexpr int kLoops = 24;
  constexpr uint32_t kThreads = 40;
  std::string text =
      "__global__ void k(const unsigned* from, unsigned* to) { unsigned x = threadIdx.x;";
  for (int loop = 0; loop < kLoops; ++loop)
    text += "for (int j = 0; j < 24; ++j) if (x & 4) x += from[x % 64]; else x = x * 3 + j;";
  std::vector<uint32_t> table(64);
  std::iota(table.begin(), table.end(), 5);
  std::vector<uint32_t> expected(kThreads);
  std::iota(expected.begin(), expected.end(), 0);
  for (uint32_t& x : expected) {
    for (int step = 0; step < kLoops * 24; ++step)
      x = (x & 4) != 0 ? x + table[x % 64] : x * 3 + step % 24;
  }
  const Device device = Device::open("cpu");
  const Buffer<uint32_t> to = device.alloc<uint32_t>(kThreads);
  Queue queue(device);
  queue.launch(device.load_source(text + "to[threadIdx.x] = x; }", Language::kCuda)["k"],
               {1, kThreads}, device.upload(table), to);
  EXPECT_EQ(queue.read(to), expected);
}

TEST(CpuPlan, KeepsRowsUniformLoopsLinearAndInteriorsUnguarded) {
  const cpu::Plan plan =
      cpu::make_plan(lower(R"(__global__ void k(const float* w, float* y, int rows, int columns) {
    int row = blockIdx.x * 8 + threadIdx.x / 32;
    if (row >= rows) return;
    float sum = 0;
    for (int j = threadIdx.x % 32; j < columns; j += 32) sum += w[row * columns + j];
    y[blockIdx.x * 256 + threadIdx.x] = sum; })"),
                     {ir::Extents{256, 1, 1}, true});
  EXPECT_EQ(plan.layout.lanes, 32);
  const ir::Kernel& general = plan.general.kernel;
  const cpu::ShapeAnalysis shapes(plan.general, plan.layout);
  const auto shape_of = [&](const char* name) {
    return shapes.of_variable(std::ranges::find(general.variables, name, &ir::Variable::name) -
                              general.variables.begin());
  };
  EXPECT_TRUE(shape_of("row").is_uniform());
  EXPECT_EQ(shape_of("j").kind, cpu::Shape::Kind::kCertain);
  EXPECT_EQ(shape_of("j").stride, 1);
  EXPECT_TRUE(shape_of("sum").is_varying());
  EXPECT_TRUE(ir::contains<ir::If>(general));
  EXPECT_TRUE(plan.interior && !ir::contains<ir::If>(plan.interior->kernel));
}

TEST(CpuPlan, KnowsTheLanesOfAFlatTileAndOfPackedBlocks) {
  const auto plan_of = [](const std::string& body) {
    return cpu::make_plan(
        lower("__global__ void k(const float* w, float* y, int n) { int at = " + body + "; }"),
        {ir::Extents{256, 1, 1}, true});
  };
  const auto shape_in = [](const cpu::Plan& plan) {
    const std::vector<ir::Variable>& variables = plan.general.kernel.variables;
    return cpu::ShapeAnalysis(plan.general, plan.layout)
        .of_variable(std::ranges::find(variables, "at", &ir::Variable::name) - variables.begin());
  };
  const cpu::Plan tile = plan_of("threadIdx.x / 16 * n + threadIdx.x % 16; y[at] = w[at]");
  EXPECT_EQ(tile.layout.variant.group_size, (ir::Extents{16, 16, 1}));
  EXPECT_TRUE(shape_in(tile).steps_by(1));
  const cpu::Shape blocks = shape_in(plan_of(
      "threadIdx.x % 32 / 16 * 18 + threadIdx.x % 16; y[at] = __shfl_xor_sync(~0u, w[at], 1)"));
  EXPECT_EQ(blocks.kind, cpu::Shape::Kind::kCertain);
  EXPECT_EQ(blocks.offset(17), 19);
}

TEST(CpuPlan, KeepsASumInARegisterOnlyIfTheViewsAreApart) {
  const auto stores_in_loop = [](const char* body, bool are_apart) {
    const cpu::Plan plan = cpu::make_plan(
        lower(
            std::string("__global__ void k(float* w, float* y, int n) { const int i = threadIdx.x;"
                        "for (int j = 0; j < n; ++j) { ") +
            body + " } }"),
        {ir::Extents{256, 1, 1},
         true,
         {are_apart ? backends::ParameterSet::all() : backends::ParameterSet()}});
    return ir::any_of<ir::Stmt>(plan.general.kernel.body, [](const ir::Stmt& stmt) {
      return stmt.is<ir::While>() && ir::contains<ir::Store>(stmt);
    });
  };
  EXPECT_FALSE(stores_in_loop("y[i] += w[j * n + i];", true));
  EXPECT_TRUE(stores_in_loop("y[i] += w[j * n + i];", false));
  for (const char* body :
       {"y[i] += y[j * n + i];", "if (w[j] > 0) y[i] += w[j];", "y[i + j] += w[j];",
        "y[i] += w[j]; __threadfence();", "if (w[j] > 0) break; y[i] += w[j];"})
    EXPECT_TRUE(stores_in_loop(body, true)) << body;
}

TEST(CpuPlan, SwapsAxesOnlyWhereYIsTheContiguousOne) {
  const auto swaps = [](const std::string& body) {
    return cpu::make_plan(lower("__global__ void k(float* a, float* b, int n) { int x = "
                                "threadIdx.x, y = threadIdx.y; " +
                                body + "}"),
                          {ir::Extents{32, 8, 1}, true})
        .has_swapped_axes;
  };
  EXPECT_TRUE(swaps("a[x * n + y] += b[x * n];"));
  EXPECT_FALSE(swaps("a[y * n + x] += b[y * n];"));
  EXPECT_FALSE(swaps("a[x * n + y] = b[y * n + x];"));
}

TEST(CpuPlan, UnrollsALoopFromAThreadsOwnStart) {
  const cpu::Plan plan = cpu::make_plan(lower(R"(__global__ void k(float* a, int n) {
    const int first = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
    for (int i = first; i < min(first + 4, n); ++i) a[i] *= 2; })"),
                                        {ir::Extents{256, 1, 1}, true});
  EXPECT_TRUE(plan.interior && !ir::contains<ir::While>(plan.interior->kernel) &&
              !ir::contains<ir::If>(plan.interior->kernel));
}

TEST(CpuAllowance, IsTheTightestQuotaOfAnyGroupAbove) {
  const Scratch root;
  const int all = cpu::available_cpus(root.path());
  if (all == 1) GTEST_SKIP() << "one CPU cannot show a quota";
  root.write("proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/old\n0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/cpuset/other/cpu.max", "1 100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), all);
  root.write("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 1);
  root.write("sys/fs/cgroup/outer/cpu.max", "150000 100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 2);
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(cpu::available_cpus(root.path()), 1);
}

TEST(ReuseTracker, AViewIsAStreamWhileItIsNeverFoundAgainSoon) {
  constexpr uint64_t kMiB = 1 << 20;
  cpu::ReuseTracker tracker(kMiB, 1);
  backends::Memory memory({nullptr, kMiB});
  // The first view is at `offset`, and every launch has the second.
  const auto launch = [&](uint64_t offset,
                          std::chrono::microseconds time = std::chrono::seconds(1)) {
    const std::array<backends::Binding, 2> views = {
        {{&memory, offset * kMiB, kMiB}, {&memory, 99 * kMiB, kMiB / 4}}};
    const backends::Dispatch dispatch{nullptr, {}, {}, views};
    const uint32_t streams = tracker.note_uses(dispatch);
    tracker.note_traffic({&dispatch, 1}, time);
    return streams;
  };
  for (const uint32_t wanted : {0, 1, 1}) {
    for (const uint64_t offset : {0, 1, 2, 3}) EXPECT_EQ(launch(offset), wanted);
  }
  EXPECT_EQ(launch(3), 0U);
  for (const uint64_t offset : {0, 1, 2}) EXPECT_EQ(launch(offset), 1U);
  EXPECT_EQ(launch(3), 0U);
  // Launches that take no time cannot have touched their views.
  for (int round = 0; round < 3; ++round) {
    for (const uint64_t offset : {4, 5, 6, 7}) EXPECT_EQ(launch(offset, {}), 0U);
  }
}

TEST(ThreadPool, CoversEachIndexOnceForConcurrentCallers) {
  cpu::ThreadPool pool(4);
  const auto call_repeatedly = [&] {
    const std::thread::id caller = std::this_thread::get_id();
    for (uint64_t count = 1; count < 400; ++count) {
      std::vector<int> visits(count);
      pool.run(
          count, 3,
          [&](uint64_t first, uint64_t last) {
            for (uint64_t i = first; i < last; ++i) ++visits[i];
            if (count % 2 == 0) {
              EXPECT_EQ(std::this_thread::get_id(), caller);
            }
          },
          [&] { return count % 2 != 0; });
      ASSERT_THAT(visits, Each(1));
    }
  };
  const std::jthread other(call_repeatedly);
  call_repeatedly();
}

}  // namespace
}  // namespace sarek::test
