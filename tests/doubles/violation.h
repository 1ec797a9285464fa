#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace sarek::doubles {

// A real driver might let it pass, or return an error that Sarek hides. A double ends the test.
[[noreturn]] inline void violate(const std::string& rule) {
  std::fprintf(stderr, "driver double: VIOLATION: %s\n", rule.c_str());
  std::abort();
}

inline void require(bool holds, const std::string& rule) {
  if (!holds) violate(rule);
}

}  // namespace sarek::doubles
