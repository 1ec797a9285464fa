#pragma once

#include <string>

#include "tests/support/scratch.h"

namespace sarek::test {

struct Finished {
  int status;
  std::string out;
  std::string err;
};

// A folder in which to run commands. It is their home, so each test has a cache of its own.
class Workplace : public Scratch {
 public:
  // Both strings are shell words. `prefix` holds assignments, and may end with a wrapper.
  Finished sarek(const std::string& arguments, const std::string& prefix = "") const;
  // The command is "$SAREK" here.
  Finished shell(const std::string& script) const;
  // Skips the test unless the script succeeds, or fails it under SAREK_REQUIRE_ALL.
  void need(const std::string& probe) const;
};

}  // namespace sarek::test
