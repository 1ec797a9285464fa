// The CPU device against the interpreter, which must agree to the bit.
#include <cfenv>
#include <cmath>
#include <thread>

#include "absl/strings/str_cat.h"
#include "backends/cpu/compile.h"
#include "backends/cpu/loader.h"
#include "backends/cpu/shape_analysis.h"
#include "backends/cpu/thread_pool.h"
#include "ir/fold.h"
#include "ir/text/text.h"
#include "tests/support/dice.h"
#include "tests/support/lower.h"
#include "tests/support/random_kernel.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

namespace cpu = backends::cpu;

size_t thread_count(const Geometry& geometry) {
  const auto& [groups, threads, shared] = geometry;
  return groups.x * groups.y * groups.z * threads.x * threads.y * threads.z;
}

std::vector<int> run_random(const Device& device, const Kernel& kernel, const Geometry& geometry,
                            int n) {
  Queue queue(device);
  const Buffer<int> out = device.alloc<int>(thread_count(geometry) * kRandomKernelOutputsPerThread);
  queue.launch(kernel, geometry, device.upload(random_values(kRandomKernelInputs, -1000, 1000)),
               out, n);
  return queue.read(out);
}

class Cpu : public ::testing::Test {
 protected:
  void expect_agreement(unsigned seed, const std::vector<Geometry>& geometries, int n) {
    const std::string source = random_kernel(seed);
    const Kernel compiled = device.load_source(source, Language::kCuda)["k"];
    const Kernel interpreted = reference.load_source(source, Language::kCuda)["k"];
    for (const Geometry& geometry : geometries) {
      ASSERT_TRUE(same_bytes(run_random(device, compiled, geometry, n),
                             run_random(reference, interpreted, geometry, n)))
          << "seed " << seed << ", " << geometry.threads.x << " x " << geometry.threads.y
          << " threads, n " << n << source;
    }
  }

  Device device = Device::open("cpu");
  Device reference = Device::open("interpreter");
};

TEST_F(Cpu, RandomKernelsAgreeWithTheInterpreter) {
  for (unsigned seed = 0; seed < rounds(80) && !HasFailure(); ++seed) {
    Dice dice(seed);
    const auto threads = dice.pick<Dim3>(
        {32, 64, 64, 48, 100, 24, 1, 7, {16, 3}, {8, 4}, {3, 5, 2}, {32, 2}, {20, 2}});
    expect_agreement(seed, {{{3, 2}, threads}}, dice.pick({0, 17, 64, 100, 150, 511}));
  }
}

TEST_F(Cpu, ManyGroupSizesShareOneGeneralVariant) {
  std::vector<Geometry> geometries;
  for (int size = 1; size <= 40; size += 3)
    geometries.push_back({{2, 2}, {size, 1 + size % 2, 1 + size % 5 / 4}});
  for (unsigned seed = 0; seed < 3; ++seed) expect_agreement(seed, geometries, 45);
  EXPECT_EQ(device.statistics().compilations, 3U * 9);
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
    loaded->entry(reinterpret_cast<const std::byte*>(&parameters), &geometry, 0, 3, scratch.data());
    EXPECT_EQ(out, run_random(reference, reference.load_source(source, Language::kCuda)["k"],
                              {3, 40}, 77))
        << source;
  }
}
#endif

std::vector<ir::Bits> edge_values(ir::Type type) {
  std::vector<ir::Bits> values;
  if (type.is_float()) {
    for (const double value :
         {0.0, 0.5, 1.5, 2.5, 255.9, 1e-40, 0x1p31, 0x1p32, 0x1p63, 1e30, 0.49999997, HUGE_VAL}) {
      values.insert(values.end(), {ir::from_double(type, value), ir::from_double(type, -value)});
    }
    values.push_back(ir::from_double(type, NAN));
    return values;
  }
  for (const ir::Wide value :
       {type.min(), type.max(), ir::Wide{0}, ir::Wide{1}, ir::Wide{-1}, ir::Wide{7}, ir::Wide{-7},
        ir::Wide{33}, ir::Wide{65}, ir::Wide{0x1000001}, ir::Wide{0x20000020000001}}) {
    values.push_back(ir::wrap(type, static_cast<ir::Bits>(value)));
  }
  return values;
}

// Every exact operation and conversion, in lanes, on all pairs of edge values.
TEST_F(Cpu, OperationsAgreeWithTheirDefinitionOnEdgeValues) {
  using ir::Op;
  constexpr ir::Type kTypes[] = {ir::kI8,  ir::kU8,  ir::kI16, ir::kU16, ir::kI32, ir::kU32,
                                 ir::kI64, ir::kU64, ir::kF16, ir::kF32, ir::kF64};
  for (const ir::Type type : kTypes) {
    ir::Kernel kernel;
    kernel.name = "k";
    const ir::Type pointer = ir::pointer_to(ir::AddressSpace::kGlobal);
    const ir::Expr in = kernel.read(kernel.add_parameter("in", pointer));
    const ir::Expr out = kernel.read(kernel.add_parameter("out", pointer));
    const ir::Expr thread = ir::position(ir::Position::kGlobalId, 0);
    ir::Operands operands;
    for (const int side : {0, 1}) {
      operands.push_back(kernel.read(kernel.add_variable("", type)));
      const ir::Expr address =
          ir::offset(ir::offset(in, thread, 16), ir::constant(ir::kI32, side), 8);
      kernel.body.push_back({ir::Load{operands.back()->variable(), type, address, {}}});
    }
    std::vector<ir::Expr> results;
    for (auto op = Op::kNeg; op <= Op::kLeadingZeros;
         op = static_cast<Op>(static_cast<int>(op) + 1)) {
      if (!ir::accepts(op, type)) continue;
      ir::Operands some = {operands[0], operands[1], operands[0]};
      some.resize(ir::arity_of(op));
      results.push_back(ir::operation(op, some));
      if (op != Op::kMin && op != Op::kMax && op != Op::kDiv && op != Op::kRem) continue;
      for (const ir::Bits known : {ir::Bits{0}, edge_values(type)[1], edge_values(type)[5]}) {
        results.push_back(ir::binary(op, operands[0], ir::constant(type, known)));
      }
    }
    for (const ir::Type to : kTypes) results.push_back(ir::convert(to, operands[0]));
    for (size_t i = 0; i < results.size(); ++i) {
      const ir::Expr row = ir::offset(out, thread, 8 * std::ssize(results));
      const ir::Expr value =
          results[i]->type.is_bool() ? ir::convert(ir::kU8, results[i]) : results[i];
      kernel.body.push_back({ir::Store{ir::offset(row, ir::constant(ir::kI32, i), 8), value, {}}});
    }

    std::vector<ir::Bits> pairs;
    for (const ir::Bits a : edge_values(type)) {
      for (const ir::Bits b : edge_values(type)) pairs.insert(pairs.end(), {a, b});
    }
    const auto run = [&](const Device& on) {
      Queue queue(on);
      const auto stored = on.alloc<ir::Bits>(pairs.size() / 2 * results.size());
      const size_t count = edge_values(type).size();
      queue.launch(on.load_source(ir::print(kernel), Language::kIr)["k"], {count, count},
                   on.upload(pairs), stored);
      return queue.read(stored);
    };
    const std::vector<ir::Bits> got = run(device);
    const std::vector<ir::Bits> wanted = run(reference);
    for (size_t i = 0; i < got.size(); ++i) {
      const ir::Type result = results[i % results.size()]->type;
      const auto is_nan = [&](ir::Bits bits) {
        return result.is_float() && std::isnan(ir::to_double(result, bits));
      };
      if (is_nan(got[i]) && is_nan(wanted[i])) continue;
      ASSERT_EQ(got[i], wanted[i]) << ir::name_of(type) << " result " << i % results.size()
                                   << " of pair " << i / results.size();
    }
  }
}

// Optimisers like to see a minimum or a maximum in these.
TEST_F(Cpu, ASelectionKeepsTheSignOfItsZero) {
  std::string body;
  int count = 0;
  for (const char* test : {"<", "<=", ">", ">="}) {
    for (const char* against : {"0.f", "-0.f", "y"}) {
      for (const char* other : {"0.f", "-0.f", "y"}) {
        for (const char* type : {"float", "double", "_Float16"}) {
          const std::string choice = absl::StrCat("out[", count, " + 500 * t] = x ", test, " ",
                                                  against, " ? (", type, ")");
          absl::StrAppend(&body, choice, "x : (", type, ")", other, "; ++out;", choice, other,
                          " : (", type, ")x; --out;\n");
          count += 2;
        }
      }
    }
  }
  for (const char* extreme :
       {"fmin((double)x, 0.0)", "fmax((double)x, -0.0)", "fmin((double)x, (double)y)",
        "(_Float16)fmaxf(x, 0)", "(_Float16)fminf(x, -0.f)", "(double)x < 0 ? (double)x : 0.0",
        "fmaxf(x, -0.f)", "fminf(x, t - t)"}) {
    absl::StrAppend(&body, "out[", count++, " + 500 * t] = ", extreme, ";\n");
  }
  const auto run = [&](const Device& on, int threads) {
    Queue queue(on);
    const Buffer<double> out = on.alloc<double>(2000);
    const std::string source =
        "__global__ void k(const float* in, double* out) { int t = blockIdx.x * blockDim.x + "
        "threadIdx.x; float x = in[t / 2], y = in[t % 2];" +
        body + "}";
    queue.launch(on.load_source(source, Language::kCuda)["k"], {4 / threads, threads},
                 on.upload(std::array{0.0F, -0.0F}), out);
    return queue.read(out);
  };
  for (const int threads : {1, 4})
    EXPECT_TRUE(same_bytes(run(device, threads), run(reference, 4))) << threads;
}

TEST_F(Cpu, MathGivesTheSameBitsInLanesTailsAndUniformValues) {
  const std::string source = R"(__global__ void k(float* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = __sinf(x[i]) + expf(x[i]) * powf(x[i], 0.3f) + (float)log(3.0 + x[i]); })";
  const std::vector<float> inputs = random_values(333, 0.0F, 9.0F);
  const auto run = [&](const Device& on, size_t threads) {
    Queue queue(on);
    const Buffer<float> data = on.upload(inputs);
    queue.launch(on.load_source(source, Language::kCuda)["k"], cover(inputs.size(), threads), data,
                 inputs.size());
    return queue.read(data);
  };
  for (const size_t threads : {1, 3, 50, 256})
    EXPECT_TRUE(same_bytes(run(device, threads), run(reference, 64))) << threads;
}

TEST_F(Cpu, TheCallersRoundingModeDoesNotReachKernels) {
  Queue queue(device);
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
  Queue queue(device);
  const Buffer<uint64_t> out = device.alloc<uint64_t>(3);
  const Kernel kernel = device.load_source(R"(kernel void k(global ulong* out, ulong first) {
    size_t i = get_global_id(0);
    if (get_group_id(0) + 1 == get_num_groups(0) && i >= first) out[i - first] = i; })",
                                           Language::kOpenCl)["k"];
  constexpr uint64_t kEnd = (uint64_t{1} << 32) + 1024;
  queue.launch(kernel, cover(kEnd, 1024), out, kEnd - 3);
  EXPECT_THAT(queue.read(out), ElementsAre(kEnd - 3, kEnd - 2, kEnd - 1));
}

TEST_F(Cpu, RefusesAKernelThatSpins) {
  const Module module = device.load_source(
      "__global__ void k(int* lock) {\nwhile (atomicCAS(lock, 0, 1)) {} }", Language::kCuda);
  EXPECT_THAT(error_of(ErrorCode::kUnsupported, [&] { module["k"]; }),
              HasSubstr("<source>:2: kernel 'k' spins"));
}

// What makes the device fast, checked without a clock.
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
  EXPECT_EQ(shape_of("j").kind, cpu::Shape::Kind::kLinear);
  EXPECT_EQ(shape_of("j").stride, 1);
  EXPECT_TRUE(shape_of("sum").is_varying());
  EXPECT_TRUE(ir::contains<ir::If>(general));
  EXPECT_TRUE(plan.interior && !ir::contains<ir::If>(plan.interior->kernel));
}

TEST(ThreadPool, CoversEachIndexOnceForConcurrentCallers) {
  cpu::ThreadPool pool(4);
  const auto call_repeatedly = [&] {
    for (uint64_t count = 1; count < 400; ++count) {
      std::vector<int> visits(count);
      pool.run(count, 3, [&](uint64_t first, uint64_t last) {
        for (uint64_t i = first; i < last; ++i) ++visits[i];
      });
      ASSERT_THAT(visits, Each(1));
    }
  };
  const std::jthread other(call_repeatedly);
  call_repeatedly();
}

}  // namespace
}  // namespace sarek::test
