// Helpers for tests of the public API.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sarek/sarek.h"

namespace sarek::test {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// The message of the error that `function` must throw.
template <typename Function>
std::string error_of(ErrorCode code, const Function& function) {
  try {
    function();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return "";
}

template <typename T>
std::vector<T> random_values(size_t count, T low, T high, unsigned seed = 1) {
  std::mt19937 engine(seed);
  std::conditional_t<std::is_integral_v<T>, std::uniform_int_distribution<T>,
                     std::uniform_real_distribution<T>>
      values(low, high);
  std::vector<T> result(count);
  std::ranges::generate(result, [&] { return values(engine); });
  return result;
}

template <typename T>
::testing::AssertionResult same_bytes(const std::vector<T>& a, const std::vector<T>& b) {
  if (a.size() != b.size()) return ::testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::ranges::equal(std::as_bytes(std::span(&a[i], 1)),
                            std::as_bytes(std::span(&b[i], 1)))) {
      return ::testing::AssertionFailure()
             << "element " << i << " is " << ::testing::PrintToString(a[i]) << " and "
             << ::testing::PrintToString(b[i]);
    }
  }
  return ::testing::AssertionSuccess();
}

// Seeded tests run `usual` rounds, times SAREK_TEST_SCALE for a longer search.
inline unsigned rounds(unsigned usual) {
  const char* scale = std::getenv("SAREK_TEST_SCALE");
  return usual * (scale != nullptr ? static_cast<unsigned>(std::stoul(scale)) : 1);
}

}  // namespace sarek::test
