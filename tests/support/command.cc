#include "tests/support/command.h"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>

namespace sarek::test {

Finished Workplace::sarek(const std::string& arguments, const std::string& prefix) const {
  return shell("env " + prefix + " \"$SAREK\" " + arguments);
}

Finished Workplace::shell(const std::string& script) const {
  const std::string command =
      "cd '" + path().string() +
      "' && export SAREK='" SAREK_COMMAND "' HOME=\"$PWD\" SAREK_DEVICE=cpu && " +
      "unset SAREK_COMPILE SAREK_EXPLAIN SAREK_OPT_DISABLE SAREK_TRACE SAREK_PROFILE " +
      "SAREK_CACHE_DIR SAREK_CACHE_MIB XDG_CACHE_HOME && { " + script + "\n} >stdout 2>stderr";
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("stdout"), read("stderr")};
}

void Workplace::need(const std::string& probe) const {
  if (shell(probe).status == 0) return;
  if (std::getenv("SAREK_REQUIRE_ALL") != nullptr) FAIL() << "this fails: " << probe;
  GTEST_SKIP() << "this fails: " << probe;
}

}  // namespace sarek::test
