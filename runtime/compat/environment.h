// The environment variables that both layers obey.
#pragma once

#include <cstdlib>
#include <string_view>

namespace sarek::compat {

// Whether the variable is set to something other than 0.
inline bool is_switched_on(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

}  // namespace sarek::compat
