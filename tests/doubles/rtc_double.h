// What the doubles of NVRTC and hiprtc share. The real library compiles each program, for the
// device's architecture or for another, and its verdict counts. The image is the host's, though,
// so that the driver's double can run it.
#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/doubles/host_compiler.h"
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

struct RtcProgram {
  RtcProgram(const char* text, const char* given_name, int count, const char* const* texts,
             const char* const* names)
      : name(given_name) {
    source.text = text;
    for (int i = 0; i < count; ++i) source.headers[names[i]] = texts[i];
  }

  // `Real` has the real library's functions. Returns its result.
  template <typename Real>
  int compile(int count, const char* const* given, std::vector<std::string> architectures) {
    constexpr std::string_view kFlag = "--gpu-architecture=";
    require(library.empty(), "a program is compiled twice");
    for (const std::string_view option : std::span(given, count)) {
      if (option.starts_with(kFlag)) {
        architecture = option.substr(kFlag.size());
      } else {
        source.options.emplace_back(option);
      }
    }
    require(!architecture.empty(), "no architecture is given");
    // Each costs as much as all the rest, so they take turns.
    architectures.push_back(architecture);
    const size_t turn = std::hash<std::string>()(source.text) % architectures.size();
    if (const int result = compile_for<Real>(std::string(kFlag) + architectures[turn]); result != 0)
      return result;
    library = compile_for_host(source);
    for (size_t i = 0; i < source.name_expressions.size(); ++i)
      lowered[source.name_expressions[i]] = absl::StrCat("lowered_", i);
    return 0;
  }

  // The driver's double reads this.
  std::string image(const std::string& for_architecture) const {
    require(!library.empty(), "code is fetched from a program that has not compiled");
    return absl::StrCat(for_architecture, " ", library.size(), " ", library);
  }

  HostSource source;
  std::string name;
  std::string architecture;
  std::string log;
  std::string library;
  std::map<std::string, std::string> lowered;

 private:
  template <typename Real>
  int compile_for(const std::string& flag) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [header, text] : source.headers) {
      names.push_back(header.c_str());
      texts.push_back(text.c_str());
    }
    std::vector<const char*> options = {flag.c_str(), "-I" SAREK_DOUBLES_DIR};
    for (const std::string& option : source.options) options.push_back(option.c_str());

    const Real real;
    typename Real::Program program = nullptr;
    require(real.create(&program, source.text.c_str(), name.c_str(), names.size(), texts.data(),
                        names.data()) == 0,
            "the real library makes no program");
    for (const std::string& expression : source.name_expressions)
      real.add_name(program, expression.c_str());
    const int result = real.compile(program, options.size(), options.data());
    size_t size = 0;
    real.log_size(program, &size);
    log.assign(size, 0);
    if (size != 0) real.get_log(program, log.data());
    real.destroy(&program);
    return result;
  }
};

inline RtcProgram& program_of(void* handle) {
  require(handle != nullptr, "the program is null");
  return *static_cast<RtcProgram*>(handle);
}

}  // namespace sarek::doubles
