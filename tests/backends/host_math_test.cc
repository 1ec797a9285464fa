// The math functions of the CPU device, which the interpreter shares and all others are judged by.
#include <cmath>

#include "tests/support/device_test.h"

namespace sarek::test {
namespace {

class HostMath : public DeviceTest {};

TEST_F(HostMath, AreWithinTwoUlpsOfTheCLibrary) {
  using Function = double (*)(double);
  const std::pair<const char*, Function> functions[] = {
      {"exp(x)", std::exp},
      {"exp2(x)", std::exp2},
      {"expm1(x)", std::expm1},
      {"log(x)", std::log},
      {"log2(x)", std::log2},
      {"log10(x)", std::log10},
      {"log1p(x)", std::log1p},
      {"sin(x)", std::sin},
      {"cos(x)", std::cos},
      {"tan(x)", std::tan},
      {"asin(x)", std::asin},
      {"acos(x)", std::acos},
      {"atan(x)", std::atan},
      {"sinh(x)", std::sinh},
      {"cosh(x)", std::cosh},
      {"tanh(x)", std::tanh},
      {"asinh(x)", std::asinh},
      {"atanh(x)", std::atanh},
      {"cbrt(x)", std::cbrt},
      {"erf(x)", std::erf},
      {"erfc(x)", std::erfc},
      {"sqrt(x)", std::sqrt},
      {"tgamma(x)", std::tgamma},
      {"lgamma(x)", std::lgamma},
      {"exp10(x)", [](double x) { return std::pow(10, x); }},
      {"rsqrt(x)", [](double x) { return 1 / std::sqrt(x); }},
      {"pow(x, x)", [](double x) { return std::pow(x, x); }},
      {"pown(x, 3)", [](double x) { return std::pow(x, 3); }},
      {"ldexp(x, -5)", [](double x) { return x / 32; }},
      {"hypot(x, 2)", [](double x) { return std::hypot(x, 2); }},
      {"atan2(x, -2)", [](double x) { return std::atan2(x, -2); }},
      {"fmod(8 * x, 3)", [](double x) { return std::fmod(8 * x, 3); }},
      {"acosh(32 * x)", [](double x) { return std::acosh(32 * x); }},
      {"sinpi(x / 2)", [](double x) { return std::sin(M_PI * x / 2); }},
      {"cospi(x / 4)", [](double x) { return std::cos(M_PI * x / 4); }}};
  const auto check = [&]<typename T>(const char* type, T low, T high) {
    const std::vector<T> inputs = random_values<T>(37, low, high);
    for (const auto& [expression, reference] : functions) {
      const std::vector<T> results = map_opencl(type, expression, inputs);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const double expected = reference(inputs[i]);
        ASSERT_NEAR(results[i], expected,
                    2 * std::numeric_limits<T>::epsilon() * std::fabs(expected))
            << type << " " << expression;
      }
    }
  };
  check("float", 0.05F, 0.8F);
  check("double", 0.05, 0.8);
}

TEST_F(HostMath, TheInlineOnesAreWithinAnUlpEverywhere) {
  using Limits = std::numeric_limits<float>;
  std::vector<float> inputs = {0.0F,
                               -0.0F,
                               Limits::infinity(),
                               -Limits::infinity(),
                               Limits::quiet_NaN(),
                               88.72283F,
                               88.72284F,
                               -103.97F,
                               -103.98F};
  for (const unsigned bits : random_values(1 << 14, 0U, 0x7f7fffffU))
    inputs.push_back(std::bit_cast<float>(bits));
  for (const float reach : {2.0F, 110.0F})
    std::ranges::copy(random_values(1 << 15, -reach, reach), std::back_inserter(inputs));
  for (const auto& [expression, function] :
       {std::pair<const char*, double (*)(double)>{"exp(x)", std::exp}, {"tanh(x)", std::tanh}}) {
    const Buffer<float> data = device.upload(inputs);
    queue.launch(
        cuda(std::string(
                 "__global__ void k(float* p, int n) { int i = blockIdx.x * 64 + threadIdx.x;"
                 "if (i < n) { float x = p[i]; p[i] = ") +
             expression + "; } }"),
        cover(inputs.size(), 64), data, inputs.size());
    const std::vector<float> results = queue.read(data);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double exact = function(inputs[i]);
      const auto nearest = static_cast<float>(exact);
      const float other =
          exact == nearest
              ? nearest
              : std::nextafter(nearest, exact > nearest ? Limits::infinity() : -Limits::infinity());
      ASSERT_TRUE(std::isnan(exact) ? std::isnan(results[i])
                                    : (results[i] == nearest || results[i] == other) &&
                                          std::signbit(results[i]) == std::signbit(nearest))
          << expression << " at " << inputs[i] << " is " << results[i];
    }
  }
}

TEST_F(HostMath, ASquareIsTheSameWhetherItsExponentIsKnownOrNot) {
  const std::vector<float> inputs = random_values(1000, -9.0F, 9.0F);
  const std::vector<float> products = map_opencl("float", "x * x", inputs);
  for (const char* power : {"pow(x, 2)", "pow(x, x < 10 ? 2.0f : 3.0f)"})
    EXPECT_TRUE(same_bytes(map_opencl("float", power, inputs), products)) << power;
}

TEST_F(HostMath, AreRightFarOutInTheirDomains) {
  using Function = double (*)(double);
  const auto check = [&]<typename T>(const char* type, const char* expression,
                                     std::vector<T> inputs, Function reference) {
    const std::vector<T> results = map_opencl(type, expression, inputs);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto expected = static_cast<T>(reference(inputs[i]));
      if (results[i] == expected || (std::isnan(results[i]) && std::isnan(expected))) continue;
      EXPECT_NEAR(results[i], expected, 4 * std::numeric_limits<T>::epsilon() * std::fabs(expected))
          << type << " " << expression << " at " << inputs[i];
      EXPECT_TRUE(std::isfinite(expected)) << type << " " << expression << " at " << inputs[i];
    }
  };
  const auto check_type = [&]<typename T>(const char* type, T near_overflow) {
    using Limits = std::numeric_limits<T>;
    const std::vector<T> far = {Limits::max(), -Limits::max(), Limits::max() / 1024,
                                1e20F,         -1e20F,         Limits::infinity(),
                                near_overflow, -near_overflow, 0};
    check(type, "asinh(x)", far, std::asinh);
    check(type, "acosh(x)", far, std::acosh);
    check(type, "log1p(x)", far, std::log1p);
    check(type, "sinh(x)", far, std::sinh);
    check(type, "cosh(x)", far, std::cosh);
    check(type, "sin(x)", far, std::sin);
    check(type, "fmod(x, 3 * 0x1p-120f + 0 * x)", far,
          [](double x) { return std::fmod(x, 3 * 0x1p-120); });
    check(type, "cospi(x)", std::vector<T>{8388609, -8388611}, [](double) { return -1.0; });
  };
  check_type("float", 89.0F);
  check_type("double", 710.0);
}

}  // namespace
}  // namespace sarek::test
