#include <nvrtc.h>

#include "tests/doubles/rtc_double.h"

using sarek::doubles::program_of;
using sarek::doubles::RtcProgram;

namespace {

struct Real {
  using Program = nvrtcProgram;
  decltype(&nvrtcCreateProgram) create = SAREK_REAL(nvrtcCreateProgram);
  decltype(&nvrtcAddNameExpression) add_name = SAREK_REAL(nvrtcAddNameExpression);
  decltype(&nvrtcCompileProgram) compile = SAREK_REAL(nvrtcCompileProgram);
  decltype(&nvrtcGetProgramLogSize) log_size = SAREK_REAL(nvrtcGetProgramLogSize);
  decltype(&nvrtcGetProgramLog) get_log = SAREK_REAL(nvrtcGetProgramLog);
  decltype(&nvrtcDestroyProgram) destroy = SAREK_REAL(nvrtcDestroyProgram);
};

// A virtual architecture has no CUBIN.
std::string cubin_of(const RtcProgram& program) {
  return program.architecture.starts_with("sm_") ? program.image(program.architecture) : "";
}

std::string ptx_of(const RtcProgram& program) {
  return program.image("compute" + program.architecture.substr(program.architecture.find('_')));
}

nvrtcResult give_size(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give(const std::string& bytes, char* out) {
  std::ranges::copy(bytes, out);
  return NVRTC_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* nvrtcGetErrorString(nvrtcResult result) {
  return SAREK_REAL(nvrtcGetErrorString)(result);
}
// A copy under another major version's name passes for that version.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  const nvrtcResult result = SAREK_REAL(nvrtcVersion)(major, minor);
  Dl_info own = {};
  dladdr(reinterpret_cast<void*>(&give_size), &own);
  const std::string file = own.dli_fname;
  *major = std::stoi(file.substr(file.rfind(".so.") + 4));
  return result;
}
nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  return SAREK_REAL(nvrtcGetNumSupportedArchs)(count);
}
nvrtcResult nvrtcGetSupportedArchs(int* list) { return SAREK_REAL(nvrtcGetSupportedArchs)(list); }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char* name, int count,
                               const char* const* texts, const char* const* names) {
  *program = reinterpret_cast<nvrtcProgram>(new RtcProgram(text, name, count, texts, names));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &program_of(std::exchange(*program, nullptr));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* const name) {
  program_of(program).source.name_expressions.emplace_back(name);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* const name,
                                const char** lowered) {
  *lowered = program_of(program).lowered.at(name).c_str();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
  int known = 0;
  nvrtcGetNumSupportedArchs(&known);
  std::vector<int> numbers(known);
  nvrtcGetSupportedArchs(numbers.data());
  RtcProgram& program = program_of(handle);
  program.source.contracts = std::count(options, options + count, std::string("--fmad=false")) == 0;
  return static_cast<nvrtcResult>(program.compile<Real>(
      count, options, {absl::StrCat("sm_", numbers.front()), absl::StrCat("sm_", numbers.back())}));
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) {
  return give_size(program_of(program).log, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* out) {
  return give(program_of(program).log, out);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) {
  return give_size(cubin_of(program_of(program)), size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* out) {
  return give(cubin_of(program_of(program)), out);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) {
  return give_size(ptx_of(program_of(program)), size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* out) {
  return give(ptx_of(program_of(program)), out);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
