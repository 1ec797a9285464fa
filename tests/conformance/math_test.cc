// Math functions against the interpreter's, which are within one unit in the last place.
#include <cmath>
#include <iomanip>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "tests/support/random_runs.h"

namespace sarek::test {
namespace {

struct Function {
  const char* call;
  int ulps;  // The bound of OpenCL's full profile.
};

constexpr Function kFunctions[] = {
    {"exp(x)", 3},     {"exp2(x)", 3},     {"exp10(x)", 3},   {"expm1(x)", 3},   {"log(x)", 3},
    {"log2(x)", 3},    {"log10(x)", 3},    {"log1p(x)", 2},   {"sin(x)", 4},     {"cos(x)", 4},
    {"tan(x)", 5},     {"sinpi(x)", 4},    {"cospi(x)", 4},   {"asin(x)", 4},    {"acos(x)", 4},
    {"atan(x)", 5},    {"atan2(x, y)", 6}, {"sinh(x)", 4},    {"cosh(x)", 4},    {"tanh(x)", 5},
    {"asinh(x)", 4},   {"acosh(x)", 4},    {"atanh(x)", 5},   {"pow(x, y)", 16}, {"cbrt(x)", 2},
    {"rsqrt(x)", 2},   {"hypot(x, y)", 4}, {"fmod(x, y)", 0}, {"erf(x)", 16},    {"erfc(x)", 16},
    {"tgamma(x)", 16}, {"lgamma(x)", 16}};

template <typename T>
std::vector<T> argument_pairs() {
  using Limits = std::numeric_limits<T>;
  const std::array<T, 12> special = {0,
                                     -T{0},
                                     1,
                                     -1,
                                     0.5,
                                     2,
                                     -3,
                                     Limits::infinity(),
                                     -Limits::infinity(),
                                     Limits::quiet_NaN(),
                                     Limits::max() / 2,
                                     1e-30F};
  std::vector<T> pairs;
  for (const T x : special) {
    for (const T y : special) pairs.insert(pairs.end(), {x, y});
  }
  unsigned seed = 0;
  const size_t count = size_t{160} * rounds(1);
  for (const T reach : {1, 3, 12, 90, 700})
    std::ranges::copy(random_values<T>(count, -reach, reach, ++seed), std::back_inserter(pairs));
  for (const T near_one : random_values<T>(count / 2, 0.7F, 1.4F))
    pairs.insert(pairs.end(), {near_one, static_cast<T>(pairs.size() % 200)});
  for (const int reach : {30, Limits::max_exponent - 8}) {
    const std::vector<int> exponents = random_values(count, -reach, reach);
    const std::vector<T> fractions = random_values<T>(count, -2, 2, ++seed);
    for (size_t i = 0; i < count; ++i) pairs.push_back(std::ldexp(fractions[i], exponents[i]));
  }
  return pairs;
}

class Math : public AgainstInterpreter {
 protected:
  template <typename T>
  void check(const char* type) {
    constexpr size_t kCount = std::size(kFunctions);
    std::string source = absl::StrCat("kernel void k(global ", type, "* in, global ", type,
                                      "* out) { int i = get_global_id(0); ", type,
                                      " x = in[2 * i], y = in[2 * i + 1];\n");
    for (size_t f = 0; f < kCount; ++f)
      absl::StrAppend(&source, "out[", kCount, " * i + ", f, "] = ", kFunctions[f].call, ";\n");
    const std::vector<T> pairs = argument_pairs<T>();
    const auto run = [&](const Device& on) {
      Queue own(on);
      const Buffer<T> out = on.alloc<T>(pairs.size() / 2 * kCount);
      own.launch(load(on, source + "}", Language::kOpenCl)["k"], cover(pairs.size() / 2, 16),
                 on.upload(pairs), out);
      return own.read(out);
    };
    const std::vector<T> got = run(device);
    const std::vector<T> wanted = run(reference);
    std::array<int, kCount> failures = {};
    for (size_t i = 0; i < got.size(); ++i) {
      const Function& function = kFunctions[i % kCount];
      if (is_close(got[i], wanted[i], function) || ++failures[i % kCount] > 3) continue;
      ADD_FAILURE() << std::setprecision(17) << type << " " << function.call << " at "
                    << pairs[i / kCount * 2] << ", " << pairs[i / kCount * 2 + 1] << " is "
                    << got[i] << ", not " << wanted[i];
    }
  }

  template <typename T>
  bool is_close(T got, T wanted, const Function& function) const {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(wanted) || got == wanted) return got == wanted || std::isnan(got);
    if (backend() == "cpu") return false;  // It shares the interpreter's functions.
    // No bound holds near the zeros of lgamma, and a device may flush denormals.
    const T size =
        std::max<T>(std::fabs(wanted), std::string_view(function.call) == "lgamma(x)" ? 4 : 0);
    const T ulp = std::isinf(size) ? 0 : std::nextafter(size, Limits::max()) - size;
    return std::fabs(got - wanted) <=
           std::max<T>(ulp * (function.ulps == 0 ? 0 : function.ulps + 1), Limits::min());
  }
};

TEST_F(Math, FloatsAreWithinTheirBounds) { check<float>("float"); }
TEST_F(Math, DoublesAreWithinTheirBounds) {
  if (!has_doubles()) GTEST_SKIP() << "the device has no doubles";
  check<double>("double");
}

TEST_F(Math, FastVariantsAreRoughlyRight) {
  const std::vector<float> inputs = random_values(32, 0.1F, 1.0F);
  const std::vector<float> got = map_opencl(
      "float",
      "native_exp(x) + native_exp2(x) + native_exp10(x) + native_log(x) + native_log2(x) + "
      "native_log10(x) + "
      "native_sin(x) + native_cos(x) + native_tan(x) + native_powr(x, x) + native_rsqrt(x)",
      inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const double x = inputs[i];
    EXPECT_NEAR(got[i],
                std::exp(x) + std::exp2(x) + std::pow(10, x) + std::log(x) + std::log2(x) +
                    std::log10(x) + std::sin(x) + std::cos(x) + std::tan(x) + std::pow(x, x) +
                    1 / std::sqrt(x),
                5e-3);
  }
}

}  // namespace
}  // namespace sarek::test
