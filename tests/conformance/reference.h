// Compares built-in functions with references that the host computes in long double, at every pair
// of special values and at some ordinary ones.
#pragma once

#include <cfenv>
#include <cmath>
#include <functional>

#include "tests/support/device_test.h"

namespace sarek::test {

using Real = long double;

struct Format {
  const char* name;
  int bytes;
  int precision;
  int bias;

  uint64_t encode(Real value) const;
  Real decode(uint64_t bits) const;
  Real round(Real value, int mode = FE_TONEAREST) const;
  Real ulp(Real value) const;
  Real least_normal() const { return std::ldexp(1.L, 1 - bias); }
  Real largest() const { return std::ldexp(2 - ulp(1), bias); }
};

inline constexpr Format kHalf = {"half", 2, 11, 15};
inline constexpr Format kBfloat = {"nv_bfloat16", 2, 8, 127};
inline constexpr Format kFloat = {"float", 4, 24, 127};
inline constexpr Format kDouble = {"double", 8, 53, 1023};

struct Operands {
  Real x, y, z;
  int n;
};

struct Builtin {
  // Of x, y and z, which have the type T, and of the int n. It may assign to `T t` and `int k`.
  std::string call;
  // Whatever this allows, a zero, an infinity and a NaN must be exact, and so must a result at a
  // zero or an infinity.
  int ulps;
  std::function<Real(const Operands&)> exact;
  Real least_size = 0;  // Errors count as if the result were at least this large.
  int mode = FE_TONEAREST;
};

#define SAREK_EXACT(value)                               \
  [=](const Operands& operands) -> Real {                \
    [[maybe_unused]] const auto [x, y, z, n] = operands; \
    return value;                                        \
  }

// x * y + z, rounded to odd, so that it rounds to any format as the exact sum does.
Real odd_fma(Real x, Real y, Real z);

class AgainstReference : public DeviceTest {
 protected:
  // A compiler treats a function otherwise when it is alone in its kernel. That takes time, so it
  // is only done for those that are `elementary`, or in a longer search.
  void check(Language language, const Format& format, const std::vector<Builtin>& builtins,
             bool elementary = false);

 private:
  // Nothing if the device lacks the format.
  std::optional<bool> keeps_denormals(const Format& format);
};

}  // namespace sarek::test
