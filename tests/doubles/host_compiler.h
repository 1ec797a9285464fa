#pragma once

#include <map>
#include <string>
#include <vector>

namespace sarek::doubles {

struct HostSource {
  std::string text;
  std::vector<std::string> options;            // The run-time compiler's.
  std::map<std::string, std::string> headers;  // By name.
  std::vector<std::string> name_expressions;   // Number i is exported as "lowered_i".
};

// A shared library with the thread shim, in which undefined behaviour traps.
std::string compile_for_host(const HostSource& source);

}  // namespace sarek::doubles
