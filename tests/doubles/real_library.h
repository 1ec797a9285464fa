// The real compiler behind its double, which has the path as SAREK_REAL_LIBRARY.
#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "tests/doubles/violation.h"

namespace sarek::doubles {

// The real library's function of the same name. SAREK_TEST_COMPILER may name another version's
// file.
#define SAREK_REAL(function) ::sarek::doubles::real_symbol<decltype(function)>(#function)

template <typename Signature>
Signature* real_symbol(const char* name) {
  static const char* const other = std::getenv("SAREK_TEST_COMPILER");
  static const std::string path = other != nullptr ? other : SAREK_REAL_LIBRARY;
  static void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  require(library != nullptr, "cannot load " + path);
  return reinterpret_cast<Signature*>(dlsym(library, name));
}

}  // namespace sarek::doubles
