#include "tests/support/command.h"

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
      "unset SAREK_COMPILE SAREK_EXPLAIN SAREK_OPT_DISABLE SAREK_TRACE " +
      "SAREK_CACHE_DIR SAREK_CACHE_MIB XDG_CACHE_HOME && { " + script + "\n} >stdout 2>stderr";
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read("stdout"), read("stderr")};
}

}  // namespace sarek::test
