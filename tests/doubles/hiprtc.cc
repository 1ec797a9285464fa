#include <hip/hiprtc.h>

#include "tests/doubles/rtc_double.h"

using sarek::doubles::program_of;
using sarek::doubles::RtcProgram;

namespace {

struct Real {
  using Program = hiprtcProgram;
  decltype(&hiprtcCreateProgram) create = SAREK_REAL(hiprtcCreateProgram);
  decltype(&hiprtcAddNameExpression) add_name = SAREK_REAL(hiprtcAddNameExpression);
  decltype(&hiprtcCompileProgram) compile = SAREK_REAL(hiprtcCompileProgram);
  decltype(&hiprtcGetProgramLogSize) log_size = SAREK_REAL(hiprtcGetProgramLogSize);
  decltype(&hiprtcGetProgramLog) get_log = SAREK_REAL(hiprtcGetProgramLog);
  decltype(&hiprtcDestroyProgram) destroy = SAREK_REAL(hiprtcDestroyProgram);
};

std::string code_of(hiprtcProgram program) {
  return program_of(program).image(program_of(program).architecture);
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
  sarek::doubles::require(
      std::count(options, options + count, std::string("-ffp-contract=off")) == 1,
      "hiprtc is free to contract");
  return static_cast<hiprtcResult>(
      program_of(program).compile<Real>(count, options, {"gfx90a:sramecc+:xnack-", "gfx1030"}));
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
  *size = code_of(program).size();
  return HIPRTC_SUCCESS;
}

hiprtcResult hiprtcGetCode(hiprtcProgram program, char* out) {
  std::ranges::copy(code_of(program), out);
  return HIPRTC_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
