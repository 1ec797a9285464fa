// A double of hiprtc. The real one compiles each program, for the device's architecture or for
// another, and its verdict counts. The image is the host's, though, so that HIP's double can run
// it.
#include <hip/hiprtc.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/doubles/host_compiler.h"
#include "tests/doubles/real_library.h"

using sarek::doubles::require;

namespace {

struct RtcProgram {
  RtcProgram(const char* text, const char* given_name, int count, const char* const* texts,
             const char* const* names)
      : name(given_name) {
    source.text = text;
    for (int i = 0; i < count; ++i) source.headers[names[i]] = texts[i];
  }

  // Returns the real library's result.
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
    if (const int result = compile_for(std::string(kFlag) + architectures[turn]); result != 0)
      return result;
    library = compile_for_host(source);
    for (size_t i = 0; i < source.name_expressions.size(); ++i)
      lowered[source.name_expressions[i]] = absl::StrCat("lowered_", i);
    return 0;
  }

  // In the form of hip_image.h.
  std::string image() const {
    require(!library.empty(), "code is fetched from a program that has not compiled");
    return absl::StrCat(architecture, " ", library.size(), " ", library);
  }

  sarek::doubles::HostSource source;
  std::string name;
  std::string architecture;
  std::string log;
  std::string library;
  std::map<std::string, std::string> lowered;

 private:
  int compile_for(const std::string& flag) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [header, text] : source.headers) {
      names.push_back(header.c_str());
      texts.push_back(text.c_str());
    }
    std::vector<const char*> options = {flag.c_str()};
    for (const std::string& option : source.options) options.push_back(option.c_str());

    hiprtcProgram program = nullptr;
    require(SAREK_REAL(hiprtcCreateProgram)(&program, source.text.c_str(), name.c_str(),
                                            names.size(), texts.data(), names.data()) == 0,
            "the real library makes no program");
    for (const std::string& expression : source.name_expressions)
      SAREK_REAL(hiprtcAddNameExpression)(program, expression.c_str());
    const int result = SAREK_REAL(hiprtcCompileProgram)(program, options.size(), options.data());
    size_t size = 0;
    SAREK_REAL(hiprtcGetProgramLogSize)(program, &size);
    log.assign(size, 0);
    if (size != 0) SAREK_REAL(hiprtcGetProgramLog)(program, log.data());
    SAREK_REAL(hiprtcDestroyProgram)(&program);
    return result;
  }
};

RtcProgram& program_of(void* handle) {
  require(handle != nullptr, "the program is null");
  return *static_cast<RtcProgram*>(handle);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* hiprtcGetErrorString(hiprtcResult result) {
  return SAREK_REAL(hiprtcGetErrorString)(result);
}

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* text, const char* name,
                                 int count, const char** texts, const char** names) {
  *program = reinterpret_cast<hiprtcProgram>(new RtcProgram(text, name, count, texts, names));
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) {
  delete &program_of(std::exchange(*program, nullptr));
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcAddNameExpression(hiprtcProgram program, const char* name) {
  program_of(program).source.name_expressions.emplace_back(name);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetLoweredName(hiprtcProgram program, const char* name, const char** lowered) {
  *lowered = program_of(program).lowered.at(name).c_str();
  return HIPRTC_SUCCESS;
}

// One architecture with wavefronts of 64, and one with 32.
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char** options) {
  const bool is_native = !program_of(program).source.name_expressions.empty();
  require(is_native || std::count(options, options + count, std::string("-ffp-contract=off")) == 1,
          "hiprtc is free to contract");
  return static_cast<hiprtcResult>(
      program_of(program).compile(count, options, {"gfx90a:sramecc+:xnack-", "gfx1030"}));
}

hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) {
  *size = program_of(program).log.size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* out) {
  std::ranges::copy(program_of(program).log, out);
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) {
  *size = program_of(program).image().size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* out) {
  std::ranges::copy(program_of(program).image(), out);
  return HIPRTC_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
