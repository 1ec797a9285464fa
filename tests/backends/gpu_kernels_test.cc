// Kernels of an inference engine, run from their PTX on the CUDA double, against the interpreter.
#include <bit>
#include <cmath>

#include "ir/value.h"
#include "tests/support/testing.h"

namespace sarek::test {
namespace {

const std::filesystem::path kKernelFolder = SAREK_SOURCE_DIR "/tests/backends/gpu_kernels";

enum class Number { kDouble, kFloat, kHalf, kBfloat };

size_t bytes_of(Number type) {
  return type == Number::kDouble ? 8 : type == Number::kFloat ? 4 : 2;
}

ir::Bits encode_number(Number type, double value) {
  if (type == Number::kBfloat) return ir::from_double(ir::kF32, value) >> 16;
  return ir::from_double(std::array{ir::kF64, ir::kF32, ir::kF16}[static_cast<int>(type)], value);
}

double decode_number(Number type, ir::Bits bits) {
  if (type == Number::kBfloat) return ir::to_double(ir::kF32, bits << 16);
  return ir::to_double(std::array{ir::kF64, ir::kF32, ir::kF16}[static_cast<int>(type)], bits);
}

// Makes the same inputs on every device.
class Workbench {
 public:
  using Bytes = Buffer<std::byte>;

  Workbench(const char* on, bool is_native, size_t window = 256)
      : device(Device::open(on)),
        queue(device, {window, std::chrono::hours(1)}),
        is_native_(is_native) {}

  Module module(const std::string& name) const {
    ModuleOptions options;
    if (is_native_) options.pass_through = {"*"};
    return device.load(kKernelFolder / (name + ".cu"), options);
  }

  Bytes numbers(Number type, size_t count, double reach = 1) {
    std::vector<std::byte> all;
    for (const double value : random_values(count, -reach, reach, ++seed_)) {
      const auto one = std::bit_cast<std::array<std::byte, 8>>(encode_number(type, value));
      all.insert(all.end(), one.begin(), one.begin() + bytes_of(type));
    }
    return device.upload(all);
  }
  Bytes floats(size_t count, double reach = 1) { return numbers(Number::kFloat, count, reach); }
  Bytes halves(size_t count) { return numbers(Number::kHalf, count); }
  Bytes words(size_t count, uint32_t mask = ~0U) {
    std::vector<uint32_t> all = random_values<uint32_t>(count, 0, ~0U, ++seed_);
    for (uint32_t& word : all) word &= mask;
    return device.upload(all).as<std::byte>();
  }

  std::vector<ir::Bits> read(const Bytes& from, Number type) {
    const std::vector<std::byte> all = queue.read(from);
    std::vector<ir::Bits> elements(all.size() / bytes_of(type));
    for (size_t i = 0; i < all.size(); ++i)
      elements[i / bytes_of(type)] |= std::to_integer<ir::Bits>(all[i]) << i % bytes_of(type) * 8;
    return elements;
  }

  const Device device;
  Queue queue;

 private:
  const bool is_native_;
  unsigned seed_ = 0;
};

// The matrix-vector products have 16 rows, and lanes that go round their loops unequally often.
constexpr size_t kRows = 16;
constexpr size_t kSteps = 70;
const Geometry kByRows = {2, 256};

struct InferenceKernel {
  const char* name;
  Number type;  // Of the output, which starts with random numbers.
  size_t count;
  double bound;  // A share of the largest output. 0 asks for the same bytes.
  void (*launch)(Workbench& on, const Module& module, const Kernel& k, const Workbench::Bytes& out);
};

#define SAREK_LAUNCH(...)                                                          \
  [](Workbench& on, const Module&, const Kernel& k, const Workbench::Bytes& out) { \
    on.queue.launch(k, __VA_ARGS__);                                               \
  }

// Inputs are made in the order that the host's compiler likes, but in the same for each device.
const InferenceKernel kInferenceKernels[] = {
    {"plain_matvec", Number::kFloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.floats(kRows* kSteps), on.floats(kSteps), out, kSteps)},
    {"half2_gemv", Number::kHalf, kRows, 0,
     SAREK_LAUNCH(kByRows, on.halves(8 * kRows * kSteps), on.halves(8 * kSteps), out, kSteps)},
    {"bf16_gemv", Number::kBfloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.numbers(Number::kBfloat, 8 * kRows * kSteps),
                  on.numbers(Number::kBfloat, 8 * kSteps), out, kSteps)},
    // Without one bit of each exponent, no weight is a NaN.
    {"fp8_gemv", Number::kFloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.words(2 * kRows * kSteps, 0xbfdfeff7), on.floats(8 * kSteps), out,
                  kSteps)},
    {"q8_matvec", Number::kFloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.words(4 * kRows * kSteps), on.words(4 * kSteps), out, 0.3F, kSteps)},
    {"q4_matvec", Number::kFloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.words(4 * kRows * kSteps), on.halves(kRows* kSteps),
                  on.words(8 * kSteps), on.halves(2 * kSteps), out, kSteps)},
    {"w4a16_gemv", Number::kFloat, kRows, 0,
     SAREK_LAUNCH(kByRows, on.words(4 * kRows * kSteps), on.halves(2 * kRows * kSteps),
                  on.halves(32 * kSteps), out, kSteps)},
    {"restrict_triad", Number::kFloat, 8192, 0,
     SAREK_LAUNCH({2, 256}, on.floats(8192), on.floats(8192), out, 0.7F)},
    {"cub_reduce", Number::kFloat, 3, 0, SAREK_LAUNCH({3, 256}, on.floats(768), out)},
    {"sgemm", Number::kFloat, 32768, 0,
     SAREK_LAUNCH({{2, 1}, 256}, on.floats(2048), on.floats(4096), out, 256, 16)},
    {"stencil", Number::kDouble, 1200, 0,
     SAREK_LAUNCH({{2, 3}, {16, 4}}, on.numbers(Number::kDouble, 1200), out, 20, 12, 5, 0.4, 0.1)},
    {"const_conv", Number::kFloat, 210, 0,
     [](Workbench& on, const Module& module, const Kernel& k, const Workbench::Bytes& out) {
       on.queue.upload(module.variable<float>("taps"), random_values(49, -1.F, 1.F));
       on.queue.launch(k, {{2, 3}, 32}, on.floats(630), out, 70);
     }},
    // Up to 6 ulp from __expf within this reach, 2 from __fdividef, and the roundings of both
    // sides.
    {"swiglu", Number::kFloat, 1200, 0x1p-19,
     SAREK_LAUNCH({2, 64}, on.floats(1200, 4), on.floats(1200), out, 300)},
    // 2 ulp from rsqrtf.
    {"rmsnorm", Number::kFloat, 1800, 0x1p-20,
     SAREK_LAUNCH({3, 96}, on.floats(1800), on.floats(600), out, 600, 1e-5F)},
    // 4 ulp from powf in an angle of up to 7, and 2 from sincosf.
    {"rope", Number::kFloat, 256, 0x1p-17, SAREK_LAUNCH({2, 64}, out, 7, 32)},
    // Half an ulp for each of up to 8 sums, on both sides.
    {"atomic_f32", Number::kFloat, 256, 0x1p-20,
     SAREK_LAUNCH({{8, 2}, 32}, on.floats(512), on.words(8, 3), out, 64)},
    {"atomic_half2", Number::kHalf, 512, 0x1p-7,
     SAREK_LAUNCH({{8, 2}, 32}, on.halves(1024), on.words(8, 3), out, 64)},
    // An ulp for each of 64 sums, since tensor cores may truncate.
    {"wmma_gemm", Number::kFloat, 16384, 0x1p-17,
     SAREK_LAUNCH({1, 256}, on.halves(8192), on.halves(8192), out, 128, 64)},
};

class InferenceKernels : public ::testing::TestWithParam<InferenceKernel> {
 protected:
  std::vector<ir::Bits> run(const char* device, bool is_native = false) const {
    Workbench on(device, is_native);
    const Module module = on.module(tested.name);
    const Workbench::Bytes out = on.numbers(tested.type, tested.count);
    const std::vector<ir::Bits> before = on.read(out, tested.type);
    tested.launch(on, module, module[tested.name], out);
    const std::vector<ir::Bits> after = on.read(out, tested.type);
    EXPECT_NE(after, before) << "on " << device;
    return after;
  }

  void expect_as_interpreted(const std::vector<ir::Bits>& got, double bound) const {
    const std::vector<ir::Bits> wanted = run("interpreter");
    double largest = 0;
    for (const ir::Bits bits : wanted) {
      ASSERT_TRUE(std::isfinite(decode_number(tested.type, bits)));
      largest = std::max(largest, std::fabs(decode_number(tested.type, bits)));
    }
    if (bound == 0) {
      ASSERT_TRUE(same_bytes(got, wanted));
    }
    for (size_t i = 0; i < wanted.size(); ++i) {
      ASSERT_NEAR(decode_number(tested.type, got[i]), decode_number(tested.type, wanted[i]),
                  bound * largest)
          << "element " << i;
    }
  }

  const InferenceKernel& tested = GetParam();
};
INSTANTIATE_TEST_SUITE_P(Doubles, InferenceKernels, ::testing::ValuesIn(kInferenceKernels),
                         [](const auto& named) { return named.param.name; });

TEST_P(InferenceKernels, AgreeWithTheInterpreter) {
  expect_as_interpreted(run("cuda"), tested.bound);
}

// Sarek's front end and headers have no part in this PTX. NVRTC picks other products to contract.
TEST_P(InferenceKernels, AgreeAsNvidiasHeadersDefineThem) {
  if (std::string_view(tested.name) == "const_conv")
    GTEST_SKIP() << "the variables of native code cannot be set";
  try {
    const double slack =
        std::array{0x1p-48, 0x1p-19, 0x1p-10, 0x1p-7}[static_cast<int>(tested.type)];
    expect_as_interpreted(run("cuda", true), tested.bound + slack);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("open source file") == std::string_view::npos) throw;
    GTEST_SKIP() << "NVRTC has no full toolkit beside it: " << error.what();
  }
}

TEST(CudaDouble, InferenceKernelsFuseAndKeepTheirBytes) {
  const auto layer = [](Workbench& on) {
    const auto launch = [&](const char* name, const Geometry& geometry, const auto&... arguments) {
      on.queue.launch(on.module(name)[name], geometry, arguments...);
    };
    const std::array vectors = {on.floats(512), on.floats(512), on.floats(512), on.floats(512)};
    const auto& [x, gate, up, out] = vectors;
    const std::array weights = {on.floats(512), on.words(65536), on.words(32768), on.halves(16384)};
    const std::array inputs = {on.words(128), on.halves(512)};
    launch("q8_matvec", {64, 256}, weights[1], inputs[0], gate, 1e-5F, 32);
    launch("w4a16_gemv", {64, 256}, weights[2], weights[3], inputs[1], up, 16);
    launch("swiglu", {2, 64}, gate, up, x, 128);
    launch("rope", {4, 64}, x, 7, 32);
    launch("rmsnorm", {4, 32}, x, weights[0], out, 128, 1e-5F);
    return on.read(out, Number::kFloat);
  };
  Workbench fused("cuda", false);
  Workbench unfused("cuda", false, 0);
  EXPECT_TRUE(same_bytes(layer(fused), layer(unfused)));
  EXPECT_LT(fused.queue.statistics().issued, unfused.queue.statistics().issued);
}

}  // namespace
}  // namespace sarek::test
